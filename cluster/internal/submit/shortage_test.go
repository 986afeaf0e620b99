package submit

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tally/fsm"
)

const (
	oom     = "-OOM command not allowed when free disk space < 'min-free-disk'.\r\n"
	aborted = "-EXECABORT Transaction discarded because of: OOM command not allowed when free disk space < 'min-free-disk'.\r\n"
	large   = 4 << 20
)

func (l *flakyLeader) logged() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.loggedBytes
}

func expect(t *testing.T, do func(string) (string, error), command, want string) {
	t.Helper()
	if got, err := do(command); got != want {
		t.Errorf("%.60q got %.200q, %v, want %q", command, got, err, want)
	}
}

func TestRefusedWritesStayOutOfTheLog(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		l.diskLow.Store(true)
		before, value := l.logged(), padding(large)
		expect(t, do, "INCR n", oom)
		expect(t, do, "SET k "+value, oom)
		expect(t, do, "EVAL return 0 "+value, oom)
		expect(t, do, "SCRIPT LOAD "+value, oom)
		expect(t, do, "MULTI DEL k;SET k "+value, aborted)
		expect(t, do, "GET k\nSET k "+value+"\nEXISTS k\nINCR k", "$-1\r\n"+oom+":0\r\n"+oom)
		if grown := l.logged() - before; grown > 0 {
			t.Errorf("the log grew by %d bytes", grown)
		}
		expect(t, do, "ONCE new SET k "+value, oom)
		expect(t, do, "ONCE "+value+" INCR n", oom)
		expect(t, do, "MULTI GET k;ONCE new SET k "+value, aborted)
		if grown := l.logged() - before; grown > 1<<10 {
			t.Errorf("the log grew by %d bytes", grown)
		}
	})
}

func TestLargeReadsAreServedWithoutTheLog(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		expect(t, do, "INCR n", ":1\r\n")
		l.diskLow.Store(true)
		before := l.logged()
		for range 3 {
			expect(t, do, "MGET n "+padding(large), "*2\r\n$1\r\n1\r\n$-1\r\n")
		}
		if grown := l.logged() - before; grown > 0 {
			t.Errorf("the log grew by %d bytes", grown)
		}
	})
}

func TestAMixedPipelineIsAnsweredInOrder(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		expect(t, do, "SET a 1\nONCE id INCR b\nSET huge "+padding(large), "+OK\r\n:1\r\n+OK\r\n")
		l.diskLow.Store(true)
		expect(t, do, "INCR a\nGET a\nONCE id INCR b\nONCE new INCR b\nMULTI INCR a\nMULTI DEL a\nGET a\nEVAL return(7) 0\nINCR a",
			oom+"$1\r\n1\r\n:1\r\n"+oom+aborted+"*1\r\n:1\r\n$-1\r\n:7\r\n"+oom)

		// The huge reply spends the entry's budget. Nothing behind the first unrun step may be answered.
		response, err := l.batcher.Execute(requestOf("GET huge", "INCR a", "DEL b", "INCR a"), time.Now().Add(timeout))
		if err != nil || response.Ran != 2 || !strings.HasSuffix(string(response.Replies), "x\r\n"+oom) {
			t.Errorf("%d steps ran, %v", response.Ran, err)
		}
	})
}

func TestARefusedTransactionEndsItsWatch(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, _ func(string) (string, error)) {
		l.diskLow.Store(true)
		var request fsm.Request
		var transaction fsm.Transaction
		transaction.Add([][]byte{[]byte("INCR"), []byte("n")})
		request.AddWatch(7, [][]byte{[]byte("n")})
		request.AddTransaction(&transaction, 7, 1)
		if response, err := l.batcher.Execute(&request, time.Now().Add(timeout)); string(response.Replies) != "+OK\r\n"+aborted {
			t.Errorf("got %q, %v", response.Replies, err)
		}
		if time.Sleep(2 * releaseEvery); len(l.machine.Watchers()) > 0 {
			t.Error("the watch is still held")
		}
	})
}

func TestALargeRepeatNeverGetsOOM(t *testing.T) {
	value := padding(large)
	for name, test := range map[string]struct {
		command, want string
		behind        bool
		served        int // of five in a row
	}{
		"from this replica":       {"ONCE id SET k " + value, "+OK\r\n", false, 5},
		"with the replica behind": {"ONCE id SET k " + value, "+OK\r\n", true, 1},
		"in a transaction":        {"MULTI SELECT 3;ONCE id SET k " + value, "*2\r\n+OK\r\n+OK\r\n", false, 1},
		"from a script":           {"EVAL return(redis.call('ONCE','id','SET','k',ARGV[1])) 0 " + value, "+OK\r\n", false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
				expect(t, do, test.command, test.want)
				if l.diskLow.Store(true); test.behind {
					l.replica = fsm.New()
				}
				before, started, served := l.logged(), time.Now(), 0
				for range 5 {
					if got, err := do(test.command); got == test.want {
						served++
					} else if !errors.Is(err, fsm.ErrNotApplied) {
						t.Errorf("got %q, %v", got, err)
					}
				}
				allowed := large + int(time.Since(started).Seconds()*allowanceBytesPerSecond) + 4<<10
				if grown := l.logged() - before; served < test.served || grown > allowed {
					t.Errorf("%d were served, and the log grew by %d bytes", served, grown)
				}
			})
		})
	}
}

func TestTheLogGrowsAtABoundedRate(t *testing.T) {
	const d = 4 * time.Second
	for name, command := range map[string]string{
		"large deletes": "DEL " + padding(1<<20),
		"timed reads":   "TTL " + padding(1<<20),
		"cached script": "EVALSHA sha 0 " + padding(1<<20),
		"small deletes": "DEL " + padding(8<<10),
		"new IDs":       strings.Repeat("ONCE new SET k "+padding(1<<10)+"\n", 50) + "INCR n",
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
				l.diskLow.Store(true)
				l.slowDown(batchTime, 0)
				var clients sync.WaitGroup
				end := time.Now().Add(d)
				flood := func(command string) {
					for request := requestOf(strings.Split(command, "\n")...); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
						_, _ = l.batcher.Execute(request, time.Now().Add(timeout))
					}
				}
				for range 8 {
					clients.Go(func() { flood(command) })
					clients.Go(func() { flood("GET " + padding(32<<10)) }) // would be most of the log if it shared the batches
				}
				for time.Now().Before(end) {
					expect(t, do, "DEL k", ":0\r\n")
					time.Sleep(100 * time.Millisecond)
				}
				if clients.Wait(); l.logged() > int((d+timeout).Seconds()*allowanceBytesPerSecond) || l.logged() < 1<<20 {
					t.Errorf("the log has %d bytes", l.logged())
				}
			})
		})
	}
}

func TestOnlyRequestsThatJoinedNoBatchAreRefused(t *testing.T) {
	scenario(t, func(t *testing.T, l *flakyLeader, do func(string) (string, error)) {
		l.slowDown(100*time.Millisecond, 0)
		l.set(loseAnswer)
		var clients sync.WaitGroup
		clients.Go(func() { expect(t, do, "INCR n", ":1\r\n") }) // applied, and then resent while the disk is low
		synctest.Wait()
		for i := range 3 {
			clients.Go(func() { expect(t, do, fmt.Sprint("SET k", i, " ", padding(large)), oom) })
		}
		time.Sleep(150 * time.Millisecond)
		l.diskLow.Store(true)
		if clients.Wait(); l.logged() > 1<<10 {
			t.Errorf("the log has %d bytes", l.logged())
		}
	})
}
