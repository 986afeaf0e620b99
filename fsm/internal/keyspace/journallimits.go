package keyspace

import (
	"bytes"
	"errors"
	"fmt"
)

// What a key under a journal may hold. These decide results, so changing one needs a new feature level.
const (
	maxJournaledBytes = 64 << 10 // in a value, and in the name of a key, a field or a member
	maxJournaledParts = 100_000
	// A key's removal is recorded in one step, which repeats its name for each field. This bounds that step.
	maxJournaledKeyBytes = 128 << 20
	// maxRemovedBytes leaves room for what a key can gain unasked, such as deadlines and a larger form.
	maxRemovedBytes = maxJournaledKeyBytes + 32<<20

	visitedPartBytes = 16 // what a look at a field is taken to cost
)

var (
	errJournaledValue = errors.New("ERR under a journal, a value has at most 64 KiB")
	errJournaledName  = errors.New("ERR under a journal, the name of a key, a field or a member has at most 64 KiB")
	errJournaledParts = fmt.Errorf("ERR under a journal, a key has at most %d fields or members", maxJournaledParts)
	errJournaledKey   = errors.New("ERR under a journal, a key has at most 128 MiB, with its name counted once for each field")
	errJournaledList  = errors.New("ERR under a journal, a key can't be a list")
	errNotJournaled   = errors.New("ERR AMEND can change only keys that a journal covers")
)

// A Refusal is a panic that stops a command before a change that it may not make. Like RecordingFull, it happens
// during a recording, which must then be undone.
type Refusal struct{ Reply error }

// checkJournalLimits lets a key that is older than its journal shrink, go, or get a deadline or a seal, whatever it holds.
func (w *Writer) checkJournalLimits(e *edit) {
	var err error
	switch {
	case w.journal == nil:
		err = errNotJournaled
	case e.op == opSet && e.kind == String:
		err = journalLimitOfText(w.name, len(e.text))
	case e.op == opDelete || e.op == opDeadline || e.op == opSeal || e.op == opUnseal:
	case w.Kind.isList() || e.kind.isList():
		err = errJournaledList
	case e.op == opSet:
		err = w.db.space.journalLimitBrokenBy(w.name, Value{Kind: e.kind, Text: append([]byte(nil), e.text...)}, maxJournaledKeyBytes)
	case e.op == opAdopt:
		err = w.db.space.journalLimitBrokenBy(w.name, w.Value, maxJournaledKeyBytes)
	case e.op == opOverwrite:
		err = journalLimitOfText(w.name, max(len(w.Text), e.offset+len(e.text)))
	case e.op == opMember && e.member.after.present && !e.member.before.present:
		err = w.journalLimitOfPart(e.member.name, len(e.member.name), true)
	case e.op == opSetField:
		err = w.journalLimitOfField(e.field, e.text)
	}
	if err != nil {
		panic(Refusal{err})
	}
}

func (k Kind) isList() bool { return k.String() == "list" }

func journalLimitOfText(name []byte, textBytes int) error {
	switch {
	case textBytes > maxJournaledBytes:
		return errJournaledValue
	case len(name) > maxJournaledBytes:
		return errJournaledName
	}
	return nil
}

func (w *Writer) journalLimitOfField(name, text []byte) error {
	if len(text) > maxJournaledBytes {
		return errJournaledValue
	}
	if old, found := w.collection.fields.get(w.seed.code(name), name); found {
		return w.journalLimitOfPart(name, orderBytes+len(text)-len(old.body), false)
	}
	for w.parts() >= maxJournaledParts && w.dropDeadField() {
	}
	return w.journalLimitOfPart(name, len(name)+len(text), true)
}

func (w *Writer) journalLimitOfPart(name []byte, addedBytes int, isNew bool) error {
	switch {
	case max(len(w.name), len(name)) > maxJournaledBytes:
		return errJournaledName
	case isNew && w.parts() >= maxJournaledParts:
		return errJournaledParts
	case (isNew || addedBytes > 0) && removalBytes(w.name, w.Value)+int64(addedBytes) > maxJournaledKeyBytes:
		return errJournaledKey
	}
	return nil
}

func removalBytes(name []byte, v Value) int64 {
	var storedBytes int64
	switch c := v.collection; {
	case c == nil:
		storedBytes = int64(len(v.Text))
	case c.members == nil:
		storedBytes = c.fields.bytes
	default:
		storedBytes = c.members.storedBytes()
	}
	return storedBytes + int64(v.parts())*int64(len(name))
}

// journalLimitBrokenBy checks a whole value.
func (k *Keyspace) journalLimitBrokenBy(name []byte, v Value, maxBytes int64) error {
	switch {
	case v.Kind == String:
		return journalLimitOfText(name, len(v.Text))
	case v.Kind.isList():
		return errJournaledList
	case len(name) > maxJournaledBytes:
		return errJournaledName
	case v.parts() > maxJournaledParts:
		return errJournaledParts
	case removalBytes(name, v) > maxBytes:
		return errJournaledKey
	}
	var err error
	eachPart(v, func(field, text []byte, _ int64) {
		if err == nil {
			err = journalLimitOfText(field, len(text))
		}
	})
	if err != nil && k.log.recording {
		k.log.bytes += int64(v.parts()) * visitedPartBytes // no records will pay for the walk
	}
	return err
}

// dropDeadField reports whether the hash had one. A change to the key must follow.
func (w *Writer) dropDeadField() bool {
	r, found := w.collection.fields.firstDead(w.clockMs)
	if found {
		w.perform(&edit{op: opDeleteField, field: bytes.Clone(r.name)})
	}
	return found
}

func (w *Writer) dropDeadFields() {
	if w.dropDeadField() {
		for w.dropDeadField() {
		}
		w.storeCollection()
	}
}
