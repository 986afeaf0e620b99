package keyspace

import (
	"bytes"
	"fmt"
	"math"

	"tally/fsm/internal/journal"
	"tally/fsm/internal/receipts"
	"tally/fsm/internal/table"
	"tally/internal/wire"
)

// Loader builds a keyspace from the records that Frozen.Write gave, in their order.
type Loader struct {
	space     *Keyspace // nil before the first record
	db        *DB
	key       Writer // the collection whose fields or members are being read
	watch     *watch // the last that was read
	partKind  byte
	partsLeft int
	in        wire.Reader // of the record in hand; one on the stack would escape through an interface

	// A collection's fields come between two keys, so they have a filler of their own.
	records, fields table.Filler[collection]
}

// Load takes the next record, which it does not keep. After an error the Loader is of no more use.
func (l *Loader) Load(record []byte) error {
	in := &l.in
	*in = *wire.NewReader(record)
	kind := in.Byte()
	switch {
	case (kind == recordClock) != (l.space == nil), l.partsLeft > 0 && kind != l.partKind,
		l.partsLeft == 0 && (kind == recordField || kind == recordMember):
		in.Fail()
	case kind == recordClock:
		l.space = New()
		copy(l.space.seed[:], in.Fixed(len(l.space.seed)))
		l.space.Advance(in.Int())
		l.db = l.space.DB(0)
	case kind == recordWatch:
		l.loadWatch(in)
	case kind == recordWatchedNames:
		l.loadWatchedNames(in)
	case kind == journal.KindJournal:
		l.space.journals.LoadJournal(in, Databases, l.space.coder())
	case kind == journal.KindLastDropped:
		l.space.journals.LoadLastDropped(in)
	case kind == recordDatabase:
		l.db = l.space.DB(in.Below(Databases))
	case kind == recordString:
		l.loadRecord(in, &l.db.keys)
	case kind == recordPacked:
		l.loadPacked(in)
	case kind == recordLarge:
		l.loadLarge(in)
	case kind == recordMember:
		l.loadMember(in)
	case kind == recordHash:
		l.loadHash(in)
	case kind == recordField:
		l.loadField(in)
	case kind == recordSeal:
		l.loadRecord(in, &l.db.seals)
	case kind == recordOnceID:
		l.loadOnceID(in)
	case kind == recordPrefix:
		l.loadPrefix(in)
	case kind == recordSweep:
		l.loadSweep(in)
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
	if l.space == nil || l.partsLeft > 0 {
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
func (l *Loader) add(in *wire.Reader, f *table.Filler[collection], s *store, name []byte, deadlineMs int64, bodyBytes int, h *collection) []byte {
	return l.addValue(in, f, s, name, deadlineMs, bodyBytes, h)[deadlineBytes:]
}

// addValue is add, but gives the deadline's bytes too.
func (l *Loader) addValue(in *wire.Reader, f *table.Filler[collection], s *store, name []byte, deadlineMs int64, bodyBytes int, h *collection) []byte {
	code := l.space.code(name)
	value, oldBytes := f.Put(&s.table, l.space.generation, code, name, deadlineBytes+bodyBytes, h)
	if oldBytes >= 0 {
		in.Fail()
	}
	s.book(code, name, deadlineMs, value, oldBytes)
	return value
}

// beginParts starts a collection, whose fields or members follow as count records of one kind.
func (l *Loader) beginParts(in *wire.Reader, name []byte, c *collection, partKind byte, count int) {
	l.key = Writer{db: l.db, code: l.space.code(name), name: bytes.Clone(name)}
	l.key.hold(c)
	if l.partKind, l.partsLeft = partKind, count; count == 0 {
		in.Fail()
	}
}

// endPart stores the collection after its last part.
func (l *Loader) endPart(in *wire.Reader) {
	if l.partsLeft--; l.partsLeft == 0 {
		c := l.key.collection
		l.fields.Flush()
		l.db.book(l.key.code, c)
		l.add(in, &l.records, &l.db.keys, l.key.name, c.endMs(), 0, c)
	}
}

func (l *Loader) loadRecord(in *wire.Reader, s *store) record {
	r := record{name: in.Bytes(), deadlineMs: readDeadline(in), body: in.Bytes()}
	copy(l.add(in, &l.records, s, r.name, r.deadlineMs, len(r.body), nil), r.body)
	return r
}

func (l *Loader) loadOnceID(in *wire.Reader) {
	r := l.loadRecord(in, &l.db.onceIDs)
	if len(r.name) == 0 || len(r.name) > receipts.MaxIDBytes || r.deadlineMs == Never || len(r.body) < receipts.DigestBytes {
		in.Fail()
	}
}

func (l *Loader) loadPrefix(in *wire.Reader) {
	p, added := &l.db.prefixes, prefix{text: bytes.Clone(in.Bytes()), clockMs: in.Int(), lifted: in.Bool()}
	at, _ := search(p.all, added.text)
	if len(added.text) == 0 || at < len(p.all) || added.clockMs > l.space.nowMs || added.lifted && p.longest(added.text) == nil {
		in.Fail()
		return
	}
	p.insert(at, added)
}

func (l *Loader) loadSweep(in *wire.Reader) {
	for _, place := range [...]*deadline{&l.db.swept.keys, &l.db.swept.seals, &l.db.swept.fields} {
		if *place = (deadline{readDeadline(in), in.Uint()}); place.atMs > l.space.nowMs || len(l.db.prefixes.all) == 0 {
			in.Fail()
		}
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
	l.watch = w
}

func (l *Loader) loadWatchedNames(in *wire.Reader) {
	heads := in.List(nil)
	if l.watch == nil || len(l.watch.heads) > 0 || len(heads) > len(l.watch.keys) {
		in.Fail()
		return
	}
	for _, head := range heads {
		l.watch.heads = append(l.watch.heads, bytes.Clone(head))
	}
}
