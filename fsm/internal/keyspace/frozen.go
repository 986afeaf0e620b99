package keyspace

import (
	"cmp"
	"encoding/binary"
	"slices"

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
)

// HoldsData reports whether a record of this kind depends on the seed.
func HoldsData(kind byte) bool { return kind != recordClock && kind != recordDatabase }

// Frozen is a keyspace at one moment. It never changes, and any goroutine may read it.
type Frozen struct {
	seed  Seed
	nowMs int64
	// Only the tables of these stores may be read: their indexes of deadlines live on in the keyspace.
	databases [Databases]struct{ keys, seals, onceIDs store }
	watches   []watch
}

// Freeze takes a time that does not depend on the size of the data.
func (k *Keyspace) Freeze() Frozen {
	k.generation++
	f := Frozen{seed: k.seed, nowMs: k.nowMs, watches: make([]watch, 0, len(k.watches.byID))}
	for i := range k.databases {
		db, frozen := &k.databases[i], &f.databases[i]
		frozen.keys, frozen.seals, frozen.onceIDs = db.keys, db.seals, db.onceIDs
	}
	for _, w := range k.watches.byID {
		f.watches = append(f.watches, *w)
	}
	return f
}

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
	for number := range f.databases {
		db := &f.databases[number]
		e.emit(wire.AppendCount(e.begin(recordDatabase), number))
		e.store(recordString, &db.keys)
		e.store(recordSeal, &db.seals)
		e.store(recordOnceID, &db.onceIDs)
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

// store writes all but hashes as records of that kind. It doesn't unpack them: the copying would show.
func (e *encoder) store(kind byte, s *store) {
	s.table.Ascend(0, func(r table.Record[hash]) bool {
		if r.Ref != nil {
			return e.hash(unpack(r))
		}
		out := wire.AppendUint(wire.AppendBytes(e.begin(kind), r.Key), binary.LittleEndian.Uint64(r.Value))
		return e.emit(wire.AppendBytes(out, r.Value[deadlineBytes:]))
	})
}

func (e *encoder) hash(r record) bool {
	out := wire.AppendUint(wire.AppendBytes(e.begin(recordHash), r.name), uint64(r.hash.deadlineMs))
	e.emit(wire.AppendCount(wire.AppendUint(out, r.hash.nextOrder), r.hash.fields.table.Len()))
	r.hash.fields.ascend(0, func(field record) bool {
		out := wire.AppendUint(wire.AppendBytes(e.begin(recordField), field.name), uint64(field.deadlineMs))
		return e.emit(wire.AppendBytes(wire.AppendUint(out, field.order()), field.field().Text))
	})
	return e.err == nil
}

func (e *encoder) watch(w watch) {
	out := wire.AppendUint(wire.AppendUint(e.begin(recordWatch), w.id.Origin), w.id.Number)
	out = wire.AppendBool(wire.AppendCount(out, w.commands), w.broken)
	out = wire.AppendUint(wire.AppendUint(out, uint64(w.endMs)), uint64(w.databases))
	out = wire.AppendCount(out, len(w.keys))
	for _, key := range w.keys {
		out = wire.AppendUint(out, key)
	}
	e.emit(out)
}

// Item is a live string, a live field of a hash, or a sealed key that is missing.
type Item struct {
	DB               int
	Key, Field, Text []byte
	Kind             Kind
	DeadlineMs       int64 // the earlier of the key's and the field's
	Sealed           bool
}

// Each visits all items, database by database, until visit returns an error.
func (f *Frozen) Each(visit func(Item) error) (err error) {
	visitLive := func(item Item) bool {
		if err == nil && !Passed(item.DeadlineMs, f.nowMs) {
			err = visit(item)
		}
		return err == nil
	}
	for number := range f.databases {
		db := &f.databases[number]
		db.keys.ascend(0, func(key record) bool {
			_, sealed := db.seals.live(key.code, key.name, f.nowMs)
			if key.hash == nil {
				return visitLive(Item{number, key.name, nil, key.body, String, key.deadlineMs, sealed})
			}
			key.hash.fields.ascend(0, func(r record) bool {
				deadlineMs := earlier(key.hash.deadlineMs, r.deadlineMs)
				return visitLive(Item{number, key.name, r.name, r.field().Text, Hash, deadlineMs, sealed})
			})
			return err == nil
		})
		db.seals.ascend(0, func(seal record) bool {
			_, exists := db.keys.live(seal.code, seal.name, f.nowMs)
			return exists || visitLive(Item{number, seal.name, nil, nil, Missing, seal.deadlineMs, true})
		})
	}
	return err
}
