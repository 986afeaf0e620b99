package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"tally/internal/client"
	"tally/test/internal/rig"
)

func TestKillingTheLeaderIsAPauseForTheSurvivors(t *testing.T) {
	const kills = 6
	c := rig.Start(t, 3)
	load := rig.StartLoad(t, "hits", clientsPerNode, c.Nodes...)
	for range kills {
		leader := c.Leader()
		load.Undisturbed(c.Others(leader), leader.Kill)
		load.Undisturbed(c.Others(leader), leader.Restart)
	}
	load.Stop()
	var open int64
	for _, n := range c.Nodes {
		counts := load.Counts(n)
		if counts.Unknown+counts.Refused > 0 {
			t.Errorf("%s gave errors: %+v", n.Name, counts)
		}
		open += counts.Open
		load.Check(n)
	}
	if open == 0 {
		t.Error("no kill caught a request under way")
	}
}

func TestKillingAllNodesLosesNoCountOrDeadline(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3)
	deadlineMs := time.Now().Add(time.Hour).UnixMilli()
	deadline := strconv.FormatInt(deadlineMs, 10)
	c.Nodes[0].Do("SET", "window", "7", "PXAT", deadline)
	c.Nodes[1].Do("HINCRBY", "endpoints", "/", "3")
	c.Nodes[2].Do("HPEXPIREAT", "endpoints", deadline, "FIELDS", "1", "/")

	for round, movePorts := range []bool{false, true} {
		load := rig.StartLoad(t, fmt.Sprint("hits", round), clientsPerNode, c.Nodes...)
		load.WaitProgress(200, c.Nodes...)
		c.Kill()
		load.Stop()
		if movePorts {
			for _, n := range c.Nodes {
				n.MovePorts()
			}
		}
		c.Start()
		for _, n := range c.Nodes {
			load.Check(n)
			conn := n.Dial()
			expect(t, conn, `"7"`, "GET", "window")
			expect(t, conn, ":"+deadline, "PEXPIRETIME", "window")
			expect(t, conn, `"3"`, "HGET", "endpoints", "/")
			expect(t, conn, "[:"+deadline+"]", "HPEXPIRETIME", "endpoints", "FIELDS", "1", "/")
		}
	}
}

func TestThawedLeaderServesNothingStale(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3)
	load := rig.StartLoad(t, "hits", clientsPerNode, c.Nodes...)
	for range 3 {
		old := c.Leader()
		readers := []*client.Conn{old.Dial(), old.Dial(), old.Dial()}
		for _, conn := range readers {
			expect(t, conn, "+PONG", "PING")
		}
		old.Freeze()
		rig.Leader(t, c.Others(old)...)
		load.WaitProgress(100, c.Others(old)...)

		// The reads wait in its sockets, so it meets them while it still
		// believes that it leads.
		floor := load.Highest()
		for _, conn := range readers {
			conn.Send("GET", "hits")
			if err := conn.Flush(); err != nil {
				t.Fatal(err)
			}
		}
		old.Thaw()
		for _, conn := range readers {
			value, err := conn.Receive()
			if count, _ := strconv.ParseInt(value.Text, 10, 64); err == nil && count < floor {
				t.Errorf("thawed %s read %v after %d was acknowledged", old.Name, value, floor)
			} else if err != nil && !rig.IsOutage(err) {
				t.Errorf("thawed %s: %v", old.Name, err)
			}
		}
		load.WaitProgress(50, c.Nodes...)
	}
	load.Check(c.Leader())
}

func TestSigtermHandsOverAndAnswersWhatWasAccepted(t *testing.T) {
	c := rig.Start(t, 3)
	load := rig.StartLoad(t, "hits", clientsPerNode, c.Nodes...)
	for range 2 {
		leader := c.Leader()
		load.Undisturbed(c.Others(leader), func() {
			leader.Terminate()
			if _, err := rig.FindLeader(c.Others(leader)...); err != nil {
				t.Errorf("%s left without handing over: %v", leader.Name, err)
			}
		})
		leader.Restart()
	}
	total := load.Check(c.Leader())
	var acknowledged int64
	for _, n := range c.Nodes {
		acknowledged += load.Counts(n).Acknowledged
	}
	if total != acknowledged {
		t.Errorf("the total is %d, but only %d INCRs were answered", total, acknowledged)
	}
}

func TestNodeWithoutQuorumAnswersWithErrorsInTime(t *testing.T) {
	for role, pick := range map[string]func(*rig.Cluster) *rig.Node{
		"leader":   (*rig.Cluster).Leader,
		"follower": (*rig.Cluster).Follower,
	} {
		t.Run(role, func(t *testing.T) {
			t.Parallel() // only with each other
			c := rig.Start(t, 3)
			survivor := pick(c)
			survivor.Do("MSET", "first", "1", "second", "1")
			for _, n := range c.Others(survivor) {
				n.Kill()
			}
			first := expectOutage(t, survivor, "first")
			second := expectOutage(t, survivor, "second")
			if second != "TRYAGAIN" {
				t.Errorf("an INCR that cannot have reached a log got %s", second)
			}

			expect(t, survivor.Dial(), "+PONG", "PING")
			if info, err := survivor.Info("raft"); err != nil || info["raft_role"] == "leader" || info["raft_leader"] != "" {
				t.Errorf("INFO without a quorum: %v, %v", info, err)
			}
			survivor.WaitHealthy()
			if status, _, err := survivor.Get("/readyz"); status != http.StatusServiceUnavailable {
				t.Errorf("/readyz without a quorum: %d, %v", status, err)
			}
			expectFailure(t, survivor.CLI("health"))

			c.Start()
			for key, code := range map[string]string{"first": first, "second": second} {
				if count := survivor.Counter(key); count != 1 && (code != "UNKNOWN" || count != 2) {
					t.Errorf("%s went from 1 to %d by an INCR that got %s", key, count, code)
				}
			}
			survivor.Kill()
			c.Follower().Kill()
			c.Running()[0].Terminate() // with nobody to hand over to
		})
	}
}

// expectOutage sends reads and an INCR at once, and returns the INCR's code.
func expectOutage(t *testing.T, n *rig.Node, key string) (code string) {
	// The default timeout is 2.5 s so that its error arrives before this, when
	// common clients resend by themselves.
	const resendAfter = 3 * time.Second
	var clients sync.WaitGroup
	for _, args := range [][]string{{"INCR", key}, {"GET", key}, {"EXISTS", key}, {"TTL", key}, {"DBSIZE"}, {"EVAL_RO", "return redis.call('GET', KEYS[1])", "1", key}} {
		conn := n.Dial()
		clients.Go(func() {
			start := time.Now()
			value, err := conn.Do(args...)
			if took := time.Since(start); !rig.IsOutage(err) || took >= resendAfter {
				t.Errorf("%v without a quorum gave %v, %v after %v", args, value, err, took)
			}
			if args[0] == "INCR" {
				code = rig.ErrorCode(err)
			}
		})
	}
	clients.Wait()
	return code
}

func TestWatchHoldsAcrossALeaderChange(t *testing.T) {
	c := rig.Start(t, 3)
	leader := c.Leader()
	watcher, other := c.Others(leader)[0], c.Others(leader)[1]
	conns := map[string]*client.Conn{}
	for _, key := range []string{"untouched", "before", "after", "created and deleted"} {
		conns[key] = watcher.Dial()
		expect(t, conns[key], "+OK", "WATCH", key)
	}
	leader.Do("INCR", "before")
	leader.Kill()
	other.Do("INCR", "after")
	other.Do("INCR", "created and deleted")
	other.Do("DEL", "created and deleted")

	for key, conn := range conns {
		want := "nil-array"
		if key == "untouched" {
			want = "[:1]"
		}
		expect(t, conn, "+OK", "MULTI")
		expect(t, conn, "+QUEUED", "INCR", "committed")
		expect(t, conn, want, "EXEC")
	}
	expect(t, other.Dial(), `"1"`, "GET", "committed")
}
