package simulation

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"tally/test/simulation/scenario"
)

const (
	sliceFaults = 2000
	// leastOperationsPerFault keeps a cluster that hardly answers from passing.
	leastOperationsPerFault = 20
)

func TestMain(m *testing.M) {
	ServeIfWorker()
	os.Exit(m.Run())
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// evidenceDir outlives a test that fails.
func evidenceDir(t *testing.T) string {
	dir := must(os.MkdirTemp("", "tally-simulation-"))(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the scenario and its log are in", dir)
		} else {
			_ = os.RemoveAll(dir)
		}
	})
	return dir
}

func run(t *testing.T, text string) Outcome {
	t.Helper()
	worker := Worker{Binary: must(os.Executable())(t), EvidenceDir: evidenceDir(t)}
	return must(worker.RunAndSave(t.Context(), must(scenario.Parse(text))(t)))(t)
}

func TestSavedScenarios(t *testing.T) {
	paths := must(filepath.Glob("testdata/*.scenario"))(t)
	if len(paths) == 0 {
		t.Fatal("there are none")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".scenario"), func(t *testing.T) {
			t.Parallel()
			if outcome := run(t, string(must(os.ReadFile(path))(t))); outcome.Violation != "" || outcome.Abandoned > 0 {
				t.Errorf("%s\n%v", outcome.Violation, outcome.Figures)
			}
		})
	}
}

func TestRandomSeeds(t *testing.T) {
	campaign := Campaign{Binary: must(os.Executable())(t), EvidenceDir: evidenceDir(t), FirstSeed: 1, Parallel: runtime.GOMAXPROCS(0)}
	campaign.Continue = func(outcome Outcome, total Figures) bool {
		if outcome.Violation != "" {
			t.Errorf("seed %d failed:\n%s", outcome.Scenario.Seed, outcome.Text())
		}
		return !t.Failed() && total.FaultCount() < sliceFaults
	}
	total := must(campaign.Run(t.Context()))(t)
	if t.Log("from seed 1:", total); total.Operations.Answered < leastOperationsPerFault*total.FaultCount() {
		t.Error("too few operations were answered")
	}
}

func TestRunsUnderWayAreNotDropped(t *testing.T) {
	campaign := Campaign{Binary: must(os.Executable())(t), FirstSeed: 1, Parallel: 2, Continue: func(Outcome, Figures) bool { return false }}
	if total := must(campaign.Run(t.Context()))(t); total.Runs != campaign.Parallel {
		t.Errorf("%d of %d runs were judged", total.Runs, campaign.Parallel)
	}
}

func TestOnlyFaultsThatTakeEffectCount(t *testing.T) {
	outcome := run(t, `
		+0s expect-service all
		+0s crash n1 for 2s
		+1ms crash n1 for 1s        # it is down already
		+0s hang-disk n1 for 1s     # nothing uses the disk
		+0s cut n2 n7 for 1s        # nothing uses the link
		+0s lose all all digest for 1s
		+0s promote n2
		+0s delay n2 n3 5ms for 1s
		+2s expect-service all`)
	if faults := outcome.Faults; outcome.Violation != "" || faults[scenario.Crash] != 1 || faults[scenario.Delay] != 1 || outcome.FaultCount() != 2 {
		t.Errorf("counted %v, with the violation %q", faults, outcome.Violation)
	}
}

func TestUnmetExpectationIsAViolation(t *testing.T) {
	outcome := run(t, `
		+0s expect-service all
		+0s crash n1,n2
		+0s expect-service n3 within 5s`)
	if want := "no service through [n3] for 5s"; outcome.Violation != want || !strings.Contains(outcome.Log, "crash n1,n2") {
		t.Errorf("got %q, want %q and a log", outcome.Violation, want)
	}
}
