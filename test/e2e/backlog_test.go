package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"tally/test/internal/rig"
)

// slowScript spends a script's whole budget in one of the slowest ways, and then fails.
const slowScript = `while true do pcall(error, 'x') end`

// A backlog is a few log entries that take many seconds to apply.
type backlog struct {
	indexes []uint64        // of each slow script
	costs   []time.Duration // what each took the leader
}

func runSlowScripts(t *testing.T, leader *rig.Node) (b backlog) {
	const work, mostScripts = 6 * time.Second, 28
	conn := leader.Dial()
	for start := time.Now(); time.Since(start) < work && len(b.costs) < mostScripts; {
		sent := time.Now()
		expect(t, conn, "-ERR", "EVAL", slowScript, "0")
		b.costs, b.indexes = append(b.costs, time.Since(sent)), append(b.indexes, leader.Status().AppliedIndex)
	}
	t.Logf("%d scripts took %v", len(b.costs), b.after(0))
	return b
}

// after returns the work that is left to a node which has applied that index.
func (b backlog) after(applied uint64) (work time.Duration) {
	for i, index := range b.indexes {
		if index > applied {
			work += b.costs[i]
		}
	}
	return work
}

func (b backlog) expectCaughtUp(t *testing.T, n *rig.Node, occasion string) {
	t.Helper()
	if left := b.after(n.Status().AppliedIndex); left > b.after(0)/3 {
		t.Errorf("%s %s with %v of work before it", n.Name, occasion, left)
	}
}

// countSlowly sends INCRs until stop is called and one more is answered, and requires that none fails. They are few
// because raft queues only 128 commits for a busy state machine, and then stops acknowledging.
func countSlowly(t *testing.T, n *rig.Node) (stop func()) {
	const interval = 200 * time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	var counting sync.WaitGroup
	counting.Go(func() {
		for last := false; !last; time.Sleep(interval) {
			last = ctx.Err() != nil
			if _, err := n.Try("INCR", "hits"); err != nil {
				t.Errorf("INCR through %s: %v", n.Name, err)
				return
			}
		}
	})
	t.Cleanup(counting.Wait)
	return func() { cancel(); counting.Wait() }
}

func thawUntilHeard(t *testing.T, frozen, leader *rig.Node) {
	t.Helper()
	frozen.Thaw()
	rig.Eventually(t, frozen.Name+" to be heard again", func() error {
		table := leader.CLI("member", "list").Stdout
		if rows := memberRows(table, frozen.Name); len(rows) != 1 || slices.Contains(rows[0], "unreachable") {
			return errors.New(table)
		}
		return nil
	})
}

func TestMemberWithSecondsOfWorkInAFewEntriesIsNotCaughtUp(t *testing.T) {
	c := rig.Start(t, 3)
	leader := c.Leader()
	slow, healthy := c.Others(leader)[0], c.Others(leader)[1]
	promoted, unready := c.Add(), c.Add()
	c.Start()
	c.WaitVoters(5)
	for _, n := range []*rig.Node{promoted, unready} {
		leader.MustCLI("member", "demote", n.Name)
	}
	for _, n := range []*rig.Node{slow, promoted, unready} {
		n.Freeze()
	}
	work := runSlowScripts(t, leader)
	expectNoPause := countSlowly(t, healthy)

	thawUntilHeard(t, slow, leader)
	if result := healthy.CLI("leader", "transfer", slow.Name); result.Code == 0 {
		work.expectCaughtUp(t, slow, "was made leader")
	} else {
		expectFailure(t, result, slow.Name, "caught up")
	}
	leader.Terminate()
	if leader = rig.Leader(t, slow, healthy); leader == slow {
		work.expectCaughtUp(t, slow, "leads after a graceful stop")
	}
	expectNoPause()

	thawUntilHeard(t, promoted, leader)
	healthy.MustCLI("member", "promote", promoted.Name, "--timeout", "60s")
	work.expectCaughtUp(t, promoted, "was promoted")

	unready.Thaw()
	rig.Within(t, statusLag, unready.Name+" to be unready", func() error {
		if status, _, err := unready.Get("/readyz"); status != http.StatusServiceUnavailable {
			return errors.Join(fmt.Errorf("status %d", status), err)
		}
		return nil
	})
	unready.WaitReady()
	work.expectCaughtUp(t, unready, "was ready")
}
