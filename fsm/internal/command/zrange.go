package command

import (
	"bytes"

	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/number"
)

// A measure is what the ends of a range are given in.
type measure uint8

const (
	byOption measure = iota // ranks, unless an option says otherwise
	byRank
	byScore
	byName
)

const searchNamesWork = 25 * findWork

// A bound is one end of a range.
type bound struct {
	rank      int64 // negative from the end
	score     float64
	name      []byte
	infinity  int // -1 or 1 for what lies before or behind all names
	exclusive bool
}

// An interval is a range of a sorted set.
type interval struct {
	measure   measure
	low, high bound
}

func (c *call) parseInterval(m measure, low, high []byte) (in interval, err error) {
	in.measure = m
	if err = c.parseBound(&in.low, m, low); err == nil {
		err = c.parseBound(&in.high, m, high)
	}
	if err == nil && m == byName {
		err = c.afford(searchNamesWork)
	}
	return in, err
}

func (c *call) parseBound(b *bound, m measure, text []byte) (err error) {
	var first byte
	if len(text) > 0 {
		first = text[0]
	}
	b.exclusive = first == '('
	switch alone := len(text) == 1 || len(text) > 1 && text[1] == 0; {
	case m == byRank:
		b.rank, err = parseInt(text)
	case m == byScore:
		b.score, err = c.parseDouble(bytes.TrimPrefix(text, []byte("(")), number.ParseBound, "ERR min or max is not a float")
	case first == '(' || first == '[':
		b.name = text[1:]
	case first == '-' && alone:
		b.infinity = -1
	case first == '+' && alone:
		b.infinity = 1
	default:
		err = failure("ERR min or max not valid string range item")
	}
	return err
}

// below reports whether the bound lies before a name, or perhaps at it.
func (b *bound) below(name []byte, orEqual bool) bool {
	if b.infinity != 0 {
		return b.infinity < 0
	}
	order := bytes.Compare(b.name, name)
	return order < 0 || orEqual && order == 0
}

// ranksIn finds an interval in a sorted set or a missing key.
func (in *interval) ranksIn(value *keyspace.Value, reverse bool) ranks {
	var from, to int
	switch size := value.Len(); in.measure {
	case byScore:
		from, to = value.CountBelow(in.low.score, in.low.exclusive), value.CountBelow(in.high.score, !in.high.exclusive)
	case byName:
		from = value.SearchNames(0, func(name []byte) bool { return in.low.below(name, !in.low.exclusive) })
		to = value.SearchNames(from, func(name []byte) bool { return in.high.below(name, in.high.exclusive) })
	case byRank, byOption:
		from, to = max(placeOf(in.low.rank, size), 0), min(placeOf(in.high.rank, size)+1, size)
		if reverse {
			from, to = size-to, size-from
		}
	}
	if from >= to {
		return ranks{}
	}
	return ranks{from, to, reverse}
}

// placeOf turns a rank that may count from the end into one from -1 to size.
func placeOf(rank int64, size int) int {
	if rank < 0 {
		rank += int64(size)
	}
	return int(min(max(rank, -1), int64(size)))
}

// limited applies LIMIT. A negative offset leaves nothing, and a negative count all the rest.
func (r ranks) limited(offset, count int64) ranks {
	left := int64(r.count()) - offset
	if offset < 0 || left <= 0 {
		return ranks{}
	}
	if count < 0 || count > left {
		count = left
	}
	if r.reverse {
		return ranks{r.to - int(offset+count), r.to - int(offset), true}
	}
	return ranks{r.from + int(offset), r.from + int(offset+count), false}
}

// A rangeQuery is what ZRANGE and its relatives ask for.
type rangeQuery struct {
	measure       measure
	reverse       bool
	shape         listing
	offset, count int64
}

func (q *rangeQuery) parseOptions(rest [][]byte, to destination) (err error) {
	mayReverse := q.measure == byOption
	for q.count = -1; len(rest) > 0 && err == nil; rest = rest[1:] {
		switch word := rest[0]; {
		case is(word, "withscores") && to == toReply:
			q.shape = asScored
		case is(word, "limit") && len(rest) > 2:
			if q.offset, err = parseInt(rest[1]); err == nil {
				q.count, err = parseInt(rest[2])
			}
			rest = rest[2:]
		case is(word, "rev") && mayReverse:
			q.reverse, mayReverse = true, false
		case is(word, "byscore") && q.measure == byOption:
			q.measure = byScore
		case is(word, "bylex") && q.measure == byOption:
			q.measure = byName
		default:
			err = errSyntax
		}
	}
	switch q.measure = max(q.measure, byRank); {
	case err != nil:
	case q.measure == byRank && q.count != -1:
		err = failure("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.measure == byRank:
		q.offset = 0
	case q.measure == byName && q.shape == asScored:
		err = failure("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	}
	return err
}

// find answers "key start stop [option...]".
func (q *rangeQuery) find(c *call, args [][]byte, to destination) (value keyspace.Value, r ranks, err error) {
	if err := q.parseOptions(args[3:], to); err != nil {
		return value, r, err
	}
	low, high := args[1], args[2]
	if q.reverse && q.measure != byRank {
		low, high = high, low
	}
	in, err := c.parseInterval(q.measure, low, high)
	if err != nil {
		return value, r, err
	}
	value = c.db().Get(args[0])
	if err := checkKind(value.Kind, keyspace.SortedSet); err != nil {
		return value, r, err
	}
	return value, in.ranksIn(&value, q.reverse).limited(q.offset, q.count), nil
}

func zRange(m measure, reverse bool) handler {
	return func(c *call) error {
		q := rangeQuery{measure: m, reverse: reverse}
		value, r, err := q.find(c, c.args[1:], toReply)
		c.listRanks(q.shape, &value, r)
		return err
	}
}

func zRangeStore(c *call) error {
	var q rangeQuery
	value, r, err := q.find(c, c.args[2:], toKey)
	if err != nil {
		return err
	}
	k, err := c.beginCombination(keyspace.SortedSet, toKey, nil)
	if err != nil {
		return err
	}
	if !value.Walk(r.from, r.to, false, k.keep) {
		return k.err
	}
	return k.store()
}

func zCount(m measure) handler {
	return func(c *call) error {
		in, err := c.parseInterval(m, c.args[2], c.args[3])
		if err != nil {
			return err
		}
		value, err := c.read(keyspace.SortedSet)
		if err == nil {
			c.count(in.ranksIn(&value, false).count())
		}
		return err
	}
}

func zRemRange(m measure) handler {
	return func(c *call) error {
		in, err := c.parseInterval(m, c.args[2], c.args[3])
		if err != nil {
			return err
		}
		key, err := c.open(keyspace.SortedSet)
		if err != nil {
			return err
		}
		r := in.ranksIn(&key.Value, false)
		if err := c.affordRemoval(&key, c.args[1], r); err != nil {
			return err
		}
		key.RemoveRanks(r.from, r.to)
		c.count(r.count())
		return nil
	}
}
