package keyspace

import (
	"tally/fsm/internal/journal"
)

// Journals describes the journals. It is not to be changed.
func (k *Keyspace) Journals() *journal.Set { return &k.journals }

// CreateJournal starts a journal, or changes how long one keeps its records. Its errors are replies.
func (db *DB) CreateJournal(name, prefix []byte, keepSeconds int64) error {
	k := db.space
	err := k.journals.Create(k.ledger, journal.Definition{DB: db.number, Name: name, Prefix: prefix, KeepSeconds: keepSeconds}, k.nowMs, k.coder())
	if err == nil {
		k.changes++
	}
	return err
}

// coder gives a function for codes that any goroutine may call.
func (k *Keyspace) coder() func(name []byte) uint64 {
	seed := k.seed
	return seed.code
}

// DropJournal deletes a journal with its records, and reports whether it existed.
func (db *DB) DropJournal(name []byte) bool {
	k := db.space
	j := k.journals.Named(db.number, name)
	if j != nil {
		k.journals.Drop(k.ledger, j)
		k.changes++
	}
	return j != nil
}

// Journaled reports whether a journal covers a key.
func (db *DB) Journaled(name []byte) bool { return db.journalOf(name) != nil }

func (db *DB) journalOf(name []byte) *journal.Journal {
	if db.space.journals.Len() == 0 {
		return nil
	}
	return db.space.journals.Covering(db.number, name)
}

// deadSubject is for a key, a field or a seal that time has ended. ok is false if it has no journal.
func (db *DB) deadSubject(r *record) (s subject, ok bool) {
	s = subject{db: db, journal: db.journalOf(r.name), code: r.code, name: r.name, kind: r.kind(), final: true, uncaused: true}
	return s, s.journal != nil
}

// noteDeadKey comes before a dead key is dropped.
func (db *DB) noteDeadKey(r *record) {
	if s, ok := db.deadSubject(r); ok {
		if log := &db.space.log; log.recording {
			log.checkRoom()
		}
		s.depart(r.value(&db.space.seed, 0, false), journal.OpExpired)
	}
}

func (db *DB) noteDeadField(key, field *record) {
	if s, ok := db.deadSubject(key); ok {
		s.remove(journal.OpExpired, journal.Present(field.name), field.recordedText(), field.deadlineMs)
	}
}

func (db *DB) noteDeadSeal(r *record) {
	if s, ok := db.deadSubject(r); ok {
		s.endSeal(r.deadlineMs)
	}
}

// notePrefix tells each journal that a prefix overlaps of its sealing or unsealing.
func (db *DB) notePrefix(op journal.Op, text []byte) {
	k := db.space
	r := journal.Record{Op: op, Prefix: text, Cause: k.scribe.cause}
	encoded := r.Append(nil)
	for _, j := range k.journals.In(db.number) {
		if j.Overlaps(text) {
			k.journals.Append(k.ledger, j, k.nowMs, encoded)
		}
	}
}

// Journals is the frozen keyspace's. It is not to be changed.
func (f *Frozen) Journals() *journal.Set { return &f.journals }

// InterruptJournals marks, in this copy of the value, that records may have been lost from here on.
func (f *Frozen) InterruptJournals() {
	f.journals = f.journals.Copy()
	f.journals.Interrupt()
}
