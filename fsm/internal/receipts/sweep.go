package receipts

import (
	"bytes"

	"tally/internal/ledger"
)

const (
	// visitsPerExpiry sets the sweep's pace. It goes round once while a 16th of the stored IDs expire,
	// so no more than about that share of them is dead.
	visitsPerExpiry = 16
	leastVisits     = 256 // fewer are not worth a seek, and wait for a tick
	// leastRoundMs spaces out the rounds. Each also steps over all deletions that the store has yet to compact,
	// which far outnumber the IDs if those are short-lived.
	leastRoundMs = 10_000
)

// A sweep goes round the IDs in the order of their keys, and deletes the dead ones. Reading on like that is
// much cheaper than looking each dead ID up, and needs no index.
type sweep struct {
	next        []byte // the ID to go on from, or empty between rounds; never changed in place
	owed        int64  // visits
	owedAnew    int64  // for what has expired since this round began; the round itself deletes all that is older
	nextRoundMs int64  // it begins after this time
}

// deadline is the time after which the sweep has work to do, or 0 for never.
func (w *sweep) deadline() int64 {
	switch {
	case w.owed == 0:
		return 0
	case len(w.next) > 0:
		return 1
	}
	return max(w.nextRoundMs, 1)
}

// endCohorts takes the cohorts that have ended off the count, and gives the effort that is left.
func (s *Set) endCohorts(l *ledger.Guard, nowMs int64, effort int) int {
	if s.firstEndMs == 0 || s.firstEndMs >= nowMs {
		return effort
	}
	var ended [][]byte
	from, sound := s.cohortsFrom(s.firstEndMs), true
	s.firstEndMs = 0
	l.Ascend(from, s.end(cohortKeys), func(key, value []byte) bool {
		deadlineMs, size, ok := parseCohort(key, value)
		if sound = ok; !ok || deadlineMs >= nowMs || effort <= 0 {
			s.firstEndMs = deadlineMs
			return false
		}
		ended, effort = append(ended, bytes.Clone(key)), effort-deletionEffort
		s.count -= size
		s.sweep.owed += visitsPerExpiry * size
		s.sweep.owedAnew += visitsPerExpiry * size
		return true
	})
	deleteAll(l, ended, sound)
	return effort
}

func (s *Set) sweepOn(l *ledger.Guard, nowMs int64, effort int) {
	for w := &s.sweep; w.owed > 0 && effort > 0 && w.deadline() < nowMs; {
		if len(w.next) == 0 {
			w.owedAnew, w.nextRoundMs = 0, nowMs+leastRoundMs
		}
		var dead [][]byte
		from, sound := s.idKey(w.next), true
		w.next = nil
		l.Ascend(from, s.end(idKeys), func(key, value []byte) bool {
			deadlineMs, ok := leadingNumber(value)
			if sound = ok; !ok || w.owed == 0 || effort <= 0 {
				w.next = bytes.Clone(key[keyHeadBytes:])
				return false
			}
			if w.owed, effort = w.owed-1, effort-1; deadlineMs < nowMs {
				dead, effort = append(dead, bytes.Clone(key)), effort-deletionEffort
			}
			return true
		})
		deleteAll(l, dead, sound)
		if w.next != nil {
			return
		}
		w.owed = min(w.owed, w.owedAnew)
	}
}

// deleteAll acts on a scan, which may have ended at a malformed value.
func deleteAll(l *ledger.Guard, keys [][]byte, sound bool) {
	if !sound {
		l.Fail(errUnreadable)
	}
	for _, key := range keys {
		l.Delete(key)
	}
}
