package keyspace

import (
	"cmp"
	"encoding/binary"
	"slices"

	"tally/fsm/internal/table"
)

// maxOrderedFields is the size up to which a hash lists its fields in the order they were added, as
// Redis's compact hashes do.
const maxOrderedFields = 512

const orderBytes = 8

type hash struct {
	generation table.Generation // the only one that may change this struct
	fields     store            // never empty; a body is the field's place in the order of adding, then its text
	nextOrder  uint64
	deadlineMs int64 // the key's own

	// What the database has on its books for this hash.
	bookedBytes      int64
	bookedDeadlineMs int64 // the earliest of the fields'
}

// endMs is the last moment at which the key exists. Indexing it keeps counts of keys exact, however
// many fields are waiting to be collected.
func (h *hash) endMs() int64 {
	expiring := h.fields.deadlines.count()
	if expiring < h.fields.table.Len() {
		return h.deadlineMs
	}
	return earlier(h.deadlineMs, h.fields.deadlines.atRank(expiring-1))
}

// Field is a field of a hash. Its slices are valid until the next write to the hash.
type Field struct {
	Name, Text []byte
	DeadlineMs int64
}

func (r record) field() Field { return Field{r.name, r.body[orderBytes:], r.deadlineMs} }

func (r record) order() uint64 { return binary.LittleEndian.Uint64(r.body) }

// Field looks a field up. A missing key has none.
func (v *Value) Field(name []byte) (Field, bool) {
	if v.hash != nil {
		if r, found := v.hash.fields.live(v.space.code(name), name, v.space.nowMs); found {
			return r.field(), true
		}
	}
	return Field{}, false
}

// FieldCounts describes the size of a hash.
type FieldCounts struct {
	Live     int
	Dead     int   // not yet collected, so a walk passes over them
	Expiring int   // live or dead
	Bytes    int64 // of all of them
}

// CountFields is all zeros for anything but a hash.
func (v *Value) CountFields() FieldCounts {
	if v.hash == nil {
		return FieldCounts{}
	}
	fields := &v.hash.fields
	dead := fields.deadlines.passed(v.space.nowMs)
	return FieldCounts{fields.table.Len() - dead, dead, fields.deadlines.count(), fields.bytes}
}

// ScanFields is DB.Scan for a hash. A small hash ignores the cursor and visits all of its fields.
func (v *Value) ScanFields(cursor uint64, visit func(f Field, live bool) (more bool)) (next uint64) {
	if v.hash == nil {
		return 0
	}
	visitRecord := func(r record) bool { return visit(r.field(), !v.space.passed(r.deadlineMs)) }
	fields := &v.hash.fields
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
	space, h := w.db.space, w.ownHash()
	code := space.code(name)
	_, existed := h.fields.live(code, name, space.nowMs)
	body := h.fields.put(space.generation, code, name, deadlineMs, orderBytes+len(text), nil)
	if !existed {
		binary.LittleEndian.PutUint64(body, h.nextOrder)
		h.nextOrder++
	}
	copy(body[orderBytes:], text)
	w.storeHash()
	w.touch()
	return !existed
}

// ExpireFieldAt gives a field a deadline. One that is not in the future deletes the field.
func (w *Writer) ExpireFieldAt(name []byte, deadlineMs int64) (deleted bool) {
	if deadlineMs <= w.db.space.nowMs {
		return w.DeleteField(name)
	}
	w.setFieldDeadline(name, deadlineMs)
	return false
}

// PersistField removes a field's deadline, if it has one.
func (w *Writer) PersistField(name []byte) {
	if f, _ := w.Field(name); f.DeadlineMs != Never {
		w.setFieldDeadline(name, Never)
	}
}

func (w *Writer) setFieldDeadline(name []byte, deadlineMs int64) {
	w.changeField(name, func(fields *store, r record) {
		fields.put(w.db.space.generation, r.code, name, deadlineMs, len(r.body), nil)
	})
}

// DeleteField removes a field, and with the last one the key. It reports whether the field existed.
func (w *Writer) DeleteField(name []byte) bool {
	return w.changeField(name, func(fields *store, r record) { fields.delete(w.db.space.generation, r) })
}

func (w *Writer) changeField(name []byte, change func(fields *store, r record)) (found bool) {
	if w.hash == nil {
		return false
	}
	r, found := w.hash.fields.live(w.db.space.code(name), name, w.db.space.nowMs)
	if !found {
		return false
	}
	h := w.ownHash()
	change(&h.fields, r)
	w.storeHash()
	w.touch()
	if h.fields.table.Len() == 0 || w.db.space.passed(h.endMs()) {
		w.Delete()
	}
	return true
}

// ownHash gives the key's hash, or a new one, ready to be changed. storeHash must follow.
func (w *Writer) ownHash() *hash {
	space := w.db.space
	if w.hash == nil {
		w.Value = Value{Kind: Hash, hash: &hash{generation: space.generation}, space: space}
	} else if w.hash.generation != space.generation {
		copied := *w.hash
		copied.generation = space.generation
		w.hash = &copied
	}
	return w.hash
}

// storeHash brings the key's record and the database's books up to date with the hash.
func (w *Writer) storeHash() {
	w.db.book(w.code, w.hash)
	w.db.keys.put(w.db.space.generation, w.code, w.name, w.hash.endMs(), 0, w.hash)
}

func (db *DB) book(code uint64, h *hash) {
	size, firstMs := hashOverheadBytes+h.fields.bytes, h.fields.deadlines.first().atMs
	db.hashBytes += size - h.bookedBytes
	db.fieldDeadlines.move(code, h.bookedDeadlineMs, firstMs)
	h.bookedBytes, h.bookedDeadlineMs = size, firstMs
}

// unbook takes a hash, which may be nil, off the database's books.
func (db *DB) unbook(code uint64, h *hash) {
	if h != nil {
		db.hashBytes -= h.bookedBytes
		db.fieldDeadlines.move(code, h.bookedDeadlineMs, Never)
	}
}
