package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"tally/test/simulation"
	"tally/test/simulation/planted"
)

// hunt shows that the simulation can fail: random seeds must find each planted bug.
func (o *options) hunt(ctx context.Context) (passed bool, err error) {
	bugs, err := planted.Named(o.Planted)
	if err != nil {
		return false, err
	}
	found := 0
	for _, bug := range bugs {
		caught, err := o.huntFor(ctx, bug)
		if err != nil {
			return false, fmt.Errorf("%s: %w", bug.Name, err)
		} else if caught {
			found++
		}
	}
	fmt.Printf("seed=%d planted=%d found=%d\n", o.Seed, len(bugs), found)
	return found == len(bugs), nil
}

func (o *options) huntFor(ctx context.Context, bug planted.Bug) (caught bool, err error) {
	dir, err := os.MkdirTemp("", "tally-planted-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	binary, err := bug.Build(ctx, o.Source, dir)
	if err != nil {
		return false, err
	}
	if o.Scenario != "" {
		guided := *o
		guided.binary = binary
		passed, err := guided.replay(ctx)
		return !passed, err
	}
	began := time.Now()
	patient, cancel := context.WithTimeout(ctx, o.Patience)
	defer cancel()
	campaign := simulation.Campaign{Binary: binary, EvidenceDir: filepath.Join(o.Evidence, bug.Name), FirstSeed: o.Seed, Parallel: o.Parallel}
	campaign.Continue = func(run simulation.Outcome, total simulation.Figures) bool {
		if caught = bug.Explains(run.Violation); caught {
			fmt.Printf("%-24s found after %5.1f s and %d faults, by seed %d: %s\n", bug.Name, time.Since(began).Seconds(), total.FaultCount(), run.Scenario.Seed, run.Violation)
		} else if run.Violation != "" {
			fmt.Printf("%-24s seed %d fails in another way (see %s): %s\n", bug.Name, run.Scenario.Seed, campaign.EvidenceDir, run.Violation)
		}
		return !caught
	}
	total, err := campaign.Run(patient)
	if err == nil && !caught {
		fmt.Printf("%-24s NOT FOUND in %.0f s and %d faults\n", bug.Name, time.Since(began).Seconds(), total.FaultCount())
		err = ctx.Err()
	}
	return caught, err
}
