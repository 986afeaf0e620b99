package submit

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/leadership"
	"tally/cluster/internal/link"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

const timeout = 2500 * time.Millisecond

type fault int

const (
	none       fault = iota
	refusing         // nothing reaches the log
	loseAnswer       // once: the entry is applied and its answer lost
	holding          // entries are kept back, to be applied later
)

// flakyLeader is a real state machine behind a link that fails on demand.
type flakyLeader struct {
	mu      sync.Mutex
	machine *fsm.Machine
	fault   fault
	held    [][]byte
	methods []link.Method
	delay   time.Duration // of each answer
	perMiB  time.Duration // more, for a large batch

	diskLow     atomic.Bool // for the stamps, and for the batcher
	loggedBytes int
	replica     *fsm.Machine // the batcher's own; machine unless a test sets one that is behind
	batcher     *Batcher
}

func (l *flakyLeader) set(f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = f
}

func (l *flakyLeader) slowDown(delay, perMiB time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delay, l.perMiB = delay, perMiB
}

func (l *flakyLeader) calls() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.methods)
}

func (l *flakyLeader) latency(payload []byte) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.delay + time.Duration(len(payload)>>20)*l.perMiB
}

func (l *flakyLeader) apply(proposal []byte) ([]byte, error) {
	l.loggedBytes += len(proposal)
	return l.machine.Apply(l.machine.Index()+1, fsm.Stamp{TimeMs: 1, DiskLow: l.diskLow.Load()}.Entry(proposal))
}

func (l *flakyLeader) Call(ctx context.Context, _ string, method link.Method, payload []byte) ([]byte, error) {
	if !timing.SleepUnless(ctx.Done(), l.latency(payload)) {
		return nil, ctx.Err()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.methods = append(l.methods, method)
	if method == link.MethodRead {
		_, payload, _ = decodeRead(payload)
		if result, ok := l.machine.Read(payload, 1); ok && l.fault == none {
			return result, nil
		}
	}
	switch l.fault {
	case refusing:
		return nil, link.ErrNotDone
	case holding:
		l.held = append(l.held, payload)
		return nil, context.DeadlineExceeded
	case loseAnswer:
		l.fault = none
		_, _ = l.apply(payload)
		return nil, context.Canceled
	default:
		return l.apply(payload)
	}
}

// startBatcher returns a registered batcher of the node "a", which runs until the test ends.
func startBatcher(t *testing.T, leader Caller, diskLow func() bool, repeat func([]byte) ([]byte, bool)) *Batcher {
	leaders := leadership.New(t.Context())
	leaders.Follow("leader", 1)
	router := NewRouter(t.Context(), leader, leaders, slog.New(slog.DiscardHandler))
	var boot uint64
	b := NewBatcher(BatcherConfig{
		Level: func() int { return 1 }, DiskLow: diskLow, Repeat: repeat, Timing: timing.Default(), Log: slog.New(slog.DiscardHandler),
		Router: router, Confirm: func() ReadConfirmation { return ReadConfirmation{"a", 1} }, Sent: func(int) {}, Fail: func(err error) { t.Error(err) },
		Register: func() (fsm.Registration, error) {
			boot++
			return fsm.Registration{Member: fsm.Member{ID: "a", Name: "a", Level: fsm.Level, Boot: 2 * boot}, Origin: boot}, nil
		},
	})
	go b.Run(t.Context())
	synctest.Wait()
	return b
}

// requestOf makes a step of each line. Commands between "MULTI " and the end of a line, with ";" between them, are a transaction.
func requestOf(lines ...string) *fsm.Request {
	var request fsm.Request
	for _, line := range lines {
		commands, isTransaction := strings.CutPrefix(line, "MULTI ")
		if !isTransaction {
			request.Add(bytes.Fields([]byte(line)))
			continue
		}
		var transaction fsm.Transaction
		for command := range strings.SplitSeq(commands, ";") {
			transaction.Add(bytes.Fields([]byte(command)))
		}
		request.AddTransaction(&transaction, 0, 0)
	}
	return &request
}

// scenario runs a test in virtual time, with a registered batcher.
func scenario(t *testing.T, test func(t *testing.T, l *flakyLeader, do func(string) (string, error))) {
	synctest.Test(t, func(t *testing.T) {
		l := &flakyLeader{machine: fsm.New()}
		l.replica = l.machine
		l.batcher = startBatcher(t, l, l.diskLow.Load, func(batch []byte) ([]byte, bool) { return l.replica.Repeat(batch) })
		test(t, l, func(command string) (string, error) {
			deadline := time.Now().Add(timeout)
			response, err := l.batcher.Execute(requestOf(strings.Split(command, "\n")...), deadline)
			if late := time.Since(deadline); late > timing.Default().Retry {
				t.Errorf("%.40s was answered %s late", command, late)
			}
			return string(response.Replies), err
		})
	})
}

func TestAResentBatchCountsOnce(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		l.set(loseAnswer)
		for _, want := range []string{":1\r\n", ":2\r\n"} {
			if got, err := do("INCR n"); got != want {
				t.Errorf("got %q, %v, want %q", got, err, want)
			}
		}
	})
}

func TestOnlyRequestsThatAreDueFailWhenNothingReachedALog(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		l.set(refusing)
		go func() {
			if _, err := do("INCRBY n 100"); !errors.Is(err, fsm.ErrNotApplied) {
				t.Errorf("the older request got %v", err)
			}
			l.set(none)
		}()
		time.Sleep(time.Second)
		if got, err := do("INCR n"); got != ":1\r\n" {
			t.Errorf("the younger request got %q, %v", got, err)
		}
	})
}

func TestASuccessSettlesWhatWasUnknown(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		l.set(holding)
		if _, err := do("INCR n"); err == nil || errors.Is(err, fsm.ErrNotApplied) {
			t.Fatalf("got %v, want an unknown outcome", err)
		}
		l.set(none)
		l.methods = nil
		before, _ := do("GET n")
		_, _ = l.apply(l.held[0])
		if after, _ := do("GET n"); before != "$-1\r\n" || after != before {
			t.Errorf("read %q and then %q", before, after)
		}
		if l.methods[0] != link.MethodPropose || l.methods[1] != link.MethodRead {
			t.Errorf("reads used methods %v; only the first must go through the log", l.methods)
		}
	})
}

func TestAnEndedOriginIsUnknownOnceAndThenReplaced(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		_, _ = l.apply(fsm.Registration{Member: fsm.Member{ID: "a", Level: fsm.Level, Boot: 3}, Origin: 99}.Encode())
		if _, err := do("INCR n"); !errors.Is(err, errOriginEnded) {
			t.Errorf("got %v", err)
		}
		if got, err := do("INCR n"); got != ":1\r\n" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestOverloadStillAnswersWhatItApplies(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		l.slowDown(330*time.Millisecond, 0)
		var answered, unknown atomic.Int32
		var clients sync.WaitGroup
		command := "SET k " + strings.Repeat("x", maxBatchBytes/2)
		for range 60 {
			clients.Go(func() {
				if _, err := do(command); err == nil {
					answered.Add(1)
				} else if !errors.Is(err, fsm.ErrNotApplied) {
					unknown.Add(1)
				}
			})
			time.Sleep(100 * time.Millisecond)
		}
		clients.Wait()
		if answered.Load() < 18 || unknown.Load() > answered.Load()/4 { // only the last few, with no fresher ones to send
			t.Errorf("%d answered and %d unknown", answered.Load(), unknown.Load())
		}
	})
}

func TestSmallRequestsGetATurnBetweenOutsizedOnes(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		const delay = 200 * time.Millisecond
		l.slowDown(delay, 0)
		var clients sync.WaitGroup
		for range 8 {
			clients.Go(func() { _, _ = do("SET k " + strings.Repeat("x", maxBatchBytes)) })
		}
		synctest.Wait()
		started := time.Now()
		if _, err := do("INCR n"); err != nil || time.Since(started) != 2*delay {
			t.Errorf("got %v after %s", err, time.Since(started))
		}
		clients.Wait()
	})
}

func TestOutsizedRequestsThatCannotMakeItAreNotSent(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		l.slowDown(5*time.Millisecond, 400*time.Millisecond)
		var answered, unknown atomic.Int32
		var clients sync.WaitGroup
		command, end := "SET k "+strings.Repeat("x", maxBatchBytes), time.Now().Add(15*time.Second)
		clients.Go(func() {
			for time.Now().Before(end) {
				if _, err := do("INCR n"); err != nil {
					t.Errorf("the small request got %v", err)
				}
			}
		})
		for ; time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
			clients.Go(func() {
				if _, err := do(command); err == nil {
					answered.Add(1)
				} else if !errors.Is(err, fsm.ErrNotApplied) {
					unknown.Add(1)
				}
			})
		}
		if clients.Wait(); answered.Load() < 35 || unknown.Load() > 4 {
			t.Errorf("%d answered and %d unknown", answered.Load(), unknown.Load())
		}
	})
}
