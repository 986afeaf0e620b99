//go:build linux

package faults

import (
	"context"
	"errors"
	"flag"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tally/internal/client"
	"tally/internal/redistest"
	"tally/test/internal/rig"
)

const (
	countingClients = 8
	failoverKey     = "hits"
	// incrementsPerPhase are acknowledged before the failover, and again after it.
	incrementsPerPhase = 5000
)

// receipts are what the clients of one counter were told. They never resend.
type receipts struct {
	addr         atomic.Pointer[string] // where new connections go
	acknowledged atomic.Int64
	mu           sync.Mutex
	replies      map[int64]bool
}

// countThrough increments the counter at addr until fail has returned another address and the
// clients have counted there for a while. It returns how many acknowledged increments were lost:
// each leaves a reply that a later increment gets again.
func countThrough(t *testing.T, addr string, fail func() (successor string)) (acknowledged, lost int64) {
	c := &receipts{replies: map[int64]bool{}}
	c.addr.Store(&addr)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var clients sync.WaitGroup
	for range countingClients {
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pollInterval) {
				c.increment(ctx)
			}
		})
	}
	c.await(t, incrementsPerPhase)
	successor := fail()
	c.addr.Store(&successor)
	c.await(t, incrementsPerPhase)
	stop()
	clients.Wait()
	total, err := strconv.ParseInt(ask(t, successor, "GET", failoverKey).Text, 10, 64)
	must(t, err)
	lost = c.acknowledged.Load()
	for reply := range c.replies {
		if reply <= total {
			lost--
		}
	}
	return c.acknowledged.Load(), lost
}

func (c *receipts) increment(ctx context.Context) {
	addr := c.addr.Load()
	conn, err := client.Dial(ctx, *addr, client.Options{Timeout: clientTimeout})
	if err != nil {
		return
	}
	defer conn.Close()
	for ctx.Err() == nil && addr == c.addr.Load() {
		reply, err := conn.Do("INCR", failoverKey)
		if err != nil {
			return
		}
		c.mu.Lock()
		c.replies[reply.Int] = true
		c.mu.Unlock()
		c.acknowledged.Add(1)
	}
}

func (c *receipts) await(t *testing.T, more int64) {
	goal := c.acknowledged.Load() + more
	rig.Eventually(t, "increments", func() error {
		if c.acknowledged.Load() < goal {
			return errors.New("too few were acknowledged")
		}
		return nil
	})
}

func ask(t *testing.T, addr string, args ...string) client.Value {
	t.Helper()
	conn, err := client.Dial(t.Context(), addr, client.Options{Timeout: clientTimeout})
	must(t, err)
	defer conn.Close()
	value, err := conn.Do(args...)
	must(t, err)
	return value
}

// TestFailoverBesideRedis gives both the same trouble under the same load: the leader's copies
// stop following it, its clients stay with it for a moment, and then they move to a promoted copy.
var besideRedis = flag.Bool("beside-redis", false, "run TestFailoverBesideRedis")

func TestFailoverBesideRedis(t *testing.T) {
	if !*besideRedis {
		t.Skip("a comparison for the manual: pass -beside-redis")
	}
	const silence = 200 * time.Millisecond
	t.Run("redis", func(t *testing.T) {
		primary := redistest.Start(t, "--repl-diskless-sync-delay", "0")
		host, port, err := net.SplitHostPort(primary)
		must(t, err)
		replica := redistest.Start(t, "--replicaof", host, port)
		ask(t, primary, "SET", failoverKey, "0")
		rig.Eventually(t, "the replica to follow", func() error {
			if ask(t, replica, "EXISTS", failoverKey).Int == 0 {
				return errors.New("it lacks the counter")
			}
			return nil
		})
		acknowledged, lost := countThrough(t, primary, func() string {
			ask(t, replica, "REPLICAOF", "NO", "ONE")
			time.Sleep(silence)
			return replica
		})
		t.Logf("Redis lost %d of %d acknowledged increments", lost, acknowledged)
		if lost == 0 {
			t.Error("the count of lost increments shows nothing")
		}
	})
	t.Run("tally", func(t *testing.T) {
		c := rig.Start(t, 3)
		leader := c.Leader()
		followers := c.Others(leader)
		acknowledged, lost := countThrough(t, leader.Addr(), func() string {
			for _, follower := range followers {
				follower.Signal(syscall.SIGSTOP)
			}
			time.Sleep(silence)
			leader.Kill()
			for _, follower := range followers {
				follower.Thaw()
			}
			return c.Leader().Addr()
		})
		t.Logf("Tally lost %d of %d acknowledged increments", lost, acknowledged)
		if lost != 0 {
			t.Fail()
		}
	})
}
