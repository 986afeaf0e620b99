package simulation

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tally/test/simulation/scenario"
)

// A Campaign runs the random scenarios of one seed after another, several at a time.
type Campaign struct {
	Binary      string // as for a Worker
	EvidenceDir string // if set, each failure gets a folder in it
	FirstSeed   int64
	Parallel    int
	// Continue is told of each run, one at a time, with the figures so far. Once it returns false no further run starts.
	// Those under way still count, since a run that is stuck is the last to end. Only a violation drops them.
	Continue func(Outcome, Figures) bool
}

// An Outcome is a scenario with its report.
type Outcome struct {
	Scenario scenario.Scenario
	Report
}

// Run returns when Continue says so, or when ctx ends.
func (c Campaign) Run(ctx context.Context) (Figures, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	var started atomic.Int64
	var enough atomic.Bool
	var mu sync.Mutex
	total := NewFigures()
	runNext := func() error {
		s, worker := scenario.Generate(c.FirstSeed+started.Add(1)-1), Worker{Binary: c.Binary}
		if c.EvidenceDir != "" {
			worker.EvidenceDir = filepath.Join(c.EvidenceDir, fmt.Sprint("seed-", s.Seed))
		}
		outcome, err := worker.RunAndSave(ctx, s)
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() != nil {
			return nil
		}
		if total.Add(outcome.Figures); err == nil && !c.Continue(outcome, total) {
			if enough.Store(true); outcome.Violation != "" {
				stop()
			}
		}
		return err
	}
	for range c.Parallel {
		group.Go(func() (err error) {
			for err == nil && ctx.Err() == nil && !enough.Load() {
				err = runNext()
			}
			return err
		})
	}
	err := group.Wait()
	return total, err
}

// RunAndSave is Run, and leaves the scenario and the log in the EvidenceDir if there is a log.
func (w Worker) RunAndSave(ctx context.Context, s scenario.Scenario) (Outcome, error) {
	report, err := w.Run(ctx, s)
	outcome := Outcome{s, report}
	if err != nil || report.Log == "" || w.EvidenceDir == "" {
		return outcome, err
	}
	if err := os.MkdirAll(w.EvidenceDir, 0o755); err != nil {
		return outcome, err
	}
	if err := os.WriteFile(filepath.Join(w.EvidenceDir, "run.scenario"), []byte(outcome.Text()), 0o644); err != nil {
		return outcome, err
	}
	return outcome, os.WriteFile(filepath.Join(w.EvidenceDir, "log.txt"), []byte(report.Log), 0o644)
}

// Text is the scenario with its violation as a comment, ready to be saved under testdata.
func (o Outcome) Text() string { return fmt.Sprintf("# %q\n%v", o.Violation, o.Scenario) }
