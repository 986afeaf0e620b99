package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"tally/test/simulation"
	"tally/test/simulation/scenario"
)

const (
	progressEvery = 5 * time.Second
	// longRunFaults is the size from which a run must have taken every rare path.
	longRunFaults = 50_000
)

// explore runs random seeds.
func (o *options) explore(ctx context.Context) (passed bool, err error) {
	began, shown, violations := time.Now(), time.Now(), 0
	campaign := simulation.Campaign{Binary: o.binary, EvidenceDir: o.Evidence, FirstSeed: o.Seed, Parallel: o.Parallel}
	campaign.Continue = func(run simulation.Outcome, total simulation.Figures) bool {
		if run.Violation != "" {
			if violations++; !o.KeepGoing {
				fmt.Println(run.Text())
			}
			fmt.Printf("seed %d: %s\n  its scenario and log are in %s/seed-%[1]d\n", run.Scenario.Seed, run.Violation, o.Evidence)
		}
		if time.Since(shown) >= progressEvery {
			shown = time.Now()
			fmt.Fprintf(os.Stderr, "%4.0f s: %d runs, %d of %d faults, %d operations\n",
				time.Since(began).Seconds(), total.Runs, total.FaultCount(), o.Faults, total.Operations.Answered)
		}
		return (total.FaultCount() < o.Faults || total.Operations.Answered < o.Operations) && (violations == 0 || o.KeepGoing)
	}
	total, err := campaign.Run(ctx)
	if err != nil {
		return false, err
	}
	unreached := total.Unreached()
	if total.FaultCount() < longRunFaults {
		unreached = nil
	} else if len(unreached) > 0 {
		fmt.Println("a long run must take these rare paths, and this one did not:", unreached)
	}
	printFigures(o.Seed, total, violations, time.Since(began))
	return violations == 0 && len(unreached) == 0 && ctx.Err() == nil, nil
}

// replay runs one scenario. Its steps are fixed but not the order of goroutines, so a failure may take several tries.
func (o *options) replay(ctx context.Context) (passed bool, err error) {
	text, err := os.ReadFile(o.Scenario)
	if err != nil {
		return false, err
	}
	s, err := scenario.Parse(string(text))
	if err != nil {
		return false, fmt.Errorf("%s: %w", o.Scenario, err)
	}
	began, total, violations := time.Now(), simulation.NewFigures(), 0
	worker := simulation.Worker{Binary: o.binary, WantLog: true, EvidenceDir: o.Evidence, CPUProfile: o.CPUProfile}
	for try := 0; try < o.Times && violations == 0; try++ {
		run, err := worker.RunAndSave(ctx, s)
		if err != nil {
			return false, err
		}
		if total.Add(run.Figures); run.Violation != "" {
			fmt.Println(run.Violation)
			violations++
		}
	}
	fmt.Println("the log is in", o.Evidence)
	printFigures(s.Seed, total, violations, time.Since(began))
	return violations == 0, nil
}

func printFigures(seed int64, total simulation.Figures, violations int, took time.Duration) {
	printCounts("faults:", total.Faults)
	printCounts("rare paths:", total.Events)
	fmt.Printf("seed=%d %v seconds=%.1f violations=%d\n", seed, total, took.Seconds(), violations)
}

func printCounts[Name ~string](title string, counts map[Name]int) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		title += fmt.Sprintf(" %s=%d", name, counts[name])
	}
	fmt.Println(title)
}
