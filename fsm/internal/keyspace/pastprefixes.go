package keyspace

import (
	"bytes"
	"maps"
	"slices"

	"tally/fsm/internal/journal"
)

// pastPrefixes works out which of a journal's keys lay under a sealed prefix at an earlier time, and by which clock.
type pastPrefixes struct {
	sealed   map[string]bool // as of the last record undone
	reopened bool            // a prefix has been unsealed since, so today's clocks may not be those of then

	covering, clocks *prefixes // covering is set by settle
}

func newPastPrefixes(today *prefixes) pastPrefixes {
	p := pastPrefixes{sealed: map[string]bool{}, clocks: today}
	for _, entry := range today.all {
		if !entry.lifted {
			p.sealed[string(entry.text)] = true
		}
	}
	return p
}

// undo takes the records of prefixes, the newest first.
func (p *pastPrefixes) undo(r *journal.Record) {
	if r.Op == journal.OpSeal {
		delete(p.sealed, string(r.Prefix))
	} else {
		p.sealed[string(r.Prefix)], p.reopened = true, true
	}
}

// settle follows the last undo. A key keeps its clock for as long as any prefix covers it, so only after
// an unsealing does it take the earlier records, the oldest first, to find the clocks again.
func (p *pastPrefixes) settle(scanEarlier func(visit func(journal.ID, *journal.Record) error) error) error {
	if p.covering = stoppedLongAgo(p.sealed); !p.reopened || len(p.sealed) == 0 {
		return nil
	}
	// A prefix's first record tells whether it was sealed when the journal's records begin.
	first := map[string]bool{}
	err := scanEarlier(func(_ journal.ID, r *journal.Record) error {
		if r.Prefix != nil && !first[string(r.Prefix)] {
			first[string(r.Prefix)] = true
			p.undo(r)
		}
		return nil
	})
	if err != nil {
		return err
	}
	p.clocks = stoppedLongAgo(p.sealed)
	return scanEarlier(func(id journal.ID, r *journal.Record) error {
		if r.Prefix != nil {
			p.clocks.redo(r, int64(id.Ms))
		}
		return nil
	})
}

// stoppedLongAgo gives prefixes under which nothing is dead. That is true of a seal older than the journal's
// records, since what had died before it has been collected.
func stoppedLongAgo(sealed map[string]bool) *prefixes {
	p := &prefixes{}
	for at, text := range slices.Sorted(maps.Keys(sealed)) {
		p.insert(at, prefix{text: []byte(text)})
	}
	return p
}

func (p *prefixes) redo(r *journal.Record, timeMs int64) {
	switch at, found := search(p.all, r.Prefix); {
	case r.Op == journal.OpSeal && found:
		p.all[at].lifted = false
	case r.Op == journal.OpSeal:
		clockMs, _ := p.clock(r.Prefix, timeMs)
		p.insert(at, prefix{text: bytes.Clone(r.Prefix), clockMs: clockMs})
	case found:
		p.lift(at)
	}
}

// clock is prefixes.clock as it was at the time.
func (p *pastPrefixes) clock(name []byte, timeMs int64) (clockMs int64, suspended bool) {
	if p.covering.longest(name) == nil {
		return timeMs, false
	}
	return p.clocks.clock(name, timeMs)
}
