package keyspace

import (
	"bytes"
	"fmt"
	"strconv"

	"tally/fsm/internal/journal"
)

// A pastKey is all that was stored under one name at some time, dead or alive.
type pastKey struct {
	kind           Kind
	parts          map[string]pastPart // by field or member; a string is the one part without a name
	deadlineMs     int64               // the key's own
	sealed         bool
	sealDeadlineMs int64
}

type pastPart struct {
	text       []byte
	deadlineMs int64 // a field's own
}

func (p *past) storedKey(name []byte) *pastKey {
	code, key := p.frozen.seed.code(name), &pastKey{parts: map[string]pastPart{}}
	if seal, found := p.db.seals.get(code, name); found {
		key.sealed, key.sealDeadlineMs = true, seal.deadlineMs
	}
	if stored, found := p.db.keys.get(code, name); found {
		v := stored.value(&p.frozen.seed, 0, false) // by that clock nothing is dead
		key.kind, key.deadlineMs, v.DeadlineMs = v.Kind, v.DeadlineMs, Never
		valueTypes[v.Kind].rows(v, Item{}, func(row Item) bool {
			key.parts[string(row.Field)] = pastPart{bytes.Clone(row.Text), row.DeadlineMs}
			return true
		})
	}
	return key
}

// lacksOld reports whether a record tells of a removal that was too large to record.
func lacksOld(r *journal.Record) bool {
	isMember := r.Field != nil && string(r.Type) == "set"
	return (r.Op == journal.OpDel || r.Op == journal.OpExpired) && r.Old == nil && !isMember
}

// undo takes the key back to before a record, which must be the newest that is not undone.
func (k *pastKey) undo(r *journal.Record) error {
	field := string(r.Field)
	switch r.Op {
	case journal.OpSet:
		if r.Old == nil {
			delete(k.parts, field)
		} else {
			k.parts[field] = pastPart{bytes.Clone(r.Old), k.parts[field].deadlineMs}
		}
	case journal.OpDel, journal.OpExpired:
		k.kind, k.parts[field] = kindNamed(r.Type), pastPart{text: bytes.Clone(r.Old)}
		if r.Op == journal.OpExpired && (r.Field != nil || k.kind == String) {
			k.setDeadline(r.Field, r.DeadlineMs)
		}
	case journal.OpDeadline:
		oldMs, err := strconv.ParseInt(string(r.Old), 10, 64)
		if r.Old != nil && err != nil {
			return unreadable(fmt.Errorf("a journal record has the deadline %q", r.Old))
		}
		k.setDeadline(r.Field, oldMs)
	default:
		k.sealed, k.sealDeadlineMs = r.Op == journal.OpUnseal, r.DeadlineMs
	}
	return nil
}

func (k *pastKey) setDeadline(field []byte, deadlineMs int64) {
	if field == nil {
		k.deadlineMs = deadlineMs
	} else if part, found := k.parts[string(field)]; found {
		k.parts[string(field)] = pastPart{part.text, deadlineMs}
	}
}

func kindNamed(name []byte) Kind {
	for kind := range kindCount {
		if kind.String() == string(name) {
			return kind
		}
	}
	return Missing
}

// each visits what Frozen.Each shows of the key by a clock, given a row with its database and name.
func (k *pastKey) each(row Item, clockMs int64, suspended bool, visit func(Item) error) error {
	shown := (&Value{suspended: suspended}).shown
	sealed, exists := k.sealed && !Passed(k.sealDeadlineMs, clockMs), false
	row.Sealed = sealed || suspended
	for name, part := range k.parts {
		if deadlineMs := earlier(k.deadlineMs, part.deadlineMs); !Passed(deadlineMs, clockMs) {
			exists, row.Kind, row.Text, row.DeadlineMs = true, k.kind, part.text, shown(deadlineMs)
			if k.kind != String {
				row.Field = []byte(name)
			}
			if err := visit(row); err != nil {
				return err
			}
		}
	}
	if exists || !sealed {
		return nil
	}
	row.DeadlineMs = shown(k.sealDeadlineMs)
	return visit(row)
}
