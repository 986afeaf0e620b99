package simulation

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tally/test/simulation/scenario"
)

const (
	workerVariable = "TALLY_SIMULATION_WORKER"
	// standstillLimit is real time. Simulated time stands still while a goroutine spins or waits for a mutex.
	standstillLimit = 20 * time.Second
)

// A Worker runs each scenario in a process of its own. So a panic is a report like any
// other, and goroutines that raft leaves behind need not end before the bubble does.
type Worker struct {
	Binary      string `json:"-"` // a program that calls ServeIfWorker first of all
	WantLog     bool   // even without a violation
	EvidenceDir string // if set, it gets the operations of a history that is not linearizable
	CPUProfile  string // if set, the file to write
}

// Run returns an error only if the scenario could not be run to an outcome.
func (w Worker) Run(ctx context.Context, s scenario.Scenario) (report Report, err error) {
	options, err := json.Marshal(w)
	if err != nil {
		return report, err
	}
	var stdout, stderr bytes.Buffer
	child := exec.CommandContext(ctx, w.Binary)
	// One thread is the fastest for a bubble, whose goroutines wake each other all the time.
	child.Env = append(os.Environ(), workerVariable+"="+string(options), "GOMAXPROCS=1", "GOGC=400", "GODEBUG=asyncpreemptoff=1")
	child.Stdin, child.Stdout, child.Stderr = strings.NewReader(s.String()), &stdout, &stderr
	err = child.Run()
	switch {
	case ctx.Err() != nil:
		return report, ctx.Err()
	case err == nil:
		err = json.Unmarshal(stdout.Bytes(), &report)
	case child.ProcessState != nil:
		cause, _, _ := strings.Cut(stderr.String(), "\n")
		return Report{Violation: "the process died: " + cmp.Or(cause, err.Error()), Log: stdout.String() + stderr.String()}, nil
	}
	return report, err
}

// ServeIfWorker never returns in a process that a Worker has started.
func ServeIfWorker() {
	if options := os.Getenv(workerVariable); options != "" {
		// Only a testing.T can start a bubble.
		testing.Main(nil, []testing.InternalTest{{Name: "Scenario", F: func(t *testing.T) { serve(t, options) }}}, nil, nil)
	}
}

func serve(t *testing.T, options string) {
	must := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	var worker Worker
	must(json.Unmarshal([]byte(options), &worker))
	text, err := io.ReadAll(os.Stdin)
	must(err)
	s, err := scenario.Parse(string(text))
	must(err)
	if worker.CPUProfile != "" {
		file, err := os.Create(worker.CPUProfile)
		must(err)
		must(pprof.StartCPUProfile(file))
	}
	// These channels are outside the bubble, so simulated time stops while the director waits on one.
	built, played, never := make(chan *world), make(chan struct{}), make(chan struct{})
	go func() {
		report, err := worker.judge(<-built, played)
		pprof.StopCPUProfile()
		must(cmp.Or(err, json.NewEncoder(os.Stdout).Encode(report)))
		os.Exit(0)
	}()
	synctest.Test(t, func(*testing.T) {
		w := newWorld(s, newJournal())
		built <- w
		w.play()
		synctest.Wait()
		w.journal.update(func(r *Report) {
			if r.Runs, r.Simulated = 1, time.Since(w.journal.began); w.lostMajority {
				r.Abandoned = 1
			}
		})
		close(played)
		<-never
	})
}

// judge runs outside the bubble, where the checker's timeout is real.
func (worker Worker) judge(w *world, played <-chan struct{}) (report Report, err error) {
	stacks := awaitPlayed(w.journal, played)
	w.journal.update(func(r *Report) { report = *r })
	report.Operations = w.load.History.Counts()
	if stacks != "" {
		report.Violation = "simulated time stands still: a goroutine spins, or waits for a mutex whose holder sleeps"
	}
	if report.Violation == "" {
		if findings := w.load.History.Check(); len(findings) > 0 {
			if report.Violation = findings[0].String(); worker.EvidenceDir != "" {
				err = cmp.Or(os.MkdirAll(worker.EvidenceDir, 0o755), findings[0].Save(worker.EvidenceDir))
			}
		}
	}
	if report.Violation != "" || worker.WantLog {
		report.Log = w.journal.text() + stacks
	}
	return report, err
}

// awaitPlayed returns the stacks of all goroutines if the run gets stuck.
func awaitPlayed(j *journal, played <-chan struct{}) string {
	for progress := int64(-1); progress != j.progress.Load(); {
		progress = j.progress.Load()
		select {
		case <-played:
			return ""
		case <-time.After(standstillLimit):
		}
	}
	var stacks strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2) // a Builder takes everything
	return stacks.String()
}
