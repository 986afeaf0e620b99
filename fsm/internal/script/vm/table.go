package vm

import (
	"iter"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// Table is a Lua table. It stands in for gopher-lua's, which fills the gap below any large index, takes
// a kilobyte for its first field, and can scan its whole length to answer # or next.
//
// Iteration gives 1, 2, 3... and then the other keys in the order they were added.
type Table struct {
	list     []Value       // keys 1 to len(list); may hold nils
	entries  []entry       // all other keys; never a value for len(list)+1. A removed key stays, with nil, until room is needed
	index    map[Value]int // position in entries, once they are more than maxScanned
	meta     *Table
	readOnly bool
}

type entry struct{ key, value Value }

const maxScanned = 8

func (*Table) String() string       { return "table" }
func (*Table) Type() lua.LValueType { return lua.LTTable }

// NewTable returns an empty table with room for a list of that length.
func (t *Thread) NewTable(listLength int) *Table {
	t.Allocate(tableBytes + listLength*valueBytes)
	return &Table{list: make([]Value, 0, listLength)}
}

// NewRecord returns a table with one field.
func (t *Thread) NewRecord(key, value Value) *Table {
	t.Allocate(tableBytes + entryBytes)
	return &Table{entries: []entry{{key, value}}}
}

// WithMeta sets the metatable of a library that is still being built.
func (tb *Table) WithMeta(meta *Table) *Table {
	tb.meta = meta
	return tb
}

// Define replaces a field of a library that is still being built.
func (tb *Table) Define(name string, v Value) { tb.entries[tb.find(String(name))].value = v }

// Field is the value for a short key, without metamethods or charge. A nil Table has no fields.
func (tb *Table) Field(key Value) Value {
	if tb != nil {
		if i := tb.find(key); i >= 0 {
			return tb.entries[i].value
		}
	}
	return Nil
}

// At is the value at an integer key, without metamethods.
func (tb *Table) At(i int) Value {
	if uint(i-1) < uint(len(tb.list)) {
		return tb.list[i-1]
	}
	if len(tb.entries) == 0 {
		return Nil
	}
	return tb.Field(Number(i))
}

// Len is Lua's #: an index that holds a value and is followed by nil.
func (tb *Table) Len() int {
	low, high := 0, len(tb.list)
	if high == 0 || tb.list[high-1] != Nil {
		return high
	}
	for high-low > 1 {
		if middle := (low + high) / 2; tb.list[middle-1] == Nil {
			high = middle
		} else {
			low = middle
		}
	}
	return low
}

// slot is the position that key has in the list, or would have as its next item; else -1.
func (tb *Table) slot(key Value) int {
	if n, ok := key.(Number); ok && n >= 1 && n <= Number(len(tb.list)+1) && n == Number(int(n)) {
		return int(n) - 1
	}
	return -1
}

func (tb *Table) find(key Value) int {
	if tb.index != nil {
		if i, found := tb.index[key]; found {
			return i
		}
		return -1
	}
	for i := range tb.entries {
		if tb.entries[i].key == key {
			return i
		}
	}
	return -1
}

func (tb *Table) reindex() {
	tb.index = nil
	if len(tb.entries) > maxScanned {
		tb.index = make(map[Value]int, cap(tb.entries))
		for i, e := range tb.entries {
			tb.index[e.key] = i
		}
	}
}

// spendKey charges for hashing a key, or for comparing it with the few that are scanned.
func (t *Thread) spendKey(key Value) {
	if text, ok := key.(String); ok {
		t.SpendBytes(2 * len(text))
	}
}

// RawGet is table[key] without metamethods.
func (t *Thread) RawGet(tb *Table, key Value) Value {
	if i := tb.slot(key); i >= 0 && i < len(tb.list) {
		return tb.list[i]
	}
	t.spendKey(key)
	return tb.Field(key)
}

// CheckWritable refuses a library table.
func (t *Thread) CheckWritable(tb *Table) {
	if tb.readOnly {
		t.operatorError("Attempt to modify a readonly table")
	}
}

// SetAt is RawSet for an integer key.
func (t *Thread) SetAt(tb *Table, i int, v Value) {
	if uint(i-1) < uint(len(tb.list)) { // a library has no list
		tb.list[i-1] = v
		return
	}
	t.RawSet(tb, Number(i), v)
}

// RawSet is table[key] = v without metamethods.
func (t *Thread) RawSet(tb *Table, key, v Value) {
	t.CheckWritable(tb)
	if i := tb.slot(key); i == len(tb.list) {
		if v != Nil {
			t.Append(tb, v)
			t.extendList(tb)
		}
		return
	} else if i >= 0 {
		tb.list[i] = v
		return
	}
	t.spendKey(key)
	if i := tb.find(key); i >= 0 {
		tb.entries[i].value = v
		return
	}
	if key == Nil {
		t.operatorError("table index is nil")
	}
	if n, ok := key.(Number); ok && n != n {
		t.operatorError("table index is NaN")
	}
	if v != Nil {
		t.addEntry(tb, entry{key, v})
	}
}

// Append adds an item, which may be nil, to the list of a table that has no number among its other keys.
func (t *Thread) Append(tb *Table, v Value) {
	if len(tb.list) == cap(tb.list) {
		room := max(4, 2*len(tb.list))
		t.Allocate((room - len(tb.list)) * valueBytes)
		tb.list = append(make([]Value, 0, room), tb.list...)
	}
	tb.list = append(tb.list, v)
}

// extendList moves into the list the keys that now continue it.
func (t *Thread) extendList(tb *Table) {
	for v := tb.takeNext(); v != Nil; v = tb.takeNext() {
		t.Spend(1)
		t.Append(tb, v)
	}
}

// takeNext removes and returns the entry for the key just past the list.
func (tb *Table) takeNext() Value {
	v := Nil
	if len(tb.entries) > 0 {
		if i := tb.find(Number(len(tb.list) + 1)); i >= 0 {
			v, tb.entries[i].value = tb.entries[i].value, Nil
		}
	}
	return v
}

func (t *Thread) addEntry(tb *Table, e entry) {
	if len(tb.entries) == cap(tb.entries) {
		t.makeRoom(tb)
	}
	tb.entries = append(tb.entries, e)
	switch {
	case tb.index != nil:
		t.Spend(2)
		tb.index[e.key] = len(tb.entries) - 1
	case len(tb.entries) > maxScanned:
		tb.reindex()
	}
}

// makeRoom drops removed keys and leaves the entries half full. Only growth is charged as memory.
func (t *Thread) makeRoom(tb *Table) {
	before := cap(tb.entries)
	live := slices.DeleteFunc(tb.entries, func(e entry) bool { return e.value == Nil })
	tb.entries = live
	room := max(4, 2*len(live), before)
	t.Allocate(roomBytes(room) - roomBytes(before))
	t.Spend(room / 2)
	for _, e := range live {
		t.spendKey(e.key)
	}
	if room > before {
		tb.entries = append(make([]entry, 0, room), live...)
	}
	tb.reindex()
}

func roomBytes(entries int) int {
	if entries > maxScanned {
		return entries * (entryBytes + indexBytes)
	}
	return entries * entryBytes
}

// Next is Lua's next: the pair after key, or nils at the end.
func (t *Thread) Next(tb *Table, key Value) (nextKey, value Value) {
	position := 0
	if i := tb.slot(key); i >= 0 && i < len(tb.list) {
		position = i + 1
	} else if key != Nil {
		t.spendKey(key)
		if i = tb.find(key); i < 0 {
			t.operatorError("invalid key to 'next'")
		}
		position = len(tb.list) + i + 1
	}
	nextKey, value, _ = t.pairFrom(tb, position)
	return nextKey, value
}

// Pairs iterates over a table that does not gain keys meanwhile.
func (t *Thread) Pairs(tb *Table) iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		for key, v, next := t.pairFrom(tb, 0); key != Nil && yield(key, v); key, v, next = t.pairFrom(tb, next) {
			t.Spend(1)
		}
	}
}

// pairFrom returns the first pair at or after a position, counted through the list and then the entries.
func (t *Thread) pairFrom(tb *Table, start int) (key, value Value, next int) {
	key, value = Nil, Nil
	for next = start; value == Nil && next < len(tb.list)+len(tb.entries); next++ {
		if next >= len(tb.list) {
			if e := tb.entries[next-len(tb.list)]; e.value != Nil {
				key, value = e.key, e.value
			}
		} else if value = tb.list[next]; value != Nil {
			key = Number(next + 1)
		}
	}
	t.Spend((next - start) / (2 * valuesPerWork))
	return key, value, next
}
