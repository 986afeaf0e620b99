package keyspace

import (
	"cmp"
	"encoding/binary"
	"slices"

	"tally/fsm/internal/journal"
	"tally/fsm/internal/receipts"
	"tally/fsm/internal/table"
	"tally/internal/wire"
)

// The first byte of each snapshot record that this package writes. Lower ones are the caller's.
const (
	recordClock byte = iota + 16
	recordWatch
	recordDatabase
	recordString
	recordHash
	recordField
	recordSeal
	recordOnceID

	_ // receipts.RecordID
	recordPrefix
	recordSweep
)

const recordWatchedNames = journal.KindRecord + 1

const (
	recordPacked byte = iota + 40
	recordLarge
	recordMember
)

// LevelOf gives the feature level that brought a kind of record.
func LevelOf(kind byte) int {
	if kind > recordOnceID {
		return 2
	}
	return 1
}

// HoldsData reports whether a record of this kind depends on the seed.
func HoldsData(kind byte) bool { return kind != recordClock && kind != recordDatabase }

// Frozen is a keyspace at one moment. It never changes, and any goroutine may read it.
type Frozen struct {
	seed      Seed
	nowMs     int64
	databases [Databases]frozenDB
	watches   []watch
	journals  journal.Set
}

type frozenDB struct {
	// Only the tables of these stores may be read: their indexes of deadlines live on in the keyspace.
	keys, seals, onceIDs store
	receipts             receipts.Set
	prefixes             prefixes
	swept                sweep
}

// Freeze takes a time that does not depend on the size of the data.
func (k *Keyspace) Freeze() Frozen {
	k.generation++
	f := Frozen{seed: k.seed, nowMs: k.nowMs, watches: make([]watch, 0, len(k.watches.byID)), journals: k.journals.Copy()}
	for i := range k.databases {
		db := &k.databases[i]
		f.databases[i] = frozenDB{db.keys, db.seals, db.onceIDs, db.receipts, prefixes{all: slices.Clone(db.prefixes.all)}, db.swept}
	}
	for _, w := range k.watches.byID {
		f.watches = append(f.watches, *w)
	}
	return f
}

// NowMs is the clock at that moment.
func (f *Frozen) NowMs() int64 { return f.nowMs }

// DropWatches leaves the watches out of this copy of the value.
func (f *Frozen) DropWatches() { f.watches = nil }

// Write hands the keyspace to add as records. Equal keyspaces give equal records.
func (f *Frozen) Write(add func(record []byte) error) error {
	e := encoder{add: add}
	e.emit(wire.AppendInt(append(e.begin(recordClock), f.seed[:]...), f.nowMs))
	byID := func(a, b watch) int {
		return cmp.Or(cmp.Compare(a.id.Origin, b.id.Origin), cmp.Compare(a.id.Number, b.id.Number))
	}
	for _, w := range slices.SortedFunc(slices.Values(f.watches), byID) {
		e.watch(w)
	}
	f.journals.Describe(e.emit)
	for number := range f.databases {
		db := &f.databases[number]
		e.emit(wire.AppendCount(e.begin(recordDatabase), number))
		db.keys.ascend(0, func(key record) bool { return valueTypes[key.kind()].write(&e, key) })
		e.store(recordSeal, &db.seals)
		e.store(recordOnceID, &db.onceIDs)
		e.prefixes(db.prefixes.all, db.swept)
	}
	return e.err
}

// encoder's methods report whether to go on. After an error they write nothing.
type encoder struct {
	add    func(record []byte) error
	buffer []byte
	err    error
}

func (e *encoder) begin(kind byte) []byte { return append(e.buffer[:0], kind) }

func (e *encoder) emit(record []byte) bool {
	if e.buffer = record; e.err == nil {
		e.err = e.add(record)
	}
	return e.err == nil
}

// store writes records that hold no collection. It doesn't unpack them: the copying would show.
func (e *encoder) store(kind byte, s *store) {
	s.table.Ascend(0, func(r table.Record[collection]) bool {
		return e.plain(kind, r.Key, int64(binary.LittleEndian.Uint64(r.Value)), r.Value[deadlineBytes:])
	})
}

func (e *encoder) plain(kind byte, name []byte, deadlineMs int64, body []byte) bool {
	return e.emit(wire.AppendBytes(wire.AppendUint(wire.AppendBytes(e.begin(kind), name), uint64(deadlineMs)), body))
}

func (e *encoder) prefixes(all []prefix, swept sweep) {
	for _, p := range all {
		e.emit(wire.AppendBool(wire.AppendInt(wire.AppendBytes(e.begin(recordPrefix), p.text), p.clockMs), p.lifted))
	}
	if swept != (sweep{}) {
		out := e.begin(recordSweep)
		for _, place := range [...]deadline{swept.keys, swept.seals, swept.fields} {
			out = wire.AppendUint(wire.AppendUint(out, uint64(place.atMs)), place.code)
		}
		e.emit(out)
	}
}

func (e *encoder) watch(w watch) {
	out := wire.AppendUint(wire.AppendUint(e.begin(recordWatch), w.id.Origin), w.id.Number)
	out = wire.AppendBool(wire.AppendCount(out, w.commands), w.broken)
	out = wire.AppendUint(wire.AppendUint(out, uint64(w.endMs)), uint64(w.databases))
	out = wire.AppendCount(out, len(w.keys))
	for _, key := range w.keys {
		out = wire.AppendUint(out, key)
	}
	if e.emit(out); len(w.heads) > 0 {
		e.emit(wire.AppendList(e.begin(recordWatchedNames), w.heads))
	}
}

// Item is a live string, a live field of a hash, a member, or a sealed key that is missing.
type Item struct {
	DB               int
	Key, Field, Text []byte
	Kind             Kind
	DeadlineMs       int64 // the earlier of the key's and the field's
	Sealed           bool

	KeyDeadlineMs, FieldDeadlineMs int64
	OwnSeal                        bool
}

// SealedPrefixes lists those of a database, in the order of their bytes.
func (f *Frozen) SealedPrefixes(db int) (texts []string) {
	for _, p := range f.databases[db].prefixes.all {
		if !p.lifted {
			texts = append(texts, string(p.text))
		}
	}
	return texts
}

// Each visits all items, database by database, until visit returns an error.
func (f *Frozen) Each(visit func(Item) error) (err error) {
	more := func(item Item) bool {
		if err == nil {
			err = visit(item)
		}
		return err == nil
	}
	for number := range f.databases {
		db := &f.databases[number]
		db.keys.ascend(0, func(key record) bool {
			clockMs, suspended := db.prefixes.clock(key.name, f.nowMs)
			v := key.value(&f.seed, clockMs, suspended)
			_, sealed := db.seals.live(key.code, key.name, clockMs)
			row := Item{DB: number, Key: key.name, Kind: v.Kind, DeadlineMs: v.DeadlineMs, Sealed: sealed || suspended, KeyDeadlineMs: v.DeadlineMs, OwnSeal: sealed}
			return v.Kind == Missing || valueTypes[v.Kind].rows(v, row, more)
		})
		db.seals.ascend(0, func(seal record) bool {
			clockMs, suspended := db.prefixes.clock(seal.name, f.nowMs)
			v := seal.value(&f.seed, clockMs, suspended)
			_, exists := db.keys.live(seal.code, seal.name, clockMs)
			row := Item{DB: number, Key: seal.name, DeadlineMs: v.DeadlineMs, Sealed: true, KeyDeadlineMs: v.DeadlineMs, OwnSeal: true}
			return exists || v.Kind == Missing || more(row)
		})
	}
	return err
}
