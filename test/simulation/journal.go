package simulation

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tally/test/simulation/scenario"
)

// A journal takes all that happens in a run: the director's notes, the nodes' logs, the figures and the first violation.
type journal struct {
	began    time.Time
	news     chan struct{} // asks the director to look at the nodes now
	progress atomic.Int64  // rises while simulated time does

	mu     sync.Mutex
	lines  []line
	report Report
}

// A line is put into words only if the journal is read.
type line struct {
	source string
	record slog.Record
}

func newJournal() *journal {
	return &journal{began: time.Now(), news: make(chan struct{}, 1), report: Report{Figures: NewFigures()}}
}

func (j *journal) update(change func(*Report)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.report)
}

func (j *journal) add(source string, record slog.Record) {
	j.update(func(*Report) { j.lines = append(j.lines, line{source, record}) })
}

func (j *journal) note(format string, args ...any) {
	j.add("--", slog.NewRecord(time.Now(), slog.LevelInfo, fmt.Sprintf(format, args...), 0))
}

func (j *journal) violate(violation string) {
	j.note("VIOLATION: %s", violation)
	j.update(func(r *Report) { r.Violation = cmp.Or(r.Violation, violation) })
}

func (j *journal) violated() (violated bool) {
	j.update(func(r *Report) { violated = r.Violation != "" })
	return violated
}

func (j *journal) hasSeen(event string) (seen bool) {
	j.update(func(r *Report) { seen = r.Events[event] > 0 })
	return seen
}

func (j *journal) countFault(verb scenario.Verb) { j.update(func(r *Report) { r.Faults[verb]++ }) }
func (j *journal) countEvent(event string)       { j.update(func(r *Report) { r.Events[event]++ }) }
func (j *journal) countComparison()              { j.update(func(r *Report) { r.Comparisons++ }) }

func (j *journal) countRecovery(took time.Duration) {
	j.note("service after %v", took)
	j.update(func(r *Report) { r.Recoveries, r.SlowestRecovery = r.Recoveries+1, max(r.SlowestRecovery, took) })
}

func (j *journal) text() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	var text strings.Builder
	for _, l := range j.lines {
		fmt.Fprintf(&text, "%9.4f %s %s", l.record.Time.Sub(j.began).Seconds(), l.source, l.record.Message)
		for attr := range l.record.Attrs {
			fmt.Fprint(&text, " ", attr)
		}
		text.WriteString("\n")
	}
	return text.String()
}

// A nodeLog is the log of one process. It counts the rare paths, which carry the attribute "event".
type nodeLog struct {
	journal *journal
	name    string
	muted   *atomic.Bool
	attrs   []slog.Attr
}

func (l nodeLog) Enabled(context.Context, slog.Level) bool { return !l.muted.Load() }
func (l nodeLog) WithGroup(string) slog.Handler            { return l }

func (l nodeLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	l.attrs = slices.Concat(l.attrs, attrs)
	return l
}

func (l nodeLog) Handle(_ context.Context, record slog.Record) error {
	record = record.Clone()
	record.AddAttrs(l.attrs...)
	l.journal.add(l.name, record)
	notable := record.Level == slog.LevelInfo
	for attr := range record.Attrs {
		if attr.Key == "event" {
			l.journal.countEvent(attr.Value.String())
			notable = notable || strings.Contains(attr.Value.String(), "snapshot")
		}
	}
	if notable {
		select {
		case l.journal.news <- struct{}{}:
		default:
		}
	}
	return nil
}
