package command

import (
	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/number"
	"tally/internal/reply"
)

// Work on one member of a set or a sorted set, beside that on the bytes of its name. See budget.go.
const (
	findWork       = 12 // to look it up by name or rank
	setEditWork    = 25
	scoredEditWork = 50
	scoreTextWork  = 6
)

const errNegativeCount failure = "ERR value is out of range, must be positive"

func editWork(kind keyspace.Kind) int64 {
	if kind == keyspace.Set {
		return setEditWork
	}
	return scoredEditWork
}

func nameWork(name []byte) int64 { return int64(len(name) / storedBytesPerWork) }

// affordChanges pays for changes to members of a key, each of which finds the key again.
func (c *call) affordChanges(kind keyspace.Kind, keyName []byte, count int) error {
	return c.afford(int64(count) * (editWork(kind) + int64(len(keyName)>>10)*nameKiBWork))
}

// openFor is open for a command that changes up to count members.
func (c *call) openFor(kind keyspace.Kind, count int) (keyspace.Writer, error) {
	key, err := c.open(kind)
	if err == nil {
		err = c.afford(int64(count) * editWork(kind))
	}
	return key, err
}

// parseAtLeast reads an integer, and gives one error for all that is wrong with it.
func parseAtLeast(text []byte, least int64, wrong failure) (int64, error) {
	if n, ok := number.ParseInt(text); ok && n >= least {
		return n, nil
	}
	return 0, wrong
}

func cardinality(kind keyspace.Kind) handler {
	return func(c *call) error {
		value, err := c.read(kind)
		c.count(value.Len())
		return err
	}
}

// findOne is SISMEMBER and ZSCORE.
func findOne(kind keyspace.Kind) handler {
	return func(c *call) error {
		value, err := c.read(kind)
		c.found(kind, value.Find(c.args[2]))
		return err
	}
}

// findEach is SMISMEMBER and ZMSCORE.
func findEach(kind keyspace.Kind) handler {
	return func(c *call) error {
		names := c.args[2:]
		value, err := c.read(kind)
		if err != nil {
			return err
		}
		if err := c.afford(int64(len(names)) * findWork); err != nil {
			return err
		}
		c.array(len(names))
		for _, name := range names {
			c.found(kind, value.Find(name))
		}
		return nil
	}
}

func (c *call) found(kind keyspace.Kind, p keyspace.Place) {
	switch {
	case kind == keyspace.Set:
		c.truth(p.Found)
	case p.Found:
		c.score(p.Score)
	default:
		c.null()
	}
}

// removeNamed is SREM and ZREM.
func removeNamed(kind keyspace.Kind) handler {
	return func(c *call) error {
		key, err := c.openFor(kind, len(c.args)-2)
		if err != nil {
			return err
		}
		removed := 0
		for _, name := range c.args[2:] {
			if key.Remove(name) {
				removed++
			}
		}
		c.count(removed)
		return nil
	}
}

// scanMembers is SSCAN and ZSCAN.
func scanMembers(kind keyspace.Kind) handler {
	return func(c *call) error {
		return c.scanKey(kind, func(w *walk, value *keyspace.Value, cursor uint64) uint64 {
			return value.ScanMembers(cursor, func(m keyspace.Member) bool {
				if w.selects(m.Name, true) {
					if w.add(m.Name); kind == keyspace.SortedSet {
						w.add(c.scoreText(m.Score))
					}
				}
				return w.more()
			})
		})
	}
}

// scoreText is valid until the next use of scratch.
func (c *call) scoreText(score float64) []byte {
	c.charge(scoreTextWork)
	c.scratch = number.AppendDouble(c.scratch[:0], score)
	return c.scratch
}

func (c *call) score(score float64) { c.out = c.Protocol.Double(c.out, c.scoreText(score)) }

// A listing is the shape of a reply that lists members.
type listing uint8

const (
	asNames      listing = iota
	asSet                // names, as a set in RESP3
	asScored             // each name and its score, as a pair in RESP3
	asFlatScored         // never as pairs
	asPairs              // always as pairs
)

func (c *call) inPairs(shape listing) bool {
	return shape == asPairs || shape == asScored && c.Protocol == reply.RESP3
}

func (c *call) beginListing(shape listing, count int) {
	switch {
	case shape == asSet:
		c.out = c.Protocol.Set(c.out, count)
	case shape == asNames || c.inPairs(shape):
		c.array(count)
	default:
		c.array(2 * count)
	}
}

// list appends one member, and reports whether the reply has room for more.
func (c *call) list(shape listing, m keyspace.Member) bool {
	if c.charge(2 * visitWork); c.inPairs(shape) {
		c.array(2)
	}
	if c.bulk(m.Name); shape >= asScored {
		c.score(m.Score)
	}
	return !c.overflow
}

// ranks are those of the members in [from, to), and the direction in which a reply lists them.
type ranks struct {
	from, to int
	reverse  bool
}

func allRanks(value *keyspace.Value) ranks { return ranks{to: value.Len()} }

func (r ranks) count() int { return r.to - r.from }

func (c *call) listRanks(shape listing, value *keyspace.Value, r ranks) {
	c.beginListing(shape, r.count())
	value.Walk(r.from, r.to, r.reverse, func(m keyspace.Member) bool { return c.list(shape, m) })
}
