package upgrade

import (
	"context"
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"tally/test/internal/events"
	"tally/test/internal/gauge"
	"tally/test/internal/rig"
)

var manyIDs = flag.Int("ids", 0, "upgrade a cluster with this many ONCE IDs, and allow no pause over a second")

func TestRelease1sIDsMoveToTheLedgerUnderLoad(t *testing.T) {
	c := startRelease1(t)
	stored := &events.Series{Key: "stored"}
	stored.Send(t, c.Leader(), max(*manyIDs, 20_000))
	load := startLoad(c)
	for i, n := range c.Nodes {
		pause := longestPause(t, c.Others(n), func() {
			c.upgrade(n)
			if i == len(c.Nodes)-1 {
				waitMoved(c)
			}
		})
		if t.Logf("the longest pause around the upgrade of %s was %v", n.Name, pause); *manyIDs > 0 && pause > time.Second {
			t.Error("that is over a second")
		}
	}
	load.check()
	stored.Check(t, c.Leader())
	c.expectLevel(2)
	for _, n := range c.Nodes {
		metrics, want := gauge.Read(t, n), float64(stored.Sent)+float64(load.events.Load())
		if ids, memory := metrics["tally_once_ids"], metrics["tally_memory_bytes"]; ids != want || memory > 10_000 {
			t.Errorf("%s counts %.0f IDs of %.0f, and %.0f bytes of memory", n.Name, ids, want, memory)
		}
	}
}

func waitMoved(c mixed) {
	started := time.Now()
	for _, n := range c.Nodes {
		rig.Within(c.t, 5*rig.Patience, "the IDs to leave the memory of "+n.Name, func() error {
			info, err := n.Info("stats")
			if err == nil && info["once_ids_in_memory"] != "0" {
				err = fmt.Errorf("%q are left", info["once_ids_in_memory"])
			}
			return err
		})
	}
	c.t.Logf("the IDs moved in %v", time.Since(started))
}

// longestPause gives the longest that a write through one of the nodes took during an event, with its resends.
func longestPause(t *testing.T, nodes []*rig.Node, event func()) (longest time.Duration) {
	var clients sync.WaitGroup
	var mu sync.Mutex
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(clients.Wait)
	for _, n := range nodes {
		clients.Go(func() {
			sender := rig.NewResender([]*rig.Node{n}, 0)
			defer sender.Close()
			for ctx.Err() == nil {
				started := time.Now()
				if err := sender.Send(ctx, []string{"SET", "probe", "1"}); err != nil && ctx.Err() == nil {
					t.Errorf("through %s: %v", n.Name, err)
					return
				}
				mu.Lock()
				longest = max(longest, time.Since(started))
				mu.Unlock()
			}
		})
	}
	event()
	cancel()
	clients.Wait()
	return longest
}
