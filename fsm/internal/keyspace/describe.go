package keyspace

import (
	"bytes"
	"strconv"

	"tally/fsm/internal/journal"
)

// describe gives the journal the records of an edit that is about to be made, or refuses the edit. The records
// tell all that the edit replaces, deadlines too, so that they can be replayed in either direction.
func (w *Writer) describe(e *edit) {
	if w.Kind != Missing && w.collection == nil { // a write through another Writer may have moved the text
		stored, _ := w.db.keys.get(w.code, w.name)
		w.Text = stored.body
	}
	w.checkJournalLimits(e)
	s, scribe := w.subject(), &w.db.space.scribe
	if e.op == opOverwrite {
		scribe.overwrite(&s, &w.Value)
		return
	}
	scribe.endOverwriting()
	switch e.op {
	case opSet:
		if e.kind == String {
			s.setText(&w.Value, e.text, e.deadlineMs)
		} else {
			s.arrive(Value{Kind: e.kind, Text: append([]byte(nil), e.text...), DeadlineMs: e.deadlineMs})
		}
	case opAdopt:
		s.arrive(w.Value)
	case opDelete:
		s.depart(w.Value, journal.OpDel)
	case opDeadline:
		s.moveDeadline(nil, w.DeadlineMs, e.deadlineMs)
	case opSeal, opUnseal:
		s.changeSeal(e)
	case opMember:
		s.changeMember(&w.Value, &e.member)
	case opSetField, opFieldDeadline, opDeleteField:
		s.changeField(&w.Value, e)
	case opReform, opOverwrite:
	}
}

// set notes a value, and then its deadline if that changes. field is nil for a string.
func (s *subject) set(field, old, text []byte, oldDeadlineMs, deadlineMs int64) {
	s.note(journal.Record{Op: journal.OpSet, Field: field, Old: old, New: text, DeadlineMs: deadlineMs})
	s.moveDeadline(field, oldDeadlineMs, deadlineMs)
}

// remove notes the end of a string, a field or a member. A deadline that was reached is not dropped.
func (s *subject) remove(op journal.Op, field, old []byte, deadlineMs int64) {
	if op == journal.OpDel {
		s.moveDeadline(field, deadlineMs, Never)
		deadlineMs = Never
	}
	s.note(journal.Record{Op: op, Field: field, Old: old, DeadlineMs: deadlineMs})
}

func (s *subject) moveDeadline(field []byte, fromMs, toMs int64) {
	if fromMs != toMs {
		s.note(journal.Record{Op: journal.OpDeadline, Field: field, Old: deadlineText(fromMs), New: deadlineText(toMs), DeadlineMs: toMs})
	}
}

func deadlineText(deadlineMs int64) []byte {
	if deadlineMs == Never {
		return nil
	}
	return strconv.AppendInt(nil, deadlineMs, 10)
}

func (s *subject) setText(v *Value, text []byte, deadlineMs int64) {
	var old []byte
	oldDeadlineMs := Never
	if v.Kind == String && len(v.Text) <= maxJournaledBytes {
		old, oldDeadlineMs = journal.Present(v.Text), v.DeadlineMs
	} else if v.Kind != Missing {
		s.depart(*v, journal.OpDel)
	}
	s.kind = String
	s.set(nil, old, journal.Present(text), oldDeadlineMs, deadlineMs)
}

// overwritten is a string as it was before a command's first write to a part of it.
// All such writes of one command give one record, with whole values.
type overwritten struct {
	key subject // its db is nil if there is none
	old []byte  // nil if it was missing
}

func (s *scribe) overwrite(key *subject, v *Value) {
	if o := &s.overwritten.key; o.db == key.db && bytes.Equal(o.name, key.name) {
		return
	}
	s.endOverwriting()
	if s.overwritten.key = *key; v.Kind != Missing {
		s.overwritten.old = append([]byte{}, v.Text...)
	}
}

func (s *scribe) endOverwriting() {
	if s.overwritten.key.db == nil {
		return
	}
	key, old := s.overwritten.key, s.overwritten.old
	s.overwritten, key.kind = overwritten{}, String
	r, _ := key.db.keys.get(key.code, key.name)
	key.set(nil, old, journal.Present(r.body), r.deadlineMs, r.deadlineMs)
}

// eachPart visits the fields of a hash, dead ones too, or the members of another collection.
// deadlineMs is the field's own. A member without a value has nil for text.
func eachPart(v Value, visit func(field, text []byte, deadlineMs int64)) {
	if v.Kind == Hash {
		v.collection.fields.ascend(0, func(r record) bool {
			visit(journal.Present(r.name), r.body[orderBytes:], r.deadlineMs)
			return true
		})
		return
	}
	valueTypes[v.Kind].rows(v, Item{}, func(row Item) bool {
		visit(journal.Present(row.Field), memberText(row.Text), Never)
		return true
	})
}

func memberText(text []byte) []byte {
	if len(text) == 0 {
		return nil
	}
	return text
}

// arrive notes a whole collection, which a missing key is given.
func (s subject) arrive(v Value) {
	s.kind = v.Kind
	eachPart(v, func(field, text []byte, deadlineMs int64) { s.set(field, nil, text, Never, deadlineMs) })
	s.moveDeadline(nil, Never, v.DeadlineMs)
}

// depart notes the removal of a whole key.
func (s subject) depart(v Value, op journal.Op) {
	switch {
	case v.Kind != String && v.parts() == 0:
	case s.db.space.journalLimitBrokenBy(s.name, v, maxRemovedBytes) != nil:
		s.note(journal.Record{Op: op})
	case v.Kind == String:
		s.remove(op, nil, journal.Present(v.Text), v.DeadlineMs)
	default:
		if op == journal.OpExpired || v.liveParts() > 0 { // or else the last of them took the deadline along
			s.moveDeadline(nil, v.DeadlineMs, Never)
		}
		eachPart(v, func(field, text []byte, deadlineMs int64) {
			if Passed(deadlineMs, v.clockMs) {
				s.remove(journal.OpExpired, field, text, deadlineMs)
			} else {
				s.remove(op, field, text, deadlineMs)
			}
		})
	}
}

// parts counts the members, or the fields with the dead ones.
func (v *Value) parts() int {
	if v.Kind == Hash {
		return v.collection.fields.table.Len()
	}
	return v.Len()
}

func (v *Value) liveParts() int { return v.CountFields().Live + v.Len() }

// removeLive notes the removal of a field or a member. The last one ends the key, and so drops its deadline.
func (s *subject) removeLive(v *Value, field, old []byte, deadlineMs int64) {
	if v.DeadlineMs != Never && v.liveParts() == 1 {
		s.moveDeadline(nil, v.DeadlineMs, Never)
	}
	s.remove(journal.OpDel, field, old, deadlineMs)
}

func (s *subject) changeMember(v *Value, m *memberEdit) {
	var old []byte
	if m.before.present {
		old = memberText(m.before.appendText(nil, v.Kind))
	}
	if name := journal.Present(m.name); m.after.present {
		s.set(name, old, memberText(m.after.appendText(nil, v.Kind)), Never, Never)
	} else {
		s.removeLive(v, name, old, Never)
	}
}

func (s *subject) changeField(v *Value, e *edit) {
	name := journal.Present(e.field)
	old, found := v.collection.fields.get(v.seed.code(name), name)
	oldText := old.recordedText()
	switch {
	case !found:
	case Passed(old.deadlineMs, v.clockMs):
		s.remove(journal.OpExpired, name, oldText, old.deadlineMs)
		oldText, old.deadlineMs = nil, Never
	case e.op == opFieldDeadline:
		s.moveDeadline(name, old.deadlineMs, e.deadlineMs)
	case e.op == opDeleteField:
		s.removeLive(v, name, oldText, old.deadlineMs)
	case oldText == nil:
		s.remove(journal.OpDel, name, nil, old.deadlineMs)
		old.deadlineMs = Never
	}
	if e.op == opSetField {
		s.set(name, oldText, journal.Present(e.text), old.deadlineMs, e.deadlineMs)
	}
}

// recordedText is a field's value, or nil if it is missing or too large for a record.
func (r *record) recordedText() []byte {
	if len(r.body) < orderBytes || len(r.body)-orderBytes > maxJournaledBytes {
		return nil
	}
	return r.body[orderBytes:]
}

func (s *subject) changeSeal(e *edit) {
	old, found := s.db.seals.get(s.code, s.name)
	if e.op == opUnseal {
		s.kind = s.db.Get(s.name).Kind
		s.note(journal.Record{Op: journal.OpUnseal, DeadlineMs: old.deadlineMs})
		return
	}
	if found {
		s.endSeal(old.deadlineMs)
	}
	s.note(journal.Record{Op: journal.OpSeal, DeadlineMs: e.deadlineMs})
}

// endSeal notes that a seal has run out.
func (s subject) endSeal(deadlineMs int64) {
	s.kind, s.uncaused = Missing, true
	s.note(journal.Record{Op: journal.OpUnseal, DeadlineMs: deadlineMs})
}
