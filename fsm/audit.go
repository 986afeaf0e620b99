package fsm

import (
	"runtime"

	"tally/fsm/internal/audit"
	"tally/internal/actor"
	"tally/internal/ledger"
	"tally/internal/wire"
)

// AuditRecord is one entry of the audit trail. Its DB is NoDB unless it is about one database.
type AuditRecord = audit.Record

// NoDB is the DB of an AuditRecord that is about no one database.
const NoDB = audit.NoDB

// An AuditEvent is something that happened outside the state machine, and belongs in the audit trail.
type AuditEvent struct {
	ID      uint64 // random, so that the event is recorded once however often it is sent; 0 for one that is sent once
	Actor   actor.Actor
	Action  string
	Details []string
}

// Encode gives the event as a proposal of level 2.
func (e AuditEvent) Encode() []byte { return new(e.record()).Append([]byte{byte(proposalAudit)}) }

func (e AuditEvent) record() AuditRecord {
	return AuditRecord{EventID: e.ID, Actor: e.Actor, Action: e.Action, DB: NoDB, Details: audit.Clip(e.Details)}
}

// SetRoleBy is a proposal of level 2: SetRole, with who asked for it.
func SetRoleBy(who actor.Actor, id string, role Role) []byte {
	out := append(wire.AppendString([]byte{byte(proposalSetRoleBy)}, id), byte(role))
	return (&AuditRecord{Actor: who}).Append(out)
}

// roleActions names the change to each role.
var roleActions = [...]string{RoleVoter: "member promote", RoleNonVoter: "member demote", RoleLeaving: "member remove"}

// audit records something that the entry has done outside a command.
func (s *state) audit(who actor.Actor, action string, details ...string) {
	s.record(AuditEvent{Actor: who, Action: action, Details: details}.record())
}

func (s *state) record(records ...AuditRecord) {
	if s.rules.Level() < UsersLevel {
		return
	}
	for _, r := range records {
		r.TimeMs = s.keyspace.NowMs()
		audit.Add(s.keyspace.Ledger(), &r, r.TimeMs)
	}
}

// AuditRefounding records, outside the log, that this state is about to found a new cluster. The record has the later
// of wallMs and the state's clock, which stays as it is. A state from before the audit trail gets UsersLevel, as the
// new cluster would at its start.
func (m *Machine) AuditRefounding(event AuditEvent, wallMs int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.summarize()
	if m.rules.Level() < UsersLevel {
		m.adoptLevel(UsersLevel)
	}
	record := event.record()
	record.TimeMs = max(wallMs, m.keyspace.NowMs())
	audit.Add(m.keyspace.Ledger(), &record, m.keyspace.NowMs())
	return m.commit()
}

// EachAudit visits the audit trail from a time on, oldest first, until visit returns an error.
func (s *Snapshot) EachAudit(fromMs int64, visit func(AuditRecord) error) error {
	defer runtime.KeepAlive(s.ledger)
	if s.ledger.err != nil {
		return s.ledger.err
	}
	return audit.Each(s.ledger.view, fromMs, s.keyspace.NowMs(), visit)
}

const recordAudit byte = 50

func auditSection() section {
	return section{
		kinds: []byte{recordAudit},
		write: func(s *Snapshot, from ledger.Reader, add func(record []byte) error) error {
			return audit.Each(from, 0, s.keyspace.NowMs(), func(r AuditRecord) error {
				return add(r.Append(wire.AppendInt([]byte{recordAudit}, r.TimeMs)))
			})
		},
		loader: func(s *state) sectionLoader { return &auditLoader{trail: s.keyspace.Ledger(), lastMs: -1} },
	}
}

type auditLoader struct {
	trail  *ledger.Guard
	lastMs int64
	place  uint32 // of the last record, among those of its millisecond
}

func (l *auditLoader) Load(record []byte) error {
	in := wire.NewReader(record[1:])
	timeMs := in.Int()
	r := audit.ReadRecord(in)
	if timeMs < max(l.lastMs, 0) {
		in.Fail()
	}
	if err := in.Finish(); err != nil {
		return err
	}
	if l.place++; timeMs > l.lastMs {
		l.place = 0
	}
	l.lastMs, r.TimeMs = timeMs, timeMs
	audit.Put(l.trail, &r, l.place)
	return nil
}

func (*auditLoader) Finish() error { return nil }
