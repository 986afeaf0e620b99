package submit

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const batchTime = 2 * time.Millisecond

func TestBusyClientsComeToShareEachBatch(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		const clients, turns = 40, 200
		l.slowDown(batchTime, 0)
		var running sync.WaitGroup
		for i := range clients {
			running.Go(func() {
				for range turns {
					time.Sleep(time.Duration(i+1) * 20 * time.Microsecond)
					if _, err := do("INCR n"); err != nil {
						t.Error(err)
					}
				}
			})
		}
		if running.Wait(); l.calls() > turns*11/10 {
			t.Errorf("%d turns took %d batches", turns, l.calls())
		}
	})
}

func TestALoneClientIsNeverHeldBack(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		l.slowDown(batchTime, 0)
		for turn := range 50 {
			time.Sleep(time.Duration(turn) * batchTime / 20)
			started := time.Now()
			if _, err := do("INCR n"); err != nil || time.Since(started) != batchTime {
				t.Fatalf("got %v after %s", err, time.Since(started))
			}
		}
	})
}

func TestClientsAtTheirOwnPaceAreSeldomHeldBack(t *testing.T) {
	for _, gap := range []time.Duration{30 * time.Microsecond, 300 * time.Microsecond, 1500 * time.Microsecond} {
		scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
			l.slowDown(batchTime, 0)
			requests := int(3000 * batchTime / gap)
			var held atomic.Int64
			var running sync.WaitGroup
			for range requests {
				running.Go(func() {
					// Without a wait, a request sits out the batch under way and then its own.
					started := time.Now()
					if _, err := do("INCR n"); err != nil || time.Since(started) > 2*batchTime {
						held.Add(1)
					}
				})
				time.Sleep(gap)
			}
			if running.Wait(); int(held.Load()) > requests/20 {
				t.Errorf("at one every %s, %d of %d requests were held back", gap, held.Load(), requests)
			}
		})
	}
}

func TestAStallEndsTheRest(t *testing.T) {
	q := &queue{waiters: make([]*waiter, 4)}
	g := gatherer{rest: maxGatherRest}
	if g.gather(t.Context(), q, 2, 2, 2*batchTime, batchTime); g.held {
		t.Error("a batch of about the usual length ended the rest")
	}
	if g.gather(t.Context(), q, 2, 2, 20*batchTime, batchTime); !g.held {
		t.Error("the gatherer rests on after a stall")
	}
}
