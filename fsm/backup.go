package fsm

import (
	"tally/internal/actor"
	"tally/internal/wire"
)

// backupLevel is the feature level that brought these records and the proposal.
const backupLevel = 2

const (
	recordLastBackup byte = 8
	recordSource     byte = 9
)

// A Backup describes one that the cluster took by itself.
type Backup struct {
	TimeMs int64  // it holds every write before this time; 0 for no backup
	Node   string // the name of the member that took it
	Place  string // its path or URL
}

// Encode gives a proposal of level 2, which makes the backup the last good one unless a later one is.
func (b Backup) Encode() []byte { return b.append([]byte{byte(proposalBackup)}) }

// Follows reports whether b is another backup than last, and a later one.
func (b Backup) Follows(last Backup) bool { return b.TimeMs > last.TimeMs && b.Place != last.Place }

func (b Backup) append(out []byte) []byte {
	return wire.AppendString(wire.AppendString(wire.AppendInt(out, b.TimeMs), b.Node), b.Place)
}

func readBackup(in *wire.Reader) Backup {
	return Backup{TimeMs: in.Int(), Node: in.Text(), Place: in.Text()}
}

func (s *state) noteBackup(b Backup) Outcome {
	if !b.Follows(s.lastBackup) {
		return OutcomeSuperseded
	}
	s.lastBackup = b
	s.audit(actor.Actor{}, "backup", "automatic", b.Place, "node="+b.Node)
	return OutcomeApplied
}

// A Source is the cluster that a backup was taken from. It is a label on the stream, and no part of the state.
type Source struct{ ClusterID, ClusterName string }

// Label makes Write name the snapshot's source, from level 2 on. Call it before the snapshot is shared.
func (s *Snapshot) Label(source Source) { s.source = source }

// Source gives the label of the stream that the machine was last restored from, or the zero Source.
func (m *Machine) Source() Source {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.source
}

// ClockMs is the time of the last entry that the snapshot holds.
func (s *Snapshot) ClockMs() int64 { return s.keyspace.NowMs() }

func (s *Snapshot) backupRecords() (records [][]byte) {
	if s.lastBackup != (Backup{}) {
		records = append(records, s.lastBackup.append([]byte{recordLastBackup}))
	}
	if s.source != (Source{}) && s.level >= backupLevel {
		records = append(records, wire.AppendString(wire.AppendString([]byte{recordSource}, s.source.ClusterID), s.source.ClusterName))
	}
	return records
}

func (s *state) loadBackupRecord(kind byte, in *wire.Reader) {
	switch {
	case s.rules.Level() < backupLevel:
		in.Fail()
	case kind == recordLastBackup:
		s.lastBackup = readBackup(in)
	default:
		s.source = Source{ClusterID: in.Text(), ClusterName: in.Text()}
	}
}
