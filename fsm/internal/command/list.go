package command

import (
	"slices"

	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/list"
)

const (
	listSeekWork = 15 // to find an index
	listEditWork = 40 // to change a run of elements
)

func listRows() []row {
	return []row{
		{"lpush", -3, fastGrowth, oneKey, 2, push(head, false), "Adds elements at the head of a list."},
		{"rpush", -3, fastGrowth, oneKey, 2, push(tail, false), "Adds elements at the tail of a list."},
		{"lpushx", -3, fastGrowth, oneKey, 2, push(head, true), "Adds elements at the head of a list that exists."},
		{"rpushx", -3, fastGrowth, oneKey, 2, push(tail, true), "Adds elements at the tail of a list that exists."},
		{"llen", 2, fastRead, oneKey, 2, lLen, "Counts a list's elements."},
		{"lindex", 3, readOnly, oneKey, 2, lIndex, "Gives the element at an index."},
		{"lrange", 4, readOnly, oneKey, 2, lRange, "Gives a range of elements."},
		{"lpos", -3, readOnly, oneKey, 2, lPos, "Gives the indexes at which an element stands."},
		{"lset", 4, growth, oneKey, 2, lSet, "Replaces the element at an index."},
		{"linsert", 5, growth, oneKey, 2, lInsert, "Adds an element before or after another."},
		{"ltrim", 4, write, oneKey, 2, lTrim, "Removes all but a range of elements."},
		{"lrem", 4, write, oneKey, 2, lRem, "Removes elements by their value."},
		{"lpop", -2, fastWrite, oneKey, 2, popFrom(head), "Removes and gives elements from the head."},
		{"rpop", -2, fastWrite, oneKey, 2, popFrom(tail), "Removes and gives elements from the tail."},
		{"lmpop", -4, write | movableKeys, countedKeys(1, 1), 2, lMPop, "Pops from the first of several lists that exists."},
		{"lmove", 5, growth, twoKeys, 2, lMove, "Moves an element from an end of one list to an end of another."},
		{"rpoplpush", 3, growth, twoKeys, 2, rPopLPush, "Moves an element from the tail of one list to the head of another."},
	}
}

// A listEnd is the head or the tail, which commands call left and right.
type listEnd bool

const head, tail listEnd = false, true

// span gives the indexes of the count elements at this end. With none, it is where a push goes.
func (end listEnd) span(length, count int) (from, to int) {
	if end == tail {
		return length - count, length
	}
	return 0, count
}

// entriesOf makes the entries of elements in the scratch buffer.
func (c *call) entriesOf(elements ...[]byte) []byte {
	c.scratch = c.scratch[:0]
	for _, element := range elements {
		c.scratch = list.AppendEntry(c.scratch, element)
	}
	return c.scratch
}

// listEditPrice is the work of replacing the elements in [from, to) with some that are paid for.
func listEditPrice(key *keyspace.Writer, from, to int) int64 {
	return listEditWork + key.KeptForUndo(from, to)/storedBytesPerWork
}

func (c *call) replaceElements(key *keyspace.Writer, from, to int, elements ...[]byte) error {
	err := c.afford(listEditPrice(key, from, to))
	if err == nil {
		key.ReplaceElements(from, to, c.entriesOf(elements...), len(elements))
	}
	return err
}

func push(end listEnd, onlyIfExists bool) handler {
	return func(c *call) error {
		key, err := c.open(keyspace.List)
		if err != nil || onlyIfExists && key.Kind == keyspace.Missing {
			c.count(0)
			return err
		}
		elements := c.args[2:]
		if end == head && len(elements) > 1 {
			elements = slices.Clone(elements)
			slices.Reverse(elements)
		}
		at, _ := end.span(key.Len(), 0)
		c.charge(listEditWork)
		key.ReplaceElements(at, at, c.entriesOf(elements...), len(elements))
		c.count(key.Len())
		return nil
	}
}

func lLen(c *call) error {
	value, err := c.read(keyspace.List)
	c.count(value.Len())
	return err
}

// parseListIndex reads an index, which counts from the end if it is negative.
func parseListIndex(text []byte, length int) (index int, exists bool, err error) {
	n, err := parseInt(text)
	if n < 0 {
		n += int64(length)
	}
	return int(n), err == nil && 0 <= n && n < int64(length), err
}

// listRange turns inclusive indexes, which count from the end if negative, into [from, to) within a list.
func listRange(first, last int64, length int) (from, to int) {
	if last < -int64(length) {
		return 0, 0
	}
	low, high := clampRange(first, last, int64(length))
	return int(low), int(high)
}

func (c *call) element(entry list.Entry) {
	var room list.Digits
	c.bulk(entry.Text(&room))
}

// elements replies with an array of those in [from, to), starting at one end.
func (c *call) elements(value *keyspace.Value, from, to int, start listEnd) {
	all := value.Elements()
	c.array(to - from)
	all.Each(from, to, start == tail, func(entry list.Entry) bool {
		c.element(entry)
		return !c.overflow
	})
}

func lIndex(c *call) error {
	value, err := c.read(keyspace.List)
	if err != nil || value.Kind == keyspace.Missing {
		c.null()
		return err
	}
	index, exists, err := parseListIndex(c.args[2], value.Len())
	if all := value.Elements(); exists {
		c.charge(listSeekWork)
		c.element(all.At(index))
	} else {
		c.null()
	}
	return err
}

func lRange(c *call) error {
	first, last, err := parseRange(c.args[2], c.args[3])
	if err != nil {
		return err
	}
	value, err := c.read(keyspace.List)
	if err != nil {
		return err
	}
	from, to := listRange(first, last, value.Len())
	if err := c.afford(listSeekWork + int64(to-from)*visitWork); err != nil {
		return err
	}
	c.elements(&value, from, to, head)
	return nil
}

// wholeList replies with all of a list that the command has changed, so that it can't be refused.
func (c *call) wholeList(value *keyspace.Value) {
	start := len(c.out)
	c.elements(value, 0, value.Len(), head)
	c.spend(int64(min(value.Len(), len(c.out)-start)) * visitWork)
}

func lSet(c *call) error {
	key, err := c.open(keyspace.List)
	if err != nil {
		return err
	}
	switch index, exists, err := parseListIndex(c.args[2], key.Len()); {
	case key.Kind == keyspace.Missing:
		return failure("ERR no such key")
	case err != nil:
		return err
	case !exists:
		return failure("ERR index out of range")
	default:
		c.ok()
		return c.replaceElements(&key, index, index+1, c.args[3])
	}
}

func lTrim(c *call) error {
	first, last, err := parseRange(c.args[2], c.args[3])
	if err != nil {
		return err
	}
	key, err := c.open(keyspace.List)
	if c.ok(); err != nil || key.Kind == keyspace.Missing {
		return err
	}
	length := key.Len()
	from, to := listRange(first, last, length)
	if err := c.afford(listEditPrice(&key, 0, from) + listEditPrice(&key, to, length)); err != nil {
		return err
	}
	// As in Redis, a trim that removes nothing still aborts a WATCH.
	if key.ReplaceElements(to, length, nil, 0); from > 0 {
		key.ReplaceElements(0, from, nil, 0)
	}
	return nil
}
