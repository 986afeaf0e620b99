package keyspace

import (
	"bytes"
	"math"

	"tally/fsm/internal/number"
	"tally/fsm/internal/table"
	"tally/internal/wire"
)

// members is the large form of a set, a sorted set or a list. A value that has outgrown its packed form keeps this one.
type members interface {
	len() int
	// storedBytes follows from the members alone, never from how they came to lie.
	storedBytes() int64
	// shared gives a copy in constant time, which only a later generation may change.
	shared() members
	// copied gives a copy that shares nothing.
	copied(g table.Generation) members
	// write emits one record of the kind recordMember for each member, and load reads one.
	write(e *encoder) (more bool)
	load(space *Keyspace, in *wire.Reader)
}

// memberForms is what differs between the types that consist of members.
type memberForms interface {
	name() string
	// validPacked checks entries that come from a snapshot.
	validPacked(entries []byte, count int) bool
	// empty gives the large form.
	empty() members
	// each visits the field and the text that an export or a journal shows of each member.
	each(v *Value, visit func(field, text []byte) (more bool)) (more bool)
}

// memberType is the valueType of a set, a sorted set or a list.
type memberType struct{ memberForms }

func (memberType) size(v *Value) (items int, storedBytes int64) {
	if v.collection == nil {
		return v.Len(), int64(len(v.Text))
	}
	return v.Len(), v.collection.members.storedBytes()
}

func (memberType) copyTo(w *Writer, v *Value) {
	if v.collection == nil {
		w.replace(v.Kind, bytes.Clone(v.Text), v.DeadlineMs)
		return
	}
	generation := w.db.space.generation
	w.adopt(&collection{generation: generation, kind: v.Kind, members: v.collection.members.copied(generation), deadlineMs: v.DeadlineMs})
}

func (memberType) write(e *encoder, key record) bool {
	c := key.collection
	if c == nil {
		return e.plain(recordPacked, key.name, key.deadlineMs, key.body)
	}
	out := wire.AppendUint(wire.AppendBytes(e.begin(recordLarge), key.name), uint64(c.deadlineMs))
	return e.emit(wire.AppendCount(append(out, byte(c.kind)), c.members.len())) && c.members.write(e)
}

func (t memberType) rows(v Value, row Item, visit func(Item) bool) bool {
	return t.each(&v, func(field, text []byte) bool {
		row.Field, row.Text = field, text
		return visit(row)
	})
}

// formsOf gives nil for a kind that has no members.
func formsOf(kind Kind) memberForms {
	if kind >= kindCount {
		return nil
	}
	t, _ := valueTypes[kind].(memberType)
	return t.memberForms
}

func (l *Loader) loadPacked(in *wire.Reader) {
	name, deadlineMs, packed := in.Bytes(), readDeadline(in), in.Bytes()
	if len(packed) <= packedHeadBytes {
		in.Fail()
		return
	}
	if forms := formsOf(Kind(packed[0])); forms == nil || !forms.validPacked(packed[packedHeadBytes:], packedLen(packed)) {
		in.Fail()
		return
	}
	value := l.addValue(in, &l.records, &l.db.keys, name, deadlineMs, len(packed), nil)
	copy(markPacked(value), packed)
}

func (l *Loader) loadLarge(in *wire.Reader) {
	name, deadlineMs, kind := in.Bytes(), readDeadline(in), Kind(in.Byte())
	forms := formsOf(kind)
	if forms == nil {
		in.Fail()
		return
	}
	c := &collection{generation: l.space.generation, kind: kind, members: forms.empty(), deadlineMs: deadlineMs}
	l.beginParts(in, name, c, recordMember, in.Below(math.MaxInt))
}

func (l *Loader) loadMember(in *wire.Reader) {
	all := l.key.collection.members
	before := all.len()
	if all.load(l.space, in); all.len() != before+1 {
		in.Fail()
	}
	l.endPart(in)
}

// Len counts the members of a set, a sorted set or a list. It is 0 for anything else.
func (v *Value) Len() int {
	switch {
	case v.Kind == Missing || v.Kind == String || v.Kind == Hash:
		return 0
	case v.collection == nil:
		return packedLen(v.Text)
	}
	return v.collection.members.len()
}

// A memberEdit adds, changes or removes one member. It holds what it replaces, so its inverse undoes it.
type memberEdit struct {
	name          []byte
	at            int // the member's place, where the type needs one to put it back
	count         int // in a list, where one edit is a run of elements
	before, after membership
}

type membership struct {
	present bool
	score   float64 // in a sorted set
}

func (m memberEdit) inverse() memberEdit {
	m.before, m.after = m.after, m.before
	return m
}

// appendText appends what a journal shows as a member's value.
func (m membership) appendText(out []byte, kind Kind) []byte {
	if kind != SortedSet {
		return out
	}
	return number.AppendDouble(out, m.score)
}

// create turns a missing key into an empty packed value. A member must follow.
func (w *Writer) create(kind Kind) {
	w.apply(&edit{op: opReform, kind: kind, text: emptyPacked(kind)})
}

// unpack gives a packed value its large form, which must hold the same members.
func (w *Writer) unpack(large members) {
	w.hold(&collection{generation: w.db.space.generation, kind: w.Kind, members: large, deadlineMs: w.DeadlineMs})
	w.apply(&edit{op: opReform, kind: w.Kind})
}

// changeMember makes an edit, for which the value's form must have room. deleteIfEmpty must follow a removal.
func (w *Writer) changeMember(m memberEdit) { w.apply(&edit{op: opMember, member: m}) }

func (w *Writer) deleteIfEmpty() {
	if w.Len() == 0 {
		w.Delete()
	}
}

// editMember performs an edit. Called through an interface, it would move every command's Writer to the heap.
func (w *Writer) editMember(m *memberEdit) {
	switch w.Kind {
	case List:
		w.editList(m)
	case Set:
		w.editSet(m)
	case SortedSet:
		w.editSortedSet(m)
	case Missing, String, Hash:
	}
	if w.collection != nil {
		w.storeCollection()
	}
}
