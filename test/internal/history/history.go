package history

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	checkTimeout = time.Minute // for each object
	maxFindings  = 3
)

// An Operation is a call and what came of it.
type Operation struct {
	Client   int
	Input    Input
	Output   Output
	Called   time.Duration
	Returned time.Duration // for Unknown, when it was settled; 0 if never
}

// A History is safe for concurrent use.
type History struct {
	start  time.Time
	latest atomic.Int64 // the time.Duration that Now gave last

	mu       sync.Mutex
	byObject map[string][]Operation
	counts   Counts
}

// Counts are the operations of a history by their outcome.
type Counts struct{ Answered, Unknown, Refused int }

// New returns an empty history whose time starts now.
func New() *History { return &History{start: time.Now(), byObject: map[string][]Operation{}} }

// Now returns the history's time. It rises with each call, so that events keep their order while a simulated clock stands still.
func (h *History) Now() time.Duration {
	for {
		latest := h.latest.Load()
		if now := max(time.Since(h.start), time.Duration(latest+1)); h.latest.CompareAndSwap(latest, int64(now)) {
			return now
		}
	}
}

// Record adds an operation. A refused one is only counted, so any effect that it had is a violation.
func (h *History) Record(op Operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch op.Output.Outcome {
	case Refused:
		h.counts.Refused++
		return
	case Unknown:
		h.counts.Unknown++
		if action := op.Input.Action; action != Add && action != Swap && action != Seal {
			return
		}
	default:
		h.counts.Answered++
	}
	h.byObject[op.Input.Object] = append(h.byObject[op.Input.Object], op)
}

// Counts returns the counts so far.
func (h *History) Counts() Counts {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.counts
}

// A Finding is an object whose history is not linearizable, or for which the checker gave no verdict.
type Finding struct {
	Object  string
	Illegal bool

	operations []porcupine.Operation
}

// Check checks each object by itself and returns the first few findings.
func (h *History) Check() (findings []Finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, object := range slices.Sorted(maps.Keys(h.byObject)) {
		var operations []porcupine.Operation
		for _, op := range h.byObject[object] {
			if op.Returned == 0 {
				op.Returned = math.MaxInt64
			}
			operations = append(operations, porcupine.Operation{
				ClientId: op.Client, Input: op.Input, Output: op.Output, Call: int64(op.Called), Return: int64(op.Returned),
			})
		}
		if result := porcupine.CheckOperationsTimeout(model, operations, checkTimeout); result != porcupine.Ok {
			if findings = append(findings, Finding{object, result == porcupine.Illegal, operations}); len(findings) == maxFindings {
				break
			}
		}
	}
	return findings
}

func (f Finding) String() string {
	if f.Illegal {
		return "the history of " + f.Object + " is not linearizable"
	}
	return "the checker gave no verdict on " + f.Object
}

// Save writes the object's operations and Porcupine's picture of them into dir.
func (f Finding) Save(dir string) error {
	var text strings.Builder
	for _, op := range f.operations {
		fmt.Fprintf(&text, "%9.4f %9.4f client %2d  %s\n", time.Duration(op.Call).Seconds(), time.Duration(op.Return).Seconds(),
			op.ClientId, model.DescribeOperation(op.Input, op.Output))
	}
	if err := os.WriteFile(filepath.Join(dir, f.Object+".txt"), []byte(text.String()), 0o644); err != nil {
		return err
	}
	_, info := porcupine.CheckOperationsVerbose(model, f.operations, checkTimeout)
	return porcupine.VisualizePath(model, info, filepath.Join(dir, f.Object+".html"))
}
