package journal

import "tally/internal/ledger"

// Range deletions slow every read until they are compacted, so a sweep makes few of them.
const (
	sweepRestMs        = 10_000
	recordsPerDeletion = 1 << 16
)

const sweptBytesPerUnit = 1024

// A sweep deletes the bytes of trimmed records. It reads them to find their entries in the index, so its work goes
// by what was trimmed and not by what is kept. No read reaches those bytes, so replicas may sweep at their own pace.
type sweep struct {
	done         ID  // the index has no entry up to this
	undeleted    int // counts the records up to done that are still there
	restsUntilMs int64
}

// Sweep deletes about limit trimmed records at most.
func (s *Set) Sweep(store *ledger.Guard, nowMs int64, limit int) {
	for _, j := range s.all {
		if limit > 0 && j.sweep.done.Before(j.Trimmed) && j.sweep.restsUntilMs < nowMs {
			limit = j.sweepSome(store, nowMs, limit)
		}
	}
}

func (j *Journal) sweepSome(store *ledger.Guard, nowMs int64, limit int) (left int) {
	var r Record
	var damage error
	var entries [][]byte
	s := &j.sweep
	store.Ascend(j.recordKey(nil, s.done.Next()), j.recordKey(nil, j.Trimmed.Next()), func(key, value []byte) bool {
		if _, damage = parseStored(idOf(key), value, &r); damage != nil {
			return false
		}
		if s.done = idOf(key); r.Key != nil {
			entries = append(entries, j.indexKey(nil, j.code(r.Key), s.done))
		}
		s.undeleted, limit = s.undeleted+1, limit-1-len(value)/sweptBytesPerUnit
		return limit > 0
	})
	if damage != nil {
		store.Fail(damage)
	}
	for _, entry := range entries {
		store.Delete(entry)
	}
	if limit > 0 {
		s.done = j.Trimmed
	}
	finished := s.done == j.Trimmed
	if finished {
		s.restsUntilMs = nowMs + sweepRestMs
	}
	if finished && s.undeleted > 0 || s.undeleted >= recordsPerDeletion {
		store.DeleteRange(j.recordKey(nil, ID{}), j.recordKey(nil, s.done.Next()))
		s.undeleted = 0
	}
	return limit
}
