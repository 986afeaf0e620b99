package keyspace

import (
	"bytes"
	"errors"
)

// ErrSealed is the reply to a write that would touch a sealed key.
var ErrSealed = errors.New("SEALED the key is sealed and can't be changed")

// Writer is the only way to change a key. Its Value follows its own changes. A write through another
// Writer leaves Value.Text invalid, and a write to the same key leaves all of it invalid.
type Writer struct {
	Value
	db   *DB
	code uint64
	name []byte
}

// Open looks a key up for writing, and refuses a sealed one. It changes nothing that a command can see.
func (db *DB) Open(name []byte) (Writer, error) {
	code := db.space.code(name)
	if _, sealed := db.seals.live(code, name, db.space.nowMs); sealed {
		return Writer{}, ErrSealed
	}
	w := Writer{db: db, code: code, name: name}
	if r, found := db.keys.get(code, name); found {
		if w.Value = db.value(r); w.Kind == Missing {
			db.dropDead(r)
		}
	}
	return w, nil
}

// SetText makes the key a string, whatever it was.
func (w *Writer) SetText(text []byte, deadlineMs int64) {
	w.db.unbook(w.code, w.hash)
	w.DeadlineMs = deadlineMs
	copy(w.Resize(len(text)), text)
}

// Resize cuts a string or a missing key, or pads it with zeros, and gives its bytes to change in place.
func (w *Writer) Resize(textBytes int) []byte {
	text := w.db.keys.put(w.db.space.generation, w.code, w.name, w.DeadlineMs, textBytes, nil)
	w.Value = Value{Kind: String, Text: text, DeadlineMs: w.DeadlineMs}
	w.touch()
	return text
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
	w.DeadlineMs = deadlineMs
	switch w.Kind {
	case String:
		w.Resize(len(w.Text))
	case Hash:
		w.ownHash().deadlineMs = deadlineMs
		w.storeHash()
		w.touch()
	}
}

// Delete removes the key, and reports whether it existed.
func (w *Writer) Delete() bool {
	r, found := w.db.keys.get(w.code, w.name)
	if found {
		w.db.drop(r)
		w.touch()
	}
	w.Value = Value{}
	return found
}

// MoveFrom gives the key the value and deadlines of another key that exists, and deletes that one.
func (w *Writer) MoveFrom(source *Writer) {
	moved := source.db.Get(source.name)
	moved.Text = bytes.Clone(moved.Text)
	source.Delete()
	if moved.Kind == String {
		w.SetText(moved.Text, moved.DeadlineMs)
		return
	}
	w.Delete()
	w.Value = moved
	h := w.ownHash()
	h.bookedBytes, h.bookedDeadlineMs = 0, Never
	w.storeHash()
	w.touch()
}

// CopyFrom gives the key the value and deadlines of another key that exists.
func (w *Writer) CopyFrom(db *DB, name []byte) {
	source := db.Get(name)
	if source.Kind == String {
		w.SetText(bytes.Clone(source.Text), source.DeadlineMs)
		return
	}
	w.Delete()
	h := w.ownHash()
	h.deadlineMs, h.nextOrder, w.DeadlineMs = source.DeadlineMs, source.hash.nextOrder, source.DeadlineMs
	source.hash.fields.ascend(0, func(r record) bool {
		if !db.space.passed(r.deadlineMs) {
			copy(h.fields.put(db.space.generation, r.code, r.name, r.deadlineMs, len(r.body), nil), r.body)
		}
		return true
	})
	w.storeHash()
	w.touch()
}

func (w *Writer) touch() { w.db.touch(w.code) }

func (db *DB) touch(code uint64) {
	db.space.changes++
	db.space.watches.breakOnWrite(watchedKey(db.number, code))
}
