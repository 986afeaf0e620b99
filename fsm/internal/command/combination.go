package command

import (
	"cmp"
	"math"
	"slices"

	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/number"
)

const (
	gatherWork = 20 // to hold a member of a result
	sortWork   = 25 // to give it its place
)

const (
	errNoKeys        failure = "ERR numkeys should be greater than 0"
	errNegativeLimit failure = "ERR LIMIT can't be negative"
)

type setOperation uint8

const (
	union setOperation = iota
	intersection
	difference
)

// A destination is where a command's members go.
type destination uint8

const (
	toReply destination = iota
	toKey               // the first argument
	toCount
)

// An aggregate is how the scores of one member in several sets become one.
type aggregate uint8

const (
	bySum aggregate = iota
	byMin
	byMax
	byCount
)

type operand struct {
	keyspace.Value
	weight float64
	place  int // among the command's keys
}

// A combination is a union, an intersection or a difference being worked out. It pays as it goes, and changes nothing
// until it has the whole result.
type combination struct {
	*call
	kind      keyspace.Kind // of the result
	to        destination
	operands  []operand
	aggregate aggregate
	limit     int64 // at which to stop counting; 0 for none

	result []keyspace.Member // empty for toCount
	size   int64
	names  []byte // room for the result's names
	err    error
}

// beginCombination looks the operands up. Sets may stand in for sorted sets.
func (c *call) beginCombination(kind keyspace.Kind, to destination, names [][]byte) (*combination, error) {
	if to == toKey {
		if err := c.checkUnsealed(c.args[1:2], 1); err != nil {
			return nil, err
		}
	}
	k := &combination{call: c, kind: kind, to: to, operands: make([]operand, len(names))}
	for i, name := range names {
		value := c.db().Get(name)
		if err := checkKind(value.Kind, kind); err != nil && value.Kind != keyspace.Set {
			return nil, err
		}
		k.operands[i] = operand{value, 1, i}
	}
	return k, nil
}

func (k *combination) pay(work int64) bool {
	if k.err == nil {
		k.err = k.afford(work)
	}
	return k.err == nil
}

// keep adds a member to the result, and reports whether to go on.
func (k *combination) keep(m keyspace.Member) bool {
	if k.size++; k.to == toCount {
		return k.size != k.limit
	}
	if !k.pay(gatherWork + nameWork(m.Name)) {
		return false
	}
	if len(m.Name) > cap(k.names)-len(k.names) {
		k.names = make([]byte, 0, len(m.Name)+min(2*cap(k.names), 64<<10))
	}
	k.names = append(k.names, m.Name...)
	k.result = append(k.result, keyspace.Member{Name: k.names[len(k.names)-len(m.Name):], Score: m.Score})
	return true
}

func (k *combination) weighted(o *operand, score float64) float64 {
	if k.aggregate == byCount {
		return o.weight
	}
	return float64(o.weight * score) // the conversion keeps a compiler from fusing this with a sum
}

func zeroIfNaN(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

func (a aggregate) of(total, score float64) float64 {
	switch {
	case a == bySum || a == byCount:
		return zeroIfNaN(total + score)
	case a == byMin && score < total, a == byMax && score > total:
		return score
	}
	return total
}

// smallestFirst is also the order in which Redis adds scores, which decides how their sum is rounded.
func (k *combination) smallestFirst() {
	if k.pay(int64(len(k.operands)) * sortWork) {
		slices.SortFunc(k.operands, func(a, b operand) int { return cmp.Or(a.Len()-b.Len(), a.place-b.place) })
	}
}

func (k *combination) unite() {
	var members int64
	for i := range k.operands {
		members += int64(k.operands[i].Len())
	}
	if k.pay(members * findWork); k.kind == keyspace.SortedSet {
		k.smallestFirst()
	}
	places := map[string]int{}
	for i := 0; i < len(k.operands) && k.err == nil; i++ {
		o := &k.operands[i]
		o.Walk(0, o.Len(), false, func(m keyspace.Member) bool {
			if !k.pay(nameWork(m.Name)) {
				return false
			}
			m.Score = zeroIfNaN(k.weighted(o, m.Score))
			if at, seen := places[string(m.Name)]; seen {
				k.result[at].Score = k.aggregate.of(k.result[at].Score, m.Score)
				return true
			}
			places[string(m.Name)] = len(k.result)
			return k.keep(m)
		})
	}
}

func (k *combination) intersect() {
	k.smallestFirst()
	first := &k.operands[0]
	first.Walk(0, first.Len(), false, func(m keyspace.Member) bool {
		m.Score = zeroIfNaN(k.weighted(first, m.Score))
		for i := 1; i < len(k.operands); i++ {
			if !k.pay(findWork + nameWork(m.Name)) {
				return false
			}
			o := &k.operands[i]
			p := o.Find(m.Name)
			if !p.Found {
				return true
			}
			m.Score = k.aggregate.of(m.Score, k.weighted(o, p.Score))
		}
		return k.pay(visitWork) && k.keep(m)
	})
}

func (k *combination) subtract() {
	first := &k.operands[0]
	others := slices.DeleteFunc(k.operands[1:], func(o operand) bool { return o.Len() == 0 })
	first.Walk(0, first.Len(), false, func(m keyspace.Member) bool {
		for i := range others {
			if !k.pay(findWork+nameWork(m.Name)) || others[i].Find(m.Name).Found {
				return k.err == nil
			}
		}
		return k.keep(m)
	})
}

// finish works the result out, and hands it to its destination.
func (k *combination) finish(op setOperation, shape listing) error {
	switch op {
	case union:
		k.unite()
	case intersection:
		k.intersect()
	case difference:
		k.subtract()
	}
	if k.kind == keyspace.SortedSet && k.pay(int64(len(k.result))*sortWork) {
		slices.SortFunc(k.result, keyspace.CompareMembers)
	}
	switch {
	case k.err != nil:
		return k.err
	case k.to == toKey:
		return k.store()
	case k.to == toCount:
		k.integer(k.size)
		return nil
	case k.kind == keyspace.Set:
		k.sortIntegers()
	}
	k.beginListing(shape, len(k.result))
	for i := 0; i < len(k.result) && !k.overflow; i++ {
		k.list(shape, k.result[i])
	}
	return nil
}

// sortIntegers gives a small result of integers the order that it would have as a set.
func (k *combination) sortIntegers() {
	notInteger := func(m keyspace.Member) bool {
		_, ok := number.ParseInt(m.Name)
		return !ok
	}
	if len(k.result) > keyspace.MaxSortedIntegers || slices.ContainsFunc(k.result, notInteger) {
		return
	}
	k.spend(int64(len(k.result)) * sortWork)
	slices.SortFunc(k.result, func(a, b keyspace.Member) int {
		first, _ := number.ParseInt(a.Name)
		second, _ := number.ParseInt(b.Name)
		return cmp.Compare(first, second)
	})
}

func (k *combination) store() error {
	if err := k.affordChanges(k.kind, k.args[1], len(k.result)); err != nil {
		return err
	}
	k.count(len(k.result))
	return k.writeEach(k.args[1:2], 1, func(key keyspace.Writer, _ int) { key.Store(k.kind, k.result) })
}
