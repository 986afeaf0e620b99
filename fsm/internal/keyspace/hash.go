package keyspace

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// maxOrderedFields is the size up to which a hash lists its fields in the order they were added, as
// Redis's compact hashes do.
const maxOrderedFields = 512

// The body of a hash's field is its place in the order of adding, then its text.
const orderBytes = 8

// Field is a field of a hash. Its slices are valid until the next write to the hash.
type Field struct {
	Name, Text []byte
	DeadlineMs int64
}

func (v *Value) field(r record) Field {
	return Field{r.name, r.body[orderBytes:], v.shown(r.deadlineMs)}
}

func (r *record) order() uint64 { return binary.LittleEndian.Uint64(r.body) }

// Field looks a field up. A missing key has none.
func (v *Value) Field(name []byte) (Field, bool) {
	if v.Kind == Hash {
		if r, found := v.collection.fields.live(v.seed.code(name), name, v.clockMs); found {
			return v.field(r), true
		}
	}
	return Field{}, false
}

// FieldCounts describes the size of a hash.
type FieldCounts struct {
	Live     int
	Dead     int // not yet collected, so a walk passes over them
	Expiring int // live or dead; none under a sealed prefix
}

// CountFields is all zeros for anything but a hash.
func (v *Value) CountFields() FieldCounts {
	if v.Kind != Hash {
		return FieldCounts{}
	}
	fields := &v.collection.fields
	dead := fields.deadlines.passed(v.clockMs)
	counts := FieldCounts{Live: fields.table.Len() - dead, Dead: dead}
	if !v.suspended {
		counts.Expiring = fields.deadlines.count()
	}
	return counts
}

// ScanFields is DB.Scan for a hash. A small hash ignores the cursor and visits all of its fields.
func (v *Value) ScanFields(cursor uint64, visit func(f Field, live bool) (more bool)) (next uint64) {
	if v.Kind != Hash {
		return 0
	}
	visitRecord := func(r record) bool { return visit(v.field(r), !Passed(r.deadlineMs, v.clockMs)) }
	fields := &v.collection.fields
	if fields.table.Len() > maxOrderedFields {
		return fields.scan(cursor, visitRecord)
	}
	records := make([]record, 0, fields.table.Len())
	fields.ascend(0, func(r record) bool {
		records = append(records, r)
		return true
	})
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.order(), b.order()) })
	for _, r := range records {
		visitRecord(r)
	}
	return 0
}

// SetField sets a field of a hash or a missing key, and reports whether the field is new.
// The deadline must not have passed.
func (w *Writer) SetField(name, text []byte, deadlineMs int64) (added bool) {
	if w.Kind == Missing {
		w.hold(&collection{generation: w.db.space.generation, kind: Hash})
	}
	orderBefore := w.collection.nextOrder
	w.apply(&edit{op: opSetField, field: name, text: text, deadlineMs: deadlineMs})
	return w.collection.nextOrder != orderBefore
}

func (w *Writer) putField(name, text []byte, deadlineMs int64) {
	space, c := w.db.space, w.own()
	code := space.code(name)
	_, existed := c.fields.live(code, name, w.clockMs)
	body := c.fields.put(space.generation, code, name, deadlineMs, orderBytes+len(text), nil)
	if !existed {
		binary.LittleEndian.PutUint64(body, c.nextOrder)
		c.nextOrder++
	}
	copy(body[orderBytes:], text)
}

// ExpireFieldAt gives a field a deadline. One that is not in the future deletes the field.
func (w *Writer) ExpireFieldAt(name []byte, deadlineMs int64) (deleted bool) {
	if deadlineMs <= w.db.space.nowMs {
		return w.DeleteField(name)
	}
	w.changeField(&edit{op: opFieldDeadline, field: name, deadlineMs: deadlineMs})
	return false
}

// PersistField removes a field's deadline, if it has one.
func (w *Writer) PersistField(name []byte) {
	if f, _ := w.Field(name); f.DeadlineMs != Never {
		w.changeField(&edit{op: opFieldDeadline, field: name, deadlineMs: Never})
	}
}

// DeleteField removes a field, and with the last one the key. It reports whether the field existed.
func (w *Writer) DeleteField(name []byte) bool {
	return w.changeField(&edit{op: opDeleteField, field: name})
}

func (w *Writer) changeField(e *edit) (found bool) {
	if _, found := w.Field(e.field); !found {
		return false
	}
	w.apply(e)
	if c := w.collection; c.fields.table.Len() == 0 || Passed(c.endMs(), w.clockMs) {
		w.Delete()
	}
	return true
}
