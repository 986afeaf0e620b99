package fsm

import (
	"tally/fsm/internal/receipts"
	"tally/internal/ledger"
)

// How many of level 1's ONCE IDs an entry moves to the ledger. These decide results through memory use.
// Ticks follow each other closely until all have moved, so a larger share would leave a slower member behind.
const (
	movedPerEntry = 8
	movedPerTick  = 512
)

// settleOnceIDs ends an entry.
func (s *state) settleOnceIDs(stamp Stamp, tick bool) {
	if s.rules.Level() < ledgerLevel {
		return
	}
	switch s.diskLow = stamp.DiskLow; {
	case s.diskLow:
	case tick:
		s.keyspace.MoveOnceIDs(movedPerTick)
	default:
		s.keyspace.MoveOnceIDs(movedPerEntry)
	}
	s.keyspace.SettleOnceIDs(tick)
}

// movingOnceIDs reports whether a tick would move IDs to the ledger.
func (s *state) movingOnceIDs(stats *Stats) bool {
	return stats.Level >= ledgerLevel && stats.OnceIDsInMemory > 0 && !s.diskLow
}

func onceIDSection() section {
	return section{
		kinds: []byte{receipts.RecordCohort, receipts.RecordID},
		write: func(s *Snapshot, from ledger.Reader, add func([]byte) error) error {
			return s.keyspace.WriteOnceIDs(from, add)
		},
		loader: func(s *state) sectionLoader { return s.keyspace.OnceIDLoader() },
	}
}
