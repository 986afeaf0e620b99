//go:build linux

// Package faults tries to break Tally's promises with real processes. See docs/testing.md.
package faults

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"tally/test/internal/history"
	"tally/test/internal/rig"
)

var (
	firstSeed   = flag.Uint64("seed", 1, "the seed of the first run")
	runs        = flag.Int("runs", 0, "how many random schedules to run, each with a new cluster and the next seed")
	stepsPerRun = flag.Int("steps", 20, "steps in each random schedule, with one to four faults each")
	logLevel    = flag.String("log-level", "info", "the nodes' --log-level")
)

// leastAnsweredPerStep keeps a cluster that hardly answers from passing.
const leastAnsweredPerStep = 200

func TestMain(m *testing.M) { rig.Main(m) }

// A report is what came of one run.
type report struct {
	injected        map[string]int
	operations      history.Counts
	slowestRecovery time.Duration
	withoutNetwork  bool
}

// TestFixedSchedule meets every kind of fault.
func TestFixedSchedule(t *testing.T) {
	r := run(t, build(t), *firstSeed, tour())
	if t.Log(r); r.withoutNetwork {
		t.Skip("the other faults passed, but those of the network need root, /dev/net/tun, ip and nsenter")
	}
}

func TestRandomSchedules(t *testing.T) {
	if *runs == 0 {
		t.Skip("takes about a minute for each run: pass -runs")
	}
	binary := build(t)
	var mu sync.Mutex
	total := report{injected: map[string]int{}}
	t.Cleanup(func() { t.Log(total) })
	for i := range *runs {
		seed := *firstSeed + uint64(i)
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			r := run(t, binary, seed, repeat(*stepsPerRun, anything))
			t.Logf("%d faults, operations %+v", r.faults(), r.operations)
			mu.Lock()
			defer mu.Unlock()
			total.add(r)
		})
	}
}

// run takes a new cluster through the steps. Every fourth seed has five nodes, and every fifth a secret.
func run(t *testing.T, binary string, seed uint64, steps []scenario) report {
	size := 3
	if seed%4 == 0 {
		size = 5
	}
	t.Logf("seed %d, %d nodes", seed, size)
	w := newWorld(t, binary, seed, size, seed%5 == 0)
	defer w.close()
	defer w.keepEvidence(seed)
	w.follow(seed, steps)
	w.conclude(len(steps) * leastAnsweredPerStep)
	return report{w.injected, w.load.History.Counts(), w.slowestRecovery, w.network == nil}
}

// conclude ends the load, has the cluster account for all of it, and checks the history.
func (w *world) conclude(leastAnswered int) {
	w.load.Stop()
	if counts := w.load.History.Counts(); counts.Answered < leastAnswered {
		w.t.Errorf("too few operations were answered: %+v", counts)
	}
	must(w.t, w.load.Audit(w.victim().Node))
	if err := w.load.Surprise(); err != nil {
		w.t.Errorf("a reply that no fault explains: %v", err)
	}
	w.findings = w.load.History.Check()
	for _, finding := range w.findings {
		w.t.Error(finding)
	}
	w.verify()
}

// keepEvidence saves what it takes to understand a failure, in a directory that outlives the test.
func (w *world) keepEvidence(seed uint64) {
	if !w.t.Failed() {
		return
	}
	dir, err := os.MkdirTemp("", fmt.Sprintf("tally-faults-seed%d-", seed))
	must(w.t, err)
	w.t.Logf("seed %d failed; its schedule, logs and pictures are in %s", seed, dir)
	w.saveLogs(dir)
	for _, finding := range w.findings {
		must(w.t, finding.Save(dir))
	}
}

func (r report) faults() (sum int) {
	for _, count := range r.injected {
		sum += count
	}
	return sum
}

func (r *report) add(other report) {
	for fault, count := range other.injected {
		r.injected[fault] += count
	}
	r.operations.Answered += other.operations.Answered
	r.operations.Unknown += other.operations.Unknown
	r.operations.Refused += other.operations.Refused
	r.slowestRecovery = max(r.slowestRecovery, other.slowestRecovery)
}

func (r report) String() string {
	text := fmt.Sprintf("in all: %d faults, operations %+v, slowest recovery %v", r.faults(), r.operations, r.slowestRecovery.Round(time.Millisecond))
	for _, fault := range slices.Sorted(maps.Keys(r.injected)) {
		text += fmt.Sprintf("\n%5d %s", r.injected[fault], fault)
	}
	return text
}
