package command

import (
	"math"
	"math/bits"
	"slices"

	"tally/fsm/internal/keyspace"
)

const pickWork = 2 * findWork

// dice picks ranks. A member's rank, unlike its place in a tree, is the same on every replica and after a restart.
type dice struct{ state uint64 }

func (c *call) dice() dice { return dice{c.random()} }

// below scales the next number of SplitMix64. A library's generator might change with a later Go.
func (d *dice) below(n int) int {
	d.state += 0x9e3779b97f4a7c15
	mixed := (d.state ^ d.state>>30) * 0xbf58476d1ce4e5b9
	mixed = (mixed ^ mixed>>27) * 0x94d049bb133111eb
	picked, _ := bits.Mul64(mixed^mixed>>31, uint64(n))
	return int(picked)
}

// distinct gives the first count ranks of a shuffle of n.
func (d *dice) distinct(count, n int) []int {
	picked, swapped := make([]int, count), make(map[int]int, count)
	at := func(place int) int {
		if rank, found := swapped[place]; found {
			return rank
		}
		return place
	}
	for i := range picked {
		place := i + d.below(n-i)
		picked[i], swapped[place] = at(place), at(i)
	}
	return picked
}

func (c *call) affordPicks(count int64) error { return c.afford(min(count, stepWork) * pickWork) }

// randomMembers is SRANDMEMBER and ZRANDMEMBER.
func randomMembers(kind keyspace.Kind) handler {
	return func(c *call) error {
		count, shape, err := parsePicks(kind, c.args[2:])
		if err != nil {
			return err
		}
		value, err := c.read(kind)
		if err != nil {
			return err
		}
		d, size := c.dice(), value.Len()
		list := func(rank int) {
			value.Walk(rank, rank+1, false, func(m keyspace.Member) bool { return c.list(shape, m) })
		}
		switch single := len(c.args) == 2; {
		case single && size == 0:
			c.null()
			return nil
		case single:
			list(d.below(size))
			return nil
		case size == 0 || count >= int64(size):
			c.listRanks(shape, &value, ranks{to: size, reverse: kind == keyspace.SortedSet})
			return nil
		}
		if err := c.affordPicks(max(count, -count)); err != nil {
			return err
		}
		c.beginListing(shape, int(max(count, -count)))
		for left := -count; left > 0 && !c.overflow; left-- {
			list(d.below(size))
		}
		for _, rank := range d.distinct(int(max(count, 0)), size) {
			list(rank)
		}
		return nil
	}
}

// parsePicks reads "[count [WITHSCORES]]". A negative count allows repeats.
func parsePicks(kind keyspace.Kind, rest [][]byte) (count int64, shape listing, err error) {
	switch {
	case len(rest) == 0:
		return 1, asNames, nil
	case len(rest) > 1 && kind == keyspace.Set:
		return 0, asNames, errSyntax
	}
	switch count, err = parseInt(rest[0]); {
	case err != nil:
	case count == math.MinInt64:
		err = failure("ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807")
	case len(rest) == 1:
	case len(rest) > 2 || !is(rest[1], "withscores"):
		err = errSyntax
	case max(count, -count) > math.MaxInt64/2:
		err = failure("ERR value is out of range")
	default:
		shape = asScored
	}
	return count, shape, err
}

func sPop(c *call) (err error) {
	count, single := int64(1), len(c.args) == 2
	if len(c.args) > 3 {
		return errSyntax
	} else if !single {
		if count, err = parseAtLeast(c.args[2], 0, errNegativeCount); err != nil {
			return err
		}
	}
	key, err := c.open(keyspace.Set)
	if err != nil {
		return err
	}
	size := key.Len()
	if count = min(count, int64(size)); !single {
		c.beginListing(asSet, int(count))
	} else if size == 0 {
		c.null()
	}
	if count == int64(size) {
		return c.pop(&key, c.args[1], asSet, allRanks(&key.Value))
	}
	if err := c.affordPicks(count); err != nil {
		return err
	}
	d := c.dice()
	picked, spans := d.distinct(int(count), size), make([]ranks, 0, count)
	slices.Sort(picked)
	for _, rank := range slices.Backward(picked) {
		spans = append(spans, ranks{from: rank, to: rank + 1})
	}
	return c.pop(&key, c.args[1], asSet, spans...)
}
