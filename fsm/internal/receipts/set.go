// Package receipts keeps ONCE IDs in the ledger. A new ID costs one look-up and one write, and no memory.
//
// An ID is gone once the replicated clock has passed its deadline. Its bytes stay until a sweep comes by.
// To count the IDs without reading them, each entry also writes how many of its IDs end at each deadline.
// Such a group is a cohort, and cohorts are stored in the order of their deadlines.
//
// Only the live IDs are replicated. Replicas may differ in all else here, so none of it may decide a result.
package receipts

import (
	"encoding/binary"
	"errors"
	"slices"

	"tally/internal/ledger"
	"tally/internal/wire"
)

// The first byte of a key. The database and its generation follow.
const (
	cohortKeys = 'd' // then the deadline and a serial number; the value is how many IDs
	idKeys     = 'i' // then the ID; the value is its receipt

	keyHeadBytes = 1 + 1 + 8
)

var errUnreadable = errors.New("a stored ONCE ID is malformed")

// Set is one database's IDs. A copy of it describes a View that was taken with it, between two entries.
type Set struct {
	db         byte
	generation uint64 // rises with each flush
	deletedTo  uint64 // the generations before this one have been deleted
	used       bool   // this generation has had a write

	count       int64  // the sum of the stored cohorts
	firstEndMs  int64  // no cohort ends earlier; 0 if there is none
	cohortsMade uint64 // for serial numbers

	sweep sweep

	newDeadlines []int64 // of the IDs that this entry has stored
	key, value   []byte  // kept for their room
}

// NewSet gives the empty set of a database.
func NewSet(db int) Set { return Set{db: byte(db)} }

func (s *Set) appendHead(out []byte, kind byte, generation uint64) []byte {
	return binary.BigEndian.AppendUint64(append(out, kind, s.db), generation)
}

// idKey is valid until the next call.
func (s *Set) idKey(id []byte) []byte {
	s.key = append(s.appendHead(s.key[:0], idKeys, s.generation), id...)
	return s.key
}

// cohortsFrom is the place before all cohorts that end at a deadline or later.
func (s *Set) cohortsFrom(deadlineMs int64) []byte {
	return binary.BigEndian.AppendUint64(s.appendHead(nil, cohortKeys, s.generation), uint64(deadlineMs))
}

// end is the place behind the set's keys of a kind.
func (s *Set) end(kind byte) []byte { return s.appendHead(nil, kind, s.generation+1) }

// Get finds an ID that is alive at nowMs.
func (s *Set) Get(l *ledger.Guard, id []byte, nowMs int64) (Receipt, bool) {
	if !s.used || len(id) > MaxIDBytes {
		return Receipt{}, false
	}
	stored, found := l.Get(s.idKey(id))
	if !found {
		return Receipt{}, false
	}
	r, ok := parseReceipt(stored)
	if !ok {
		l.Fail(errUnreadable)
	}
	if !ok || r.DeadlineMs < nowMs {
		return Receipt{}, false
	}
	return r, true
}

// Put stores an ID that is not alive. Its deadline must not have passed.
func (s *Set) Put(l *ledger.Guard, id []byte, r *Receipt) {
	s.value = r.append(s.value[:0])
	l.Set(s.idKey(id), s.value)
	s.used, s.newDeadlines = true, append(s.newDeadlines, r.DeadlineMs)
}

// Flush forgets all IDs.
func (s *Set) Flush() {
	if s.used {
		*s = Set{db: s.db, generation: s.generation + 1, deletedTo: s.deletedTo}
	}
}

// Len counts the IDs that were alive at the last EndEntry. When very many cohorts end at once, it takes some
// entries to come down.
func (s *Set) Len() int { return int(s.count) }

// NextDeadline is the time after which EndEntry has work to do, or 0 for never.
func (s *Set) NextDeadline() int64 {
	if sweepMs := s.sweep.deadline(); sweepMs != 0 && (s.firstEndMs == 0 || sweepMs < s.firstEndMs) {
		return sweepMs
	}
	return s.firstEndMs
}

// What EndEntry may spend, where passing over a key costs 1.
const (
	effortPerEntry = 1 << 10
	effortPerTick  = 1 << 14 // a few milliseconds, so that a slower member keeps up with a run of ticks
	// Twice what an ID costs in the end, so that cleaning up outruns any load.
	effortPerNewID = 2 * (visitsPerExpiry + 2*deletionEffort)
	deletionEffort = 8
)

// EndEntry must be called at the end of each log entry. It does a bounded share of the cleaning up,
// and a larger one in a tick.
func (s *Set) EndEntry(l *ledger.Guard, nowMs int64, tick bool) {
	if s.deletedTo < s.generation {
		// Once for each entry and not for each flush: every range deletion slows the look-ups after it.
		for _, kind := range [...]byte{cohortKeys, idKeys} {
			l.DeleteRange(s.appendHead(nil, kind, s.deletedTo), s.appendHead(nil, kind, s.generation))
		}
		s.deletedTo = s.generation
	}
	if !s.used {
		return
	}
	effort := effortPerEntry + effortPerNewID*len(s.newDeadlines)
	if tick {
		effort += effortPerTick
	}
	s.storeNewCohorts(l)
	effort = s.endCohorts(l, nowMs, effort)
	if tick || s.sweep.owed >= leastVisits {
		s.sweepOn(l, nowMs, effort)
	}
}

func (s *Set) storeNewCohorts(l *ledger.Guard) {
	const maxKeptDeadlines = 1 << 14
	slices.Sort(s.newDeadlines)
	for left := s.newDeadlines; len(left) > 0; {
		size := 1
		for size < len(left) && left[size] == left[0] {
			size++
		}
		s.storeCohort(l, left[0], int64(size))
		left = left[size:]
	}
	if s.newDeadlines = s.newDeadlines[:0]; cap(s.newDeadlines) > maxKeptDeadlines {
		s.newDeadlines = nil
	}
}

func (s *Set) storeCohort(l *ledger.Guard, deadlineMs, size int64) {
	s.key = binary.BigEndian.AppendUint64(s.appendHead(s.key[:0], cohortKeys, s.generation), uint64(deadlineMs))
	s.key, s.value = wire.AppendUint(s.key, s.cohortsMade), wire.AppendUint(s.value[:0], uint64(size))
	l.Set(s.key, s.value)
	s.cohortsMade++
	s.count += size
	if s.firstEndMs == 0 || deadlineMs < s.firstEndMs {
		s.firstEndMs = deadlineMs
	}
}

func parseCohort(key, value []byte) (deadlineMs, size int64, ok bool) {
	if size, ok = leadingNumber(value); !ok || len(key) < keyHeadBytes+8 {
		return 0, 0, false
	}
	return int64(binary.BigEndian.Uint64(key[keyHeadBytes:])), size, true
}
