package perf

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tally/cmd/tally/bench"
	"tally/test/internal/gauge"
	"tally/test/internal/rig"
)

// latencyDuringSnapshot keeps the nodes' snapshots apart, as they mostly are at half load.
func latencyDuringSnapshot(t *testing.T) []finding {
	return snapshotLatency(t, "p99 at half of full load, while the leader snapshots "+keysText(manyKeys()), true)
}

// latencyAfterFlood lets all nodes come due within seconds.
func latencyAfterFlood(t *testing.T) []finding {
	return snapshotLatency(t, "The same after a flood of writes, when followers may snapshot too", false)
}

func snapshotLatency(t *testing.T, what string, alone bool) []finding {
	c := rig.Start(t, 3)
	leader := c.Leader()
	var heldApart []*rig.Node
	if alone {
		heldApart = c.Others(leader)
	}
	s := newSide(t, "Tally", leader.Addr(), bench.Incr, manyKeys())
	waitNoSnapshot(t, c)
	half := s.load
	half.Rate = int(alternate(s)[0].median() / 2)
	var during, without, lengths sample
	for tries := 0; len(during) < *pairs; tries++ {
		if tries == 4**pairs {
			t.Fatal("the nodes' snapshots keep falling together")
		}
		before := snapshotsTaken(t, leader)
		spoiled := !provokeSnapshot(t, leader, heldApart...) || snapshotsTaken(t, leader) != before
		result := s.runWhile(half, func() bool {
			spoiled = spoiled || slices.ContainsFunc(heldApart, snapshotting)
			return snapshotting(leader) || snapshotsTaken(t, leader) == before
		})
		if spoiled {
			waitNoSnapshot(t, c)
			continue
		}
		during, lengths = append(during, result.LatencyMs.P99), append(lengths, result.Seconds)
		half.Duration = time.Duration(result.Seconds * float64(time.Second)) // a shorter run would meet fewer collections
		without = append(without, s.runWithoutSnapshot(c, half).LatencyMs.P99)
	}
	s.check()
	return []finding{{what, "≤ 3× without", during.over(without).spread("×"), fmt.Sprintf("%s against %s at %.1fk/s; a snapshot takes %s",
		during.spread(" ms"), without.spread(" ms"), float64(half.Rate)/1000, lengths.spread(" s"))}}
}

// runWithoutSnapshot repeats a run until no node has taken a snapshot during it.
func (s *side) runWithoutSnapshot(c *rig.Cluster, load bench.Load) (result bench.Result) {
	rig.Eventually(s.t, "a run without a snapshot", func() error {
		waitNoSnapshot(s.t, c)
		before := snapshotsTaken(s.t, c.Nodes...)
		result = s.run(s.t.Context(), load)
		if slices.ContainsFunc(c.Nodes, snapshotting) || snapshotsTaken(s.t, c.Nodes...) != before {
			return errors.New("a node took one")
		}
		return nil
	})
	return result
}

// provokeSnapshot grows the log, but not the data, until n starts a snapshot. It pauses while one of waitedFor
// takes one, and reports whether n's has only just begun.
func provokeSnapshot(t *testing.T, n *rig.Node, waitedFor ...*rig.Node) (justBegun bool) {
	conn, filler := n.Dial(), strings.Repeat("x", 256<<10)
	for deadline := time.Now().Add(rig.Patience); !snapshotting(n); {
		if i := slices.IndexFunc(waitedFor, snapshotting); i >= 0 {
			if before := snapshotsTaken(t, waitedFor[i]); snapshotting(waitedFor[i]) {
				waitForSnapshot(t, waitedFor[i], before)
			}
			deadline, justBegun = time.Now().Add(rig.Patience), false
			continue
		}
		if _, err := conn.Do("SET", "filler", filler); err != nil || time.Now().After(deadline) {
			t.Fatalf("no snapshot began: %v", err)
		}
		justBegun = true
	}
	return justBegun
}

// snapshotsTaken counts a snapshot once the log behind it has been compacted.
func snapshotsTaken(t *testing.T, nodes ...*rig.Node) (total float64) {
	for _, n := range nodes {
		total += gauge.Read(t, n)["tally_snapshots_total"]
	}
	return total
}

func waitForSnapshot(t *testing.T, n *rig.Node, takenBefore float64) {
	rig.Eventually(t, "the snapshot to end", func() error {
		if snapshotsTaken(t, n) == takenBefore {
			return errors.New("it has not")
		}
		return nil
	})
}

func snapshotting(n *rig.Node) bool {
	unfinished, _ := filepath.Glob(filepath.Join(n.DataDir, "snapshot*.tmp")) // fails only for a bad pattern
	return len(unfinished) > 0
}

func waitNoSnapshot(t *testing.T, c *rig.Cluster) {
	rig.Eventually(t, "snapshots to end", func() error {
		if slices.ContainsFunc(c.Nodes, snapshotting) {
			return errors.New("one is being written")
		}
		return nil
	})
}
