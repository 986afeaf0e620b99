package streams

import (
	"bytes"
	"errors"
	"fmt"

	"tally/fsm/internal/journal"
	"tally/internal/ledger"
	"tally/internal/reply"
)

// A Source is one database's journals at one moment, as one client may read them.
type Source struct {
	Ledger   ledger.Reader
	Journals *journal.Set
	DB       int
	// MayRead gives the error reply for a client that may not read a key, or all keys with a prefix.
	MayRead func(keys []byte, isPrefix bool) error
}

// A Query is a parsed command.
type Query interface {
	// answer appends the reply. An error that is not a refusal is the ledger's.
	answer(from Source, to *Reply) error
}

// Answer appends a query's reply, which may be an error reply. An error means that the ledger can't be read.
func Answer(q Query, from Source, to *Reply) error {
	to.start = len(to.Out)
	err := q.answer(from, to)
	if err != nil {
		to.Out = to.Out[:to.start]
	}
	if text, refused := errors.AsType[refusal](err); refused {
		to.Out, err = reply.Error(to.Out, string(text)), nil
	}
	return err
}

func (s Source) named(name []byte) (*journal.Journal, error) {
	j := s.Journals.Named(s.DB, name)
	if j == nil {
		// Only who may read every key learns that a name is not that of another's journal.
		if err := s.check(nil, true); err != nil {
			return nil, err
		}
		return nil, refusal(fmt.Sprintf("ERR no such journal '%.128s' in this database; see JOURNAL LIST", name))
	}
	return j, s.check(j.Prefix, true)
}

func (s Source) check(keys []byte, isPrefix bool) error {
	if err := s.MayRead(keys, isPrefix); err != nil {
		return refusal(err.Error())
	}
	return nil
}

type lengthQuery struct{ name []byte }

func (q lengthQuery) answer(from Source, to *Reply) error {
	j, err := from.named(q.name)
	if err == nil {
		to.Out = reply.Int(to.Out, int64(j.Length))
	}
	return err
}

type rangeQuery struct {
	name  []byte
	span  journal.Span
	count int64
}

func (q rangeQuery) answer(from Source, to *Reply) error {
	j, err := from.named(q.name)
	if err == nil {
		err = to.entries(q.count, func(visit journal.Visitor) error { return j.Range(from.Ledger, q.span, visit) })
	}
	return err
}

type historyQuery struct {
	key   []byte
	field []byte // nil for all records
	span  journal.Span
	count int64
}

func (q historyQuery) answer(from Source, to *Reply) error {
	if err := from.check(q.key, false); err != nil {
		return err
	}
	j := from.Journals.Covering(from.DB, q.key)
	if j == nil {
		return refusal("ERR no journal covers this key; see JOURNAL LIST")
	}
	return to.entries(q.count, func(visit journal.Visitor) error {
		return j.History(from.Ledger, q.key, q.span, func(id journal.ID, r *journal.Record) bool {
			wanted := q.field == nil || r.Field != nil && bytes.Equal(r.Field, q.field)
			return !wanted || visit(id, r)
		})
	})
}
