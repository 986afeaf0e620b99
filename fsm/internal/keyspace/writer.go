package keyspace

import (
	"bytes"
	"errors"

	"tally/fsm/internal/journal"
)

// ErrSealed is the reply to a write that would touch a sealed key.
var ErrSealed = errors.New("SEALED the key is sealed and can't be changed")

// Writer is the only way to change a key. Its Value follows its own changes. A write through another
// Writer leaves Value.Text invalid, and a write to the same key leaves all of it invalid.
type Writer struct {
	Value
	db       *DB
	journal  *journal.Journal // nil if none covers the key
	code     uint64
	name     []byte
	nameKept bool // name is the change log's copy
}

// Open looks a key up for writing, and refuses a sealed one. It changes nothing that a command can see.
// An amendment gets a sealed key too, and sees the deadlines that a sealed prefix has suspended.
func (db *DB) Open(name []byte) (w Writer, err error) {
	space := db.space
	code := space.code(name)
	clockMs := space.nowMs
	if db.hasSeals() && db.sealed(code, name) {
		if !space.scribe.amending {
			return w, ErrSealed
		}
		clockMs, _ = db.prefixes.clock(name, clockMs)
	}
	w.db, w.journal, w.code, w.name = db, db.journalOf(name), code, name
	switch r, found := db.keys.get(code, name); {
	case !found:
	case Passed(r.deadlineMs, clockMs):
		db.dropDead(r)
	case r.collection != nil:
		w.hold(r.collection)
		w.clockMs = clockMs
	default:
		w.Kind, w.Text, w.DeadlineMs = r.kind(), r.body, r.deadlineMs
	}
	return w, nil
}

// ExpireAt gives an existing key a deadline. One that is not in the future deletes the key.
func (w *Writer) ExpireAt(deadlineMs int64) {
	if deadlineMs <= w.db.space.nowMs {
		w.Delete()
	} else {
		w.setDeadline(deadlineMs)
	}
}

// Persist removes the key's deadline, and reports whether it had one.
func (w *Writer) Persist() bool {
	if w.DeadlineMs == Never {
		return false
	}
	w.setDeadline(Never)
	return true
}

func (w *Writer) setDeadline(deadlineMs int64) {
	if w.Kind != Missing {
		w.apply(&edit{op: opDeadline, deadlineMs: deadlineMs})
	}
}

// Delete removes the key, and reports whether it existed.
func (w *Writer) Delete() bool {
	if w.Kind == Missing {
		return false
	}
	w.apply(&edit{op: opDelete})
	return true
}

// MoveFrom gives the key the value and deadlines of another key that exists, and deletes that one.
func (w *Writer) MoveFrom(source *Writer) {
	if source.db.space.scribe.amending && source.db.prefixes.longest(source.name) != nil {
		// Its suspended deadlines may have passed, so they stay behind, as they do for a copy.
		w.CopyFrom(source.db, source.name)
		source.Delete()
		return
	}
	if source.collection != nil {
		if w.journal != nil {
			source.dropDeadFields() // or the journal would tell of their end, but not of their coming
		}
		moved := source.own()
		source.Delete()
		w.adopt(moved)
		return
	}
	moved := source.db.Get(source.name)
	text := bytes.Clone(moved.Text)
	source.Delete()
	w.replace(moved.Kind, text, moved.DeadlineMs)
}

// replace gives the key a string or a packed value, whatever it was.
func (w *Writer) replace(kind Kind, text []byte, deadlineMs int64) {
	if kind != String {
		w.Delete()
	}
	w.apply(&edit{op: opSet, kind: kind, text: text, deadlineMs: deadlineMs})
}

// CopyFrom gives the key the value and deadlines of another key that exists.
func (w *Writer) CopyFrom(db *DB, name []byte) {
	source := db.Get(name)
	valueTypes[source.Kind].copyTo(w, &source)
}
