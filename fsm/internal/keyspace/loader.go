package keyspace

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"tally/fsm/internal/table"
	"tally/internal/wire"
)

// Loader builds a keyspace from the records that Frozen.Write gave, in their order.
type Loader struct {
	space      *Keyspace // nil before the first record
	db         *DB
	hash       Writer // the hash whose fields are being read
	fieldsLeft int

	// A hash's fields come between two keys, so they have a filler of their own.
	records, fields table.Filler[hash]
}

// Load takes the next record, which it does not keep. After an error the Loader is of no more use.
func (l *Loader) Load(record []byte) error {
	in := wire.NewReader(record)
	kind := in.Byte()
	switch {
	case (kind == recordClock) != (l.space == nil), (kind == recordField) != (l.fieldsLeft > 0):
		in.Fail()
	case kind == recordClock:
		l.space = New()
		copy(l.space.seed[:], in.Fixed(len(l.space.seed)))
		l.space.Advance(in.Int())
		l.db = l.space.DB(0)
	case kind == recordWatch:
		l.loadWatch(in)
	case kind == recordDatabase:
		l.db = l.space.DB(in.Below(Databases))
	case kind == recordString:
		l.loadRecord(in, &l.db.keys, 0)
	case kind == recordHash:
		l.loadHash(in)
	case kind == recordField:
		l.loadField(in)
	case kind == recordSeal:
		l.loadRecord(in, &l.db.seals, 0)
	case kind == recordOnceID:
		l.loadRecord(in, &l.db.onceIDs, digestBytes)
	default:
		in.Fail()
	}
	if err := in.Finish(); err != nil {
		return fmt.Errorf("record of kind %d: %w", kind, err)
	}
	return nil
}

// Finish gives the keyspace, once all records have been loaded.
func (l *Loader) Finish() (*Keyspace, error) {
	if l.space == nil || l.fieldsLeft > 0 {
		return nil, fmt.Errorf("records are missing: %w", wire.ErrMalformed)
	}
	l.records.Flush()
	return l.space, nil
}

func readDeadline(in *wire.Reader) int64 {
	deadlineMs := in.Uint()
	if deadlineMs > math.MaxInt64 {
		in.Fail()
	}
	return int64(deadlineMs)
}

// add is store.put for a name that must be new.
func (l *Loader) add(in *wire.Reader, f *table.Filler[hash], s *store, name []byte, deadlineMs int64, bodyBytes int, h *hash) []byte {
	code := l.space.code(name)
	value, oldBytes := f.Put(&s.table, l.space.generation, code, name, deadlineBytes+bodyBytes, h)
	if oldBytes >= 0 {
		in.Fail()
	}
	return s.book(code, name, deadlineMs, value, oldBytes)
}

func (l *Loader) loadRecord(in *wire.Reader, s *store, minBodyBytes int) {
	name, deadlineMs, body := in.Bytes(), readDeadline(in), in.Bytes()
	if len(body) < minBodyBytes {
		in.Fail()
	}
	copy(l.add(in, &l.records, s, name, deadlineMs, len(body), nil), body)
}

func (l *Loader) loadHash(in *wire.Reader) {
	name := bytes.Clone(in.Bytes())
	l.hash = Writer{db: l.db, code: l.space.code(name), name: name}
	h := l.hash.ownHash()
	h.deadlineMs, h.nextOrder, l.fieldsLeft = readDeadline(in), in.Uint(), in.Below(math.MaxInt)
	if l.fieldsLeft == 0 {
		in.Fail()
	}
}

func (l *Loader) loadField(in *wire.Reader) {
	name, deadlineMs, order, text := in.Bytes(), readDeadline(in), in.Uint(), in.Bytes()
	h := l.hash.hash
	body := l.add(in, &l.fields, &h.fields, name, deadlineMs, orderBytes+len(text), nil)
	binary.LittleEndian.PutUint64(body, order)
	copy(body[orderBytes:], text)
	if l.fieldsLeft--; l.fieldsLeft == 0 {
		l.fields.Flush()
		l.db.book(l.hash.code, h)
		l.add(in, &l.records, &l.db.keys, l.hash.name, h.endMs(), 0, h)
	}
}

func (l *Loader) loadWatch(in *wire.Reader) {
	all := &l.space.watches
	w := &watch{
		id:       WatchID{Origin: in.Uint(), Number: in.Uint()},
		commands: in.Below(math.MaxInt), broken: in.Bool(),
		endMs: readDeadline(in), databases: uint16(in.Below(1 << Databases)),
	}
	if all.byID[w.id] != nil {
		in.Fail()
	}
	all.start(w)
	for range in.Count() {
		all.add(w, in.Uint())
	}
}
