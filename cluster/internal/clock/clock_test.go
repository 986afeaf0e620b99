package clock

import (
	"testing"
	"time"
)

const (
	startMs = 1_800_000_000_000
	dayMs   = 24 * 60 * 60 * 1000
)

type machine struct {
	*Clock
	passed  time.Duration
	errorMs int64
}

func boot(errorMs int64) *machine {
	m := &machine{errorMs: errorMs}
	m.Clock = newClock(func() int64 { return m.trueMs() + m.errorMs }, func() time.Duration { return m.passed })
	return m
}

func (m *machine) trueMs() int64 { return startMs + m.passed.Milliseconds() }

func TestAdjust(t *testing.T) {
	right, jumped := Sample{startMs, startMs}, Sample{startMs + dayMs, startMs}
	for name, c := range map[string]struct {
		atBootMs, jumpMs int64
		others           []Sample
		wantErrorMs      int64
	}{
		"a small step is followed":             {jumpMs: 300, others: []Sample{right, right}, wantErrorMs: 300},
		"a jump ahead is outvoted":             {jumpMs: dayMs, others: []Sample{right, right}},
		"a jump back is outvoted":              {jumpMs: -dayMs, others: []Sample{right, right}},
		"a jump ahead with one peer":           {jumpMs: dayMs, others: []Sample{right}},
		"a jump back with one peer":            {jumpMs: -dayMs, others: []Sample{right}},
		"the only peer jumps":                  {others: []Sample{jumped}},
		"a lone node keeps its monotonic time": {jumpMs: dayMs},
		"booting ahead with one peer":          {atBootMs: dayMs, others: []Sample{right}},
		"a majority is believed":               {others: []Sample{jumped, jumped}, wantErrorMs: dayMs},
	} {
		m := boot(c.atBootMs)
		m.errorMs += c.jumpMs
		if m.Checked() {
			t.Errorf("%s: checked before any comparison", name)
		}
		m.Adjust(c.others)
		if got := m.NowMs() - startMs; got != c.wantErrorMs || !m.Checked() {
			t.Errorf("%s: off by %d ms, want %d", name, got, c.wantErrorMs)
		}
	}
}

func TestTimeRunsOnWhenTheLogIsAhead(t *testing.T) {
	m := boot(0)
	m.Resume(startMs + 10_000)
	m.passed = 10 * time.Second
	if got := m.NowMs() - startMs; got != 19_000 {
		t.Errorf("after 10 s the time is %d, want 19000", got)
	}
	m.passed = 200 * time.Second
	if got := m.NowMs(); got != m.trueMs() {
		t.Errorf("still %d ms off after 200 s", got-m.trueMs())
	}
}
