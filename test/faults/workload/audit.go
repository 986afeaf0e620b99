package workload

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"tally/test/faults/history"
	"tally/test/internal/rig"
)

const auditPipeline = 500

// Audit follows Stop, on a healthy cluster. It sends every ONCE again and reads every object, so
// that a lost write shows even where no client happened to look.
func (w *Workload) Audit(t testing.TB, node *rig.Node) {
	t.Helper()
	s := &session{w: w, id: len(w.posts) * clientsPerNode, conn: node.Dial()}
	defer s.close()
	rig.Eventually(t, "every ONCE to be answered", func() error {
		return allDone(s.exchange(w.onces.takeUnanswered()...))
	})
	outlastWindows(t, node)
	calls := slices.Clone(w.onces.answered)
	for _, o := range w.objects.all {
		read := o.read()
		if o.kind.expires {
			read.input.Action = history.Gone
		}
		calls = append(calls, read)
	}
	for chunk := range slices.Chunk(calls, auditPipeline) {
		rig.Eventually(t, "the audit's replies", func() error {
			var attempts []attempt
			for _, c := range chunk {
				attempts = append(attempts, s.begin(c))
			}
			return allDone(s.exchange(attempts...))
		})
	}
}

func allDone(outputs []history.Output) error {
	for _, output := range outputs {
		if output.Outcome != history.Done {
			return fmt.Errorf("an outcome is %s", output.Outcome)
		}
	}
	return nil
}

// outlastWindows waits, by the cluster's clock, until every short window has ended.
func outlastWindows(t testing.TB, node *rig.Node) {
	t.Helper()
	const key = "last-window"
	rig.Eventually(t, "a last window to begin", func() error {
		_, err := node.Try("SET", key, "1", "PX", decimal(shortWindowMs))
		return err
	})
	rig.Eventually(t, "the last window to end", func() error {
		if node.Counter(key) != 0 {
			return errors.New("it still exists")
		}
		return nil
	})
}
