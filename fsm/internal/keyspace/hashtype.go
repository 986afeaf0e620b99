package keyspace

import (
	"encoding/binary"
	"math"

	"tally/internal/wire"
)

type hashType struct{}

func (hashType) name() string { return "hash" }

func (hashType) size(v *Value) (items int, storedBytes int64) {
	return v.collection.fields.table.Len(), v.collection.fields.bytes
}

func (hashType) copyTo(w *Writer, v *Value) {
	generation := w.db.space.generation
	c := &collection{generation: generation, kind: Hash, nextOrder: v.collection.nextOrder, deadlineMs: v.DeadlineMs}
	v.collection.fields.ascend(0, func(r record) bool {
		if !Passed(r.deadlineMs, v.clockMs) {
			copy(c.fields.put(generation, r.code, r.name, v.shown(r.deadlineMs), len(r.body), nil), r.body)
		}
		return true
	})
	w.adopt(c)
}

func (hashType) write(e *encoder, key record) bool {
	c := key.collection
	out := wire.AppendUint(wire.AppendBytes(e.begin(recordHash), key.name), uint64(c.deadlineMs))
	e.emit(wire.AppendCount(wire.AppendUint(out, c.nextOrder), c.fields.table.Len()))
	c.fields.ascend(0, func(field record) bool {
		out := wire.AppendUint(wire.AppendBytes(e.begin(recordField), field.name), uint64(field.deadlineMs))
		return e.emit(wire.AppendBytes(wire.AppendUint(out, field.order()), field.body[orderBytes:]))
	})
	return e.err == nil
}

func (l *Loader) loadHash(in *wire.Reader) {
	name := in.Bytes()
	c := &collection{generation: l.space.generation, kind: Hash, deadlineMs: readDeadline(in), nextOrder: in.Uint()}
	l.beginParts(in, name, c, recordField, in.Below(math.MaxInt))
}

func (l *Loader) loadField(in *wire.Reader) {
	name, deadlineMs, order, text := in.Bytes(), readDeadline(in), in.Uint(), in.Bytes()
	c := l.key.collection
	body := l.add(in, &l.fields, &c.fields, name, deadlineMs, orderBytes+len(text), nil)
	binary.LittleEndian.PutUint64(body, order)
	copy(body[orderBytes:], text)
	l.endPart(in)
}

func (hashType) rows(v Value, row Item, visit func(Item) bool) bool {
	more := true
	v.collection.fields.ascend(0, func(r record) bool {
		if !Passed(r.deadlineMs, v.clockMs) {
			field := v.field(r)
			row.Field, row.Text, row.DeadlineMs = field.Name, field.Text, earlier(v.DeadlineMs, field.DeadlineMs)
			row.FieldDeadlineMs = field.DeadlineMs
			more = visit(row)
		}
		return more
	})
	return more
}
