// Command simulate runs the simulation on all cores. Start it with test/simulate; docs/testing.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"tally/test/simulation"
)

type options struct {
	Seed       int64 `default:"1" help:"The seed of the first run. Each further run has the next."`
	Faults     int   `default:"2000" help:"Stop once this many faults have taken effect."`
	Operations int   `help:"And not before this many operations have been checked."`
	Parallel   int   `default:"${cores}" help:"How many runs at a time."`
	KeepGoing  bool  `help:"Go on after a violation."`

	Scenario   string `type:"existingfile" placeholder:"FILE" help:"Run this scenario in place of random ones, and keep its log."`
	Times      int    `default:"1" help:"With --scenario: run it this often, or until it fails."`
	CPUProfile string `name:"cpu-profile" type:"path" placeholder:"FILE" help:"With --scenario: write a profile."`

	Planted  []string      `placeholder:"NAME" help:"Plant each of these bugs in turn, or 'all', and time how long random seeds take to find it. With --scenario, that must find it."`
	Source   string        `type:"path" default:"." hidden:"" help:"The root of the source, for --planted."`
	Patience time.Duration `default:"5m" help:"With --planted: how long to look for each."`

	Evidence string `type:"path" placeholder:"DIR" help:"Where the scenario and log of a failed run go. By default a new temporary folder."`

	binary string
}

func (o *options) Validate() error {
	if o.Seed < 0 || o.Faults < 1 || o.Parallel < 1 || o.Times < 1 || o.Patience <= 0 {
		return errors.New("--seed must not be negative; --faults, --parallel, --times and --patience must be positive")
	}
	return nil
}

func main() {
	simulation.ServeIfWorker()
	var o options
	kong.Parse(&o, kong.Name("test/simulate"), kong.Vars{"cores": fmt.Sprint(runtime.NumCPU())})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	passed, err := o.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "simulate:", err)
		os.Exit(2)
	} else if !passed {
		os.Exit(1)
	}
}

func (o *options) run(ctx context.Context) (passed bool, err error) {
	if o.binary, err = os.Executable(); err != nil {
		return false, err
	}
	if o.Evidence == "" {
		o.Evidence = filepath.Join(os.TempDir(), fmt.Sprint("tally-simulation-", os.Getpid()))
	}
	switch {
	case len(o.Planted) > 0:
		return o.hunt(ctx)
	case o.Scenario != "":
		return o.replay(ctx)
	}
	return o.explore(ctx)
}
