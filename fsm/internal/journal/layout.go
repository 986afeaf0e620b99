package journal

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"tally/internal/ledger"
	"tally/internal/wire"
)

// The first byte of this package's keys in the ledger. The journal's number follows.
const (
	recordTag = 'j' // then the ID; the value is the number of records before this one, and the record
	indexTag  = 'h' // then the code of the record's key, and the ID; the value is empty
)

func (j *Journal) appendTag(out []byte, tag byte) []byte {
	return binary.BigEndian.AppendUint16(append(out, tag), j.number)
}

func (j *Journal) recordKey(out []byte, id ID) []byte {
	return id.appendOrdered(j.appendTag(out, recordTag))
}

func (j *Journal) indexKey(out []byte, code uint64, id ID) []byte {
	return id.appendOrdered(binary.BigEndian.AppendUint64(j.appendTag(out, indexTag), code))
}

// parseStored reads a record's value in the ledger.
func parseStored(id ID, value []byte, r *Record) (ordinal uint64, err error) {
	in := wire.NewReader(value)
	ordinal = in.Uint()
	if err := r.Parse(in.Rest()); err != nil {
		return 0, fmt.Errorf("journal record %s: %w", id, err)
	}
	return ordinal, nil
}

// Span is the IDs from From to To, both included.
type Span struct {
	From, To ID
	Reverse  bool // the greatest first
}

// A Visitor is given a record that is valid until it returns.
type Visitor func(id ID, r *Record) (more bool)

// walk visits the keys of a span's kept records, or their entries in the index.
func (j *Journal) walk(from ledger.Reader, s Span, keyOf func(ID) []byte, visit func(key, value []byte) bool) error {
	first, end := later(s.From, j.Trimmed.Next()), s.To.Next()
	switch {
	case !first.Before(end):
		return nil
	case s.Reverse:
		return from.Descend(keyOf(first), keyOf(end), visit)
	}
	return from.Ascend(keyOf(first), keyOf(end), visit)
}

// Range visits the records of a span. An error means that the ledger is damaged.
func (j *Journal) Range(from ledger.Reader, s Span, visit Visitor) error {
	var r Record
	var damage error
	err := j.walk(from, s, func(id ID) []byte { return j.recordKey(nil, id) }, func(key, value []byte) bool {
		_, damage = parseStored(idOf(key), value, &r)
		return damage == nil && visit(idOf(key), &r)
	})
	if err != nil {
		return err
	}
	return damage
}

// History is Range for the records of one key.
func (j *Journal) History(from ledger.Reader, name []byte, s Span, visit Visitor) error {
	var r Record
	var damage error
	err := j.walk(from, s, func(id ID) []byte { return j.indexKey(nil, j.code(name), id) }, func(key, _ []byte) bool {
		damage = j.get(from, idOf(key), &r)
		return damage == nil && (!bytes.Equal(r.Key, name) || visit(idOf(key), &r))
	})
	if err != nil {
		return err
	}
	return damage
}

func (j *Journal) get(from ledger.Reader, id ID, r *Record) error {
	value, found, err := from.Get(j.recordKey(nil, id))
	if err != nil {
		return err
	}
	if !found {
		return fmt.Errorf("journal record %s is in the index but missing", id)
	}
	_, err = parseStored(id, value, r)
	return err
}
