package journal

import (
	"errors"
	"slices"

	"tally/internal/ledger"
)

const (
	msPerSecond = 1000
	maxGaps     = 64
)

// Advance follows a move of the replicated clock. It must come before an entry's first record.
func (s *Set) Advance(store *ledger.Guard, wasMs, nowMs int64) {
	for _, j := range s.all {
		if j.interrupted {
			j.endGap(wasMs, nowMs)
		}
		j.trim(store, nowMs)
	}
}

// Interrupt marks the place from which records may have been lost. The gap ends at the next Advance.
func (s *Set) Interrupt() {
	for _, j := range s.all {
		j.interrupted = true
	}
}

func (j *Journal) endGap(wasMs, nowMs int64) {
	gap := Gap{After: j.Last, Until: later(firstAt(nowMs), j.Last.Next()), FromMs: wasMs}
	gaps := slices.Clone(j.Gaps)
	switch last := len(gaps) - 1; {
	case last >= 0 && gaps[last].Until == gap.After:
		gap.After, gap.FromMs, gaps = gaps[last].After, gaps[last].FromMs, gaps[:last]
	case len(gaps) == maxGaps:
		gaps[1].After, gaps[1].FromMs, gaps = gaps[0].After, gaps[0].FromMs, gaps[1:]
	}
	j.Gaps, j.Last, j.interrupted = append(gaps, gap), gap.Until, false
}

// trim moves the point up to which records are gone. It leaves their bytes to the sweep.
func (j *Journal) trim(store *ledger.Guard, nowMs int64) {
	if j.KeepSeconds == 0 {
		return
	}
	j.SinceMs = max(j.SinceMs, nowMs-j.KeepSeconds*msPerSecond)
	if j.Length > 0 && j.oldestMs < j.SinceMs {
		j.trimRecords(store)
	}
	for len(j.Gaps) > 0 && j.Gaps[0].Until.Before(firstAt(j.SinceMs)) {
		j.Trimmed, j.Gaps = later(j.Trimmed, j.Gaps[0].Until), j.Gaps[1:]
	}
}

// trimRecords takes two seeks, however many records go: each knows how many came before it.
func (j *Journal) trimRecords(store *ledger.Guard) {
	cut := j.recordKey(nil, firstAt(j.SinceMs))
	damage := errors.New("a journal's oldest record is missing")
	store.Descend(j.recordKey(nil, j.Trimmed.Next()), cut, func(key, value []byte) bool {
		var ordinal uint64
		ordinal, damage = parseStored(idOf(key), value, &Record{})
		j.Trimmed, j.Length = idOf(key), j.written-ordinal-1
		return false
	})
	if j.oldestMs = 0; j.Length > 0 && damage == nil {
		damage = errors.New("a journal's newest record is missing")
		store.Ascend(cut, j.recordKey(nil, j.Last.Next()), func(key, _ []byte) bool {
			j.oldestMs, damage = int64(idOf(key).Ms), nil
			return false
		})
	}
	if damage != nil {
		store.Fail(damage)
	}
}

// NextDeadline is the time after which Advance or Sweep has work to do, or 0 for never.
func (s *Set) NextDeadline() (nextMs int64) {
	see := func(deadlineMs int64) {
		if nextMs == 0 || deadlineMs < nextMs {
			nextMs = deadlineMs
		}
	}
	for _, j := range s.all {
		if j.KeepSeconds > 0 && j.Length > 0 {
			see(j.oldestMs + j.KeepSeconds*msPerSecond)
		}
		if j.sweep.done.Before(j.Trimmed) {
			see(max(j.sweep.restsUntilMs, 1))
		}
	}
	return nextMs
}
