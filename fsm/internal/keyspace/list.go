package keyspace

import (
	"strconv"

	"tally/fsm/internal/list"
	"tally/fsm/internal/table"
	"tally/internal/wire"
)

// A list is packed whenever it is within both of these, so its form follows from its elements.
const (
	maxPackedElements  = 128
	maxPackedListBytes = 2 << 10
)

func packsAsList(count int, entryBytes int64) bool {
	return count <= maxPackedElements && entryBytes <= maxPackedListBytes
}

// Elements gives a list for reading. It is empty for any other kind.
func (v *Value) Elements() list.List {
	switch {
	case v.Kind != List:
		return list.List{}
	case v.collection == nil:
		return list.Of(v.entries(), v.Len())
	}
	return v.collection.members.(*largeList).List
}

// ReplaceElements puts count entries in place of those in [from, to) of a list or a missing key. The entries must
// not lie in the keyspace. Even if nothing is replaced, the list counts as changed.
func (w *Writer) ReplaceElements(from, to int, entries []byte, count int) {
	if w.Kind == Missing {
		w.create(List)
	}
	if w.collection == nil && count > 0 {
		old := w.Elements()
		if !packsAsList(old.Len()-(to-from)+count, old.Bytes()-old.BytesIn(from, to)+int64(len(entries))) {
			w.unpack(&largeList{old.Copy(w.db.space.generation)})
		}
	}
	if from < to || count == 0 {
		removal := memberEdit{at: from, count: to - from, before: membership{present: true}}
		if old := w.Elements(); w.db.space.log.recording {
			removal.name = old.AppendEntries(nil, from, to)
		}
		w.changeMember(removal)
	}
	if count > 0 {
		w.changeMember(memberEdit{name: entries, at: from, count: count, after: membership{present: true}})
	}
	w.deleteIfEmpty()
	if left := w.Elements(); w.collection != nil && packsAsList(left.Len(), left.Bytes()) {
		packed := left.AppendEntries(emptyPacked(List), 0, left.Len())
		setPackedLen(packed, left.Len())
		w.replace(List, packed, w.DeadlineMs)
	}
}

// KeptForUndo is the number of bytes that removing the elements in [from, to) would have to copy.
func (w *Writer) KeptForUndo(from, to int) int64 {
	if !w.db.space.log.recording {
		return 0
	}
	elements := w.Elements()
	return elements.BytesIn(from, to)
}

// editList inserts or removes a run of elements. The edit's name is their entries.
func (w *Writer) editList(m *memberEdit) {
	if w.collection != nil {
		if large, g := w.own().members.(*largeList), w.db.space.generation; m.before.present {
			large.Remove(g, m.at, m.at+m.count)
		} else {
			large.Insert(g, m.at, m.name, m.count)
		}
		return
	}
	if offset := list.Skip(w.entries(), m.at); m.before.present {
		w.splice(offset, list.Skip(w.entries()[offset:], m.count), 0, -m.count)
	} else {
		copy(w.splice(offset, 0, len(m.name), m.count), m.name)
	}
}

type listForms struct{}

func (listForms) name() string { return "list" }

func (listForms) validPacked(entries []byte, count int) bool {
	return packsAsList(count, int64(len(entries))) && list.Valid(entries, count)
}

func (listForms) empty() members { return &largeList{} }

// each shows an element's index as its field.
func (listForms) each(v *Value, visit func(field, text []byte) bool) bool {
	var room list.Digits
	var field []byte
	elements, index := v.Elements(), int64(-1)
	return elements.Each(0, elements.Len(), false, func(e list.Entry) bool {
		index++
		field = strconv.AppendInt(field[:0], index, 10)
		return visit(field, e.Text(&room))
	})
}

type largeList struct{ list.List }

func (l *largeList) len() int { return l.Len() }

// storedBytes allows for spare room in the leaves, and for the nodes above them.
func (l *largeList) storedBytes() int64 { return l.Bytes() + l.Bytes()/8 + int64(l.Len()) }

func (l *largeList) shared() members { return &largeList{l.List} }

func (l *largeList) copied(g table.Generation) members { return &largeList{l.Copy(g)} }

func (l *largeList) write(e *encoder) bool {
	var room list.Digits
	return l.Each(0, l.Len(), false, func(entry list.Entry) bool {
		return e.emit(wire.AppendBytes(e.begin(recordMember), entry.Text(&room)))
	})
}

func (l *largeList) load(space *Keyspace, in *wire.Reader) {
	l.Insert(space.generation, l.Len(), list.AppendEntry(make([]byte, 0, 128), in.Bytes()), 1)
}
