package workload

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"tally/test/internal/history"
)

const (
	auditPipeline = 500
	auditPatience = 30 * time.Second // for each step
	auditPause    = 20 * time.Millisecond
)

// Audit follows Stop, on a healthy cluster. It sends every ONCE again and reads every object, so
// that a lost write shows even where no client happened to look.
func (w *Workload) Audit(node Node) error {
	conn, err := node.Connect()
	if err != nil {
		return err
	}
	s := &session{w: w, id: len(w.posts) * w.pace.ClientsPerNode, conn: conn}
	defer s.close()
	err = retry("every ONCE to be answered", func() error { return allDone(s.exchange(w.onces.takeUnanswered()...)) })
	if err != nil {
		return err
	}
	if err := s.outlastWindows(); err != nil {
		return err
	}
	for chunk := range slices.Chunk(w.finalCalls(), auditPipeline) {
		err := retry("the audit's replies", func() error {
			var attempts []attempt
			for _, c := range chunk {
				attempts = append(attempts, s.begin(c))
			}
			return allDone(s.exchange(attempts...))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Abandon takes the place of Audit if the cluster will never serve again. Each ONCE without an answer stays in doubt.
func (w *Workload) Abandon() {
	for _, a := range w.onces.takeUnanswered() {
		a.op.Output, a.op.Returned = history.Output{Outcome: history.Unknown}, 0
		w.History.Record(a.op)
	}
}

func (w *Workload) finalCalls() []call {
	calls := slices.Clone(w.onces.answered)
	for _, o := range w.objects.all {
		if !w.uses(o.kind) {
			continue
		}
		read := o.read()
		if o.kind.expires {
			read.input.Action = history.Gone
		}
		calls = append(calls, read)
	}
	return calls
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
func (s *session) outlastWindows() error {
	const key = "last-window"
	err := retry("a last window to begin", func() error {
		_, err := s.conn.Do("SET", key, "1", "PX", decimal(shortWindowMs))
		return err
	})
	if err != nil {
		return err
	}
	return retry("the last window to end", func() error {
		exists, err := s.conn.Do("EXISTS", key)
		if err == nil && exists.Int != 0 {
			return errors.New("it still exists")
		}
		return err
	})
}

func retry(awaited string, try func() error) error {
	for deadline := time.Now().Add(auditPatience); ; time.Sleep(auditPause) {
		if err := try(); err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s: %w", auditPatience, awaited, err)
		}
	}
}
