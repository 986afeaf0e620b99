package receipts

import (
	"bytes"
	"cmp"
	"fmt"
	"math"

	"tally/internal/ledger"
	"tally/internal/wire"
)

// The kinds of snapshot records. Each database has its cohorts, and then its IDs.
const (
	RecordID     byte = 24
	RecordCohort byte = 28
)

// Write gives records for the IDs that are alive at nowMs. Equal IDs give equal records.
func (s *Set) Write(from ledger.Reader, nowMs int64, add func(record []byte) error) error {
	if !s.used {
		return nil
	}
	if err := s.writeCohorts(from, nowMs, add); err != nil {
		return err
	}
	var record []byte
	var failure error
	err := from.Ascend(s.appendHead(nil, idKeys, s.generation), s.end(idKeys), func(key, value []byte) bool {
		if deadlineMs, ok := leadingNumber(value); !ok {
			failure = errUnreadable
		} else if deadlineMs >= nowMs {
			record = append(wire.AppendBytes(append(record[:0], RecordID, s.db), key[keyHeadBytes:]), value...)
			failure = add(record)
		}
		return failure == nil
	})
	return cmp.Or(err, failure)
}

// writeCohorts joins those that have the same deadline.
func (s *Set) writeCohorts(from ledger.Reader, nowMs int64, add func(record []byte) error) error {
	var record []byte
	var failure error
	var joinedMs, joined int64
	emit := func() {
		if joined > 0 && failure == nil {
			record = wire.AppendUint(wire.AppendUint(append(record[:0], RecordCohort, s.db), uint64(joinedMs)), uint64(joined))
			failure = add(record)
		}
	}
	err := from.Ascend(s.cohortsFrom(nowMs), s.end(cohortKeys), func(key, value []byte) bool {
		deadlineMs, size, ok := parseCohort(key, value)
		if !ok {
			failure = errUnreadable
		} else if deadlineMs != joinedMs {
			emit()
			joinedMs, joined = deadlineMs, 0
		}
		joined += size
		return failure == nil
	})
	if err != nil {
		return err
	}
	emit()
	return failure
}

// Loader fills empty sets from the records that Write gave.
type Loader struct {
	Ledger *ledger.Guard
	Sets   []*Set // by database
	NowMs  int64

	db           int
	lastCohortMs int64
	lastID       []byte
	// What the database's cohorts have announced, less the IDs that have come. The sum may wrap around.
	missingIDs, missingDeadlines int64
}

// Load takes the next record, which it does not keep.
func (l *Loader) Load(record []byte) error {
	in := wire.NewReader(record)
	kind, db := in.Byte(), in.Below(len(l.Sets))
	if db != l.db {
		if db < l.db || l.Finish() != nil {
			in.Fail()
		}
		l.db, l.lastCohortMs, l.lastID = db, 0, nil
	}
	set := l.Sets[db]
	set.used = true
	if kind == RecordCohort {
		return l.loadCohort(set, in)
	}
	id, stored := in.Bytes(), in.Rest()
	r, ok := parseReceipt(stored)
	if in.Err() != nil || !ok || r.DeadlineMs < l.NowMs || len(id) > MaxIDBytes || bytes.Compare(id, l.lastID) <= 0 {
		return wire.ErrMalformed
	}
	l.Ledger.Set(set.idKey(id), stored)
	l.lastID = append(l.lastID[:0], id...)
	l.missingIDs, l.missingDeadlines = l.missingIDs-1, l.missingDeadlines-r.DeadlineMs
	return nil
}

func (l *Loader) loadCohort(set *Set, in *wire.Reader) error {
	deadlineMs, size := readPositive(in), readPositive(in)
	if in.Finish() != nil || deadlineMs < l.NowMs || deadlineMs <= l.lastCohortMs || l.lastID != nil || size > math.MaxInt64-set.count {
		return wire.ErrMalformed
	}
	set.storeCohort(l.Ledger, deadlineMs, size)
	l.lastCohortMs = deadlineMs
	l.missingIDs, l.missingDeadlines = l.missingIDs+size, l.missingDeadlines+size*deadlineMs
	return nil
}

// Finish checks that the IDs were those that their cohorts announced.
func (l *Loader) Finish() error {
	if l.missingIDs != 0 || l.missingDeadlines != 0 {
		return fmt.Errorf("the ONCE IDs of database %d do not add up: %w", l.db, wire.ErrMalformed)
	}
	return nil
}

// AppendLocal appends what the set holds in memory. That fits only this replica's ledger, as it is now.
func (s *Set) AppendLocal(out []byte) []byte {
	out = wire.AppendBool(wire.AppendUint(out, s.generation), s.used)
	out = wire.AppendUint(wire.AppendInt(wire.AppendInt(out, s.count), s.firstEndMs), s.cohortsMade)
	return wire.AppendInt(wire.AppendInt(wire.AppendBytes(out, s.sweep.next), s.sweep.owed), s.sweep.owedAnew)
}

// ReadLocal reads what AppendLocal gave.
func (s *Set) ReadLocal(in *wire.Reader) {
	s.generation, s.used = in.Uint(), in.Bool()
	s.deletedTo, s.count, s.firstEndMs, s.cohortsMade = s.generation, in.Int(), in.Int(), in.Uint()
	s.sweep = sweep{next: bytes.Clone(in.Bytes()), owed: in.Int(), owedAnew: in.Int()}
}
