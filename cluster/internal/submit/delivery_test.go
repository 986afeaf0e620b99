package submit

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/link"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

func TestAnOldRequestDoesNotTakeAYoungOneWithIt(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, _ func(string) (string, error)) {
		l.slowDown(100*time.Millisecond, 0)
		var clients sync.WaitGroup
		send := func(patience time.Duration, want string) {
			clients.Go(func() {
				started := time.Now()
				response, err := l.batcher.Execute(requestOf("INCR n"), started.Add(patience))
				if string(response.Replies) != want || errors.Is(err, fsm.ErrNotApplied) || time.Since(started) > patience+timing.Default().Retry {
					t.Errorf("with %s to wait, got %q, %v after %s", patience, response.Replies, err, time.Since(started))
				}
			})
			synctest.Wait()
		}
		send(timeout, ":1\r\n") // the other three share the next batch
		send(150*time.Millisecond, "")
		send(180*time.Millisecond, "")
		send(timeout, ":4\r\n")
		clients.Wait()
	})
}

// recorder keeps a copy of every proposal.
type recorder struct {
	*flakyLeader
	proposals [][]byte
}

func (r *recorder) Call(ctx context.Context, id string, method link.Method, payload []byte) ([]byte, error) {
	if method == link.MethodPropose {
		r.proposals = append(r.proposals, payload)
	}
	return r.flakyLeader.Call(ctx, id, method, payload)
}

// A copy of the last batch gets its saved result, and an older one is ignored. A copy of the registration in force
// keeps its sequence, and that of an earlier one doesn't bring its origin back.
func TestLateRepeatedAndReorderedCopiesChangeNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{flakyLeader: &flakyLeader{machine: fsm.New()}}
		b := startBatcher(t, r, r.diskLow.Load, nil)
		count := func(want string) {
			t.Helper()
			if response, err := b.Execute(requestOf("INCR n"), time.Now().Add(timeout)); string(response.Replies) != want {
				t.Fatalf("got %q, %v, want %q", response.Replies, err, want)
			}
			time.Sleep(time.Second) // of virtual time, in which the batcher comes to rest
			synctest.Wait()
			copies := slices.Clone(r.proposals)
			slices.Reverse(copies)
			for _, proposal := range slices.Concat(copies, r.proposals) {
				if _, err := r.apply(proposal); err != nil {
					t.Fatal(err)
				}
			}
		}
		count(":1\r\n")
		count(":2\r\n")
		_, _ = r.apply(fsm.Registration{Member: fsm.Member{ID: "a", Level: fsm.Level, Boot: 3}, Origin: 99}.Encode())
		count("") // the origin has ended, so the batcher registers again
		count(":3\r\n")
		count(":4\r\n")
	})
}

type refuser struct{ calls int }

func (r *refuser) Call(context.Context, string, link.Method, []byte) ([]byte, error) {
	if r.calls++; r.calls == 1 {
		return []byte{byte(fsm.OutcomeApplied), 0}, nil // the registration
	}
	return nil, link.ErrRefused
}

// In a busy loop, virtual time would stand still and the test would never end.
func TestARefusedReleaseIsRetriedWithPauses(t *testing.T) {
	r := &refuser{}
	synctest.Test(t, func(t *testing.T) {
		startBatcher(t, r, func() bool { return false }, nil).Release(7)
		time.Sleep(2 * releaseEvery)
	})
	if r.calls < 3 || r.calls > int(2*releaseEvery/timing.Default().Retry) {
		t.Errorf("%d calls", r.calls)
	}
}
