package command

import (
	"bytes"
	"math"
	"slices"

	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/list"
)

// findElement hands found the index of each match among the most elements at one end, until it returns false.
// It pays as it goes, so an early match costs little however long the list is.
func (c *call) findElement(value *keyspace.Value, element []byte, start listEnd, most int64, found func(index int) (more bool)) error {
	all, wanted := value.Elements(), c.entriesOf(element)
	from, to := start.span(all.Len(), int(min(most, int64(all.Len()))))
	index, step := from-1, 1
	if start == tail {
		index, step = to, -1
	}
	work := int64(listSeekWork)
	all.Each(from, to, start == tail, func(entry list.Entry) bool {
		if index, work = index+step, work+1; len(entry) == len(wanted) {
			work += int64(len(entry) / copiedBytesPerWork)
		}
		if !bytes.Equal(entry, wanted) {
			return work <= c.allowance
		}
		work += visitWork
		return work <= c.allowance && found(index)
	})
	err := c.afford(work)
	if err != nil {
		c.spend(work)
	}
	return err
}

// parseDirected reads a count whose sign says from which end it counts.
func parseDirected(text []byte) (count int64, start listEnd, err error) {
	count, err = parseInt(text)
	if err == nil && count == math.MinInt64 {
		err = failure("ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807")
	}
	return max(count, -count), count < 0, err
}

func zeroForAll(count int64) int64 {
	if count == 0 {
		return math.MaxInt64
	}
	return count
}

type positionOptions struct {
	start               listEnd
	rank, count, maxLen int64
	hasCount            bool
}

func parsePositionOptions(rest [][]byte) (o positionOptions, err error) {
	for o.rank, o.count = 1, 1; len(rest) > 0 && err == nil; rest = rest[2:] {
		switch {
		case len(rest) < 2:
			return o, errSyntax
		case is(rest[0], "rank"):
			if o.rank, o.start, err = parseDirected(rest[1]); err == nil && o.rank == 0 {
				err = failure("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... " +
					"or use negative to start from the end of the list")
			}
		case is(rest[0], "count"):
			o.count, err = parseAtLeast(rest[1], 0, "ERR COUNT can't be negative")
			o.hasCount = true
		case is(rest[0], "maxlen"):
			o.maxLen, err = parseAtLeast(rest[1], 0, "ERR MAXLEN can't be negative")
		default:
			err = errSyntax
		}
	}
	return o, err
}

func lPos(c *call) error {
	o, err := parsePositionOptions(c.args[3:])
	if err != nil {
		return err
	}
	value, err := c.read(keyspace.List)
	if err != nil {
		return err
	}
	var indexes []int
	err = c.findElement(&value, c.args[2], o.start, zeroForAll(o.maxLen), func(index int) bool {
		if o.rank--; o.rank <= 0 {
			indexes = append(indexes, index)
		}
		return int64(len(indexes)) < zeroForAll(o.count)
	})
	if o.hasCount {
		c.array(len(indexes))
	} else if len(indexes) == 0 {
		c.null()
	}
	for i := 0; i < len(indexes) && err == nil && c.fits(0); i++ {
		c.count(indexes[i])
	}
	return err
}

func lInsert(c *call) error {
	after := is(c.args[2], "after")
	if !after && !is(c.args[2], "before") {
		return errSyntax
	}
	key, err := c.open(keyspace.List)
	if err != nil || key.Kind == keyspace.Missing {
		c.count(0)
		return err
	}
	at := -1
	err = c.findElement(&key.Value, c.args[3], head, math.MaxInt64, func(index int) bool {
		at = index
		return false
	})
	if err != nil || at < 0 {
		c.count(-1)
		return err
	}
	if after {
		at++
	}
	c.count(key.Len() + 1)
	return c.replaceElements(&key, at, at, c.args[4])
}

func lRem(c *call) error {
	most, start, err := parseDirected(c.args[2])
	if err != nil {
		return err
	}
	key, err := c.open(keyspace.List)
	if err != nil {
		return err
	}
	var indexes []int
	err = c.findElement(&key.Value, c.args[3], start, math.MaxInt64, func(index int) bool {
		indexes = append(indexes, index)
		return int64(len(indexes)) < zeroForAll(most)
	})
	if c.count(len(indexes)); err != nil || len(indexes) == 0 {
		return err
	}
	if start == tail {
		slices.Reverse(indexes)
	}
	return c.removeMatches(&key, indexes)
}

// removeMatches takes out equal elements at rising indexes: one by one, or by rewriting all from the first to the
// last if that is less work.
func (c *call) removeMatches(key *keyspace.Writer, indexes []int) error {
	all, from, to := key.Elements(), indexes[0], indexes[len(indexes)-1]+1
	oneByOne := int64(len(indexes)) * (listEditPrice(key, from, from+1) + int64(len(c.args[1])>>10)*nameKiBWork)
	keptBytes := all.BytesIn(from, to) - int64(len(indexes)*len(all.At(from)))
	rewriting := listEditPrice(key, from, to) + int64(to-from)*visitWork + keptBytes/storedBytesPerWork
	if err := c.afford(min(oneByOne, rewriting)); err != nil {
		return err
	}
	if oneByOne <= rewriting {
		for _, index := range slices.Backward(indexes) {
			key.ReplaceElements(index, index+1, nil, 0)
		}
		return nil
	}
	kept, keptCount, index := make([]byte, 0, keptBytes), to-from-len(indexes), from
	all.Each(from, to, false, func(entry list.Entry) bool {
		if index == indexes[0] {
			indexes = indexes[1:]
		} else {
			kept = append(kept, entry...)
		}
		index++
		return true
	})
	key.ReplaceElements(from, to, kept, keptCount)
	return nil
}
