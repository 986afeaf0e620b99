package keyspace

import (
	"strconv"

	"tally/fsm/internal/journal"
)

// What a journal record is taken to cost beside its length.
// It decides when a command is too much work, so changing it needs a new feature level.
const journalRecordOverheadBytes = 384

// A scribe holds the journal records of a recording back until it is committed, so that an undone change leaves none.
type scribe struct {
	cause    journal.Cause
	by       []byte // for the next record that sets a value; empty for none
	amending bool

	held        []heldRecord
	encoded     []byte // the held records, end to end
	overwritten overwritten

	writtenBytes int64 // what the records that were written at once are taken to cost; Collect clears it
}

type heldRecord struct {
	journal *journal.Journal
	code    uint64
	end     int // in encoded
}

// A subject is a key under a journal.
type subject struct {
	db      *DB
	journal *journal.Journal
	code    uint64
	name    []byte
	kind    Kind
	// final is for what no Undo takes back, and so is written at once.
	final bool
	// uncaused is for what time has done, and not the command that came across it.
	uncaused bool
}

func (w *Writer) subject() subject {
	return subject{db: w.db, journal: w.journal, code: w.code, name: w.name, kind: w.Kind}
}

// note adds what the subject knows to a record, and writes it or holds it back.
func (s *subject) note(r journal.Record) {
	k := s.db.space
	scribe := &k.scribe
	if r.Key = journal.Present(s.name); s.kind != Missing {
		r.Type = []byte(s.kind.String())
	}
	if !s.uncaused && r.Op != journal.OpExpired {
		r.Cause = scribe.cause
	}
	if r.Op == journal.OpSet && len(scribe.by) > 0 {
		r.By, scribe.by = scribe.by, scribe.by[:0]
	}
	start := len(scribe.encoded)
	scribe.encoded = r.Append(scribe.encoded)
	cost := int64(journalRecordOverheadBytes + len(scribe.encoded) - start)
	if k.log.recording {
		k.log.bytes += cost
	}
	if s.final || !k.log.recording {
		k.writeRecord(s.journal, s.code, scribe.encoded[start:])
		scribe.encoded, scribe.writtenBytes = scribe.encoded[:start], scribe.writtenBytes+cost
		return
	}
	scribe.held = append(scribe.held, heldRecord{s.journal, s.code, len(scribe.encoded)})
	k.log.checkRoom()
}

func (k *Keyspace) writeRecord(j *journal.Journal, code uint64, encoded []byte) {
	k.journals.Append(k.ledger, j, k.nowMs, encoded)
	k.journals.Index(k.ledger, j, code)
}

// writeHeld writes the records that were held back.
func (k *Keyspace) writeHeld() {
	start := 0
	for _, r := range k.scribe.held {
		k.writeRecord(r.journal, r.code, k.scribe.encoded[start:r.end])
		start = r.end
	}
	k.scribe.keepFirst(0)
}

// keepFirst forgets all but the oldest of the held records.
func (s *scribe) keepFirst(count int) {
	s.held, s.overwritten = s.held[:count], overwritten{}
	if count > 0 {
		s.encoded = s.encoded[:s.held[count-1].end]
		return
	}
	if s.encoded = s.encoded[:0]; cap(s.encoded) > 2*maxKeptTextBytes || cap(s.held) > maxKeptChanges {
		s.held, s.encoded = nil, nil
	}
}

// BeginCommand names the cause of the changes that follow, until EndCommand. It must stay as it is until then.
func (k *Keyspace) BeginCommand(cause journal.Cause) {
	k.scribe.cause, k.scribe.by, k.scribe.overwritten = cause, k.scribe.by[:0], overwritten{}
}

// EndCommand completes the records of a command.
func (k *Keyspace) EndCommand() {
	k.scribe.endOverwriting()
	k.scribe.cause = journal.Cause{}
}

// SetAmending lets writes through seals, and refuses those that no journal would record. It is for a recording.
func (k *Keyspace) SetAmending(amending bool) { k.scribe.amending = amending }

// Journaled reports whether a journal records the key's changes.
func (w *Writer) Journaled() bool { return w.journal != nil }

// Adding says, for the key's journal if it has one, that the next value is the last one plus this amount.
func (w *Writer) Adding(amount []byte) {
	if scribe := &w.db.space.scribe; w.journal != nil {
		scribe.by = append(scribe.by[:0], amount...)
	}
}

// AddingInt is Adding for an integer.
func (w *Writer) AddingInt(amount int64) {
	if scribe := &w.db.space.scribe; w.journal != nil {
		scribe.by = strconv.AppendInt(scribe.by[:0], amount, 10)
	}
}
