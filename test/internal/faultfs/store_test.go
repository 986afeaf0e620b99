package faultfs

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// The node's store is tested here, through a program, because neither package may import the other.
const workloadPackage = "tally/cluster/internal/store/testdata/workload"

// A trial takes a data directory through the workload's steps, under faults.
type trial struct {
	t       *testing.T
	program string
	start   string   // "new" or "restored"
	states  []string // before the first step and after each, in a run without faults
	disk    *FS
	done    int // steps known to be done: none of them may be undone
}

// run opens the directory and does the steps from first up to end. It returns the states that were printed.
func (tr *trial) run(path string, first, end int) (states []string, finished bool) {
	tr.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(tr.program, path, tr.start, strconv.Itoa(first), strconv.Itoa(end))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if err != nil && (strings.Count(stderr.String(), "\n") != 1 || !strings.HasPrefix(stderr.String(), "cannot ")) {
		tr.t.Fatalf("after step %d, want one line about the disk, got %v: %s", tr.done, err, &stderr)
	}
	return slices.Collect(strings.Lines(stdout.String())), err == nil
}

// advance goes on until fault stops it. That strikes before the given sync, when the most is at stake.
func (tr *trial) advance(atSync int, fault func()) {
	var count atomic.Int64
	tr.disk.SetHook(func(op Op) {
		if op.Kind == Sync && count.Add(1) == int64(atSync) {
			fault()
		}
	})
	defer tr.disk.SetHook(nil)
	states, _ := tr.run(tr.disk.at("data"), tr.done, len(tr.states))
	if !slices.Equal(states, tr.states[tr.done:][:len(states)]) {
		tr.t.Fatalf("from step %d: got %q", tr.done, states)
	}
	tr.done += max(len(states)-1, 0)
}

// check wants the directory to open, with the interrupted step done wholly or not at all.
func (tr *trial) check() {
	tr.t.Helper()
	states, opened := tr.run(tr.disk.at("data"), 0, 0)
	if !opened {
		tr.t.Fatalf("after step %d the directory doesn't open", tr.done)
	}
	step := slices.Index(tr.states, states[0])
	if step != tr.done && step != tr.done+1 {
		tr.t.Fatalf("after step %d: got the state of step %d: %s", tr.done, step, states[0])
	}
	tr.done = step
}

func (tr *trial) strike(random *rand.Rand) {
	atSync := 1 + random.IntN(3<<random.IntN(4)) // mostly soon, but late enough at times for the longest step
	switch random.IntN(6) {
	case 0:
		tr.advance(atSync, tr.disk.PowerOff)
		must(tr.t, tr.disk.Reboot())
	case 1:
		tr.advance(atSync, func() { tr.disk.SetFull(true) })
		tr.disk.SetFull(false)
	case 2:
		// Unsynced data outlives the process. Once the next has served it, it must outlive the power too.
		tr.advance(atSync, func() { tr.disk.FailWrites(true) })
		tr.disk.FailWrites(false)
		tr.check()
		must(tr.t, tr.disk.Reboot())
	default:
		tr.advance(atSync, tr.disk.PowerOff)
		must(tr.t, tr.disk.RebootTorn(random.Uint64()))
	}
	tr.check()
}

func TestStoreSurvivesPowerLossAndFailedWrites(t *testing.T) {
	Mount(t) // skips before the build
	program := filepath.Join(t.TempDir(), "workload")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, workloadPackage).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, start := range []string{"new", "restored"} {
		states, finished := (&trial{t: t, program: program, start: start}).run(t.TempDir(), 0, 1000)
		if !finished || len(states) < 10 {
			t.Fatalf("without faults: %q", states)
		}
		for seed := range uint64(*seeds) {
			t.Run(start+"/seed "+strconv.FormatUint(seed, 10), func(t *testing.T) {
				tr := &trial{t: t, program: program, start: start, states: states, disk: Mount(t)}
				random := rand.New(rand.NewPCG(seed, uint64(len(start))))
				faults := 0
				for ; tr.done < len(states)-1; faults++ {
					tr.strike(random)
				}
				t.Log(faults, "faults")
			})
		}
	}
}

var seeds = flag.Int("seeds", 6, "seeds for each kind of data directory in the store's power-loss test")
