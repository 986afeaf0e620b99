package perf

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"tally/internal/bench"
	"tally/test/internal/gauge"
	"tally/test/internal/rig"
)

func manyKeys() int { return int(*millions * 1e6) }

func keysText(keys int) string { return humanize.Comma(int64(keys)) + " keys" }

// memoryPerCounter counts the whole process, and reports the nodes' median and range.
func memoryPerCounter(t *testing.T) []finding {
	c, keys := rig.Start(t, 3), manyKeys()/5
	s := newSide(t, "Tally", c.Leader().Addr(), bench.Incr, keys)
	time.Sleep(5 * time.Second) // the measure is defined as a few seconds after loading
	var live, resident sample
	for _, n := range c.Nodes {
		resident = append(resident, gauge.Read(t, n).ResidentBytes()/float64(keys))
	}
	for _, n := range c.Nodes {
		live = append(live, gauge.LiveHeapBytes(t, n)/float64(keys))
	}
	s.check()
	what := "Memory for each of " + keysText(keys) + " of 16 bytes, "
	return []finding{
		{what + "live", "≤ 120 bytes", live.spread(" bytes"), "the whole heap after a collection, over the three nodes"},
		{what + "resident", "≤ 200 bytes", resident.spread(" bytes"), "the whole process, 5 s after loading"},
	}
}

func tenTimesTheKeys(t *testing.T) []finding {
	many, few := manyKeys(), manyKeys()/10
	large, small := rig.Start(t, 3), rig.Start(t, 3)
	what := keysText(many) + " against " + keysText(few)
	onLarge := newSide(t, keysText(many), large.Leader().Addr(), bench.Incr, many)
	onSmall := newSide(t, keysText(few), small.Leader().Addr(), bench.Incr, few)
	rate := compare(what+", rate", "0.7", onLarge, onSmall)
	pipelined := compare(what+", rate with pipelines of 16", "0.7", onLarge.with(50, 16), onSmall.with(50, 16))
	// A log can be anything from empty to as large as the data, so both start from the same point: a new snapshot.
	slowNode, quickNode := large.Follower(), small.Follower()
	snapshotNow(t, slowNode)
	snapshotNow(t, quickNode)
	waitNoSnapshot(t, large)
	waitNoSnapshot(t, small)
	var slow, quick sample
	for range min(*pairs, 3) {
		slow, quick = append(slow, restartSeconds(slowNode)), append(quick, restartSeconds(quickNode))
	}
	return []finding{rate, pipelined, {what + ", restart of a follower after a snapshot", "≤ 10×", slow.over(quick).spread("×"),
		slow.spread(" s") + " against " + quick.spread(" s") + fmt.Sprintf(", %d pairs", len(slow))}}
}

func snapshotNow(t *testing.T, n *rig.Node) {
	before := gauge.Read(t, n)["tally_snapshots_total"]
	provokeSnapshot(t, n)
	rig.Eventually(t, "the snapshot to end", func() error {
		if gauge.Read(t, n)["tally_snapshots_total"] == before {
			return errors.New("it has not")
		}
		return nil
	})
}

func restartSeconds(n *rig.Node) float64 {
	n.Kill()
	started := time.Now()
	n.Restart()
	return time.Since(started).Seconds()
}

func latencyDuringSnapshot(t *testing.T) []finding {
	c := rig.Start(t, 3)
	leader := c.Leader()
	s := newSide(t, "Tally", leader.Addr(), bench.Incr, manyKeys())
	waitNoSnapshot(t, c)
	half := s.load
	half.Rate = int(alternate(s)[0].median() / 2)
	var during, without, lengths sample
	for len(during) < *pairs {
		before := gauge.Read(t, leader)["tally_snapshots_total"]
		provokeSnapshot(t, leader)
		// It is counted once the log behind it has been compacted.
		result := s.runWhile(half, func() bool { return snapshotting(leader) || gauge.Read(t, leader)["tally_snapshots_total"] == before })
		during, lengths = append(during, result.LatencyMs.P99), append(lengths, result.Seconds)
		without = append(without, s.runWithoutSnapshot(c, half).LatencyMs.P99)
	}
	s.check()
	return []finding{{"p99 at half of full load, while the leader snapshots " + keysText(manyKeys()), "≤ 3× without", during.over(without).spread("×"),
		fmt.Sprintf("%s against %s at %.1fk/s; a snapshot takes %s", during.spread(" ms"), without.spread(" ms"), float64(half.Rate)/1000, lengths.spread(" s"))}}
}

// runWithoutSnapshot repeats a run until no node has taken a snapshot during it.
func (s *side) runWithoutSnapshot(c *rig.Cluster, load bench.Load) (result bench.Result) {
	taken := func() (total float64) {
		for _, n := range c.Nodes {
			total += gauge.Read(s.t, n)["tally_snapshots_total"]
		}
		return total
	}
	rig.Eventually(s.t, "a run without a snapshot", func() error {
		waitNoSnapshot(s.t, c)
		before := taken()
		result = s.run(s.t.Context(), load)
		if slices.ContainsFunc(c.Nodes, snapshotting) || taken() != before {
			return errors.New("a node took one")
		}
		return nil
	})
	return result
}

// provokeSnapshot grows the log, but not the data, until the node starts a snapshot.
func provokeSnapshot(t *testing.T, n *rig.Node) {
	conn, filler := n.Dial(), strings.Repeat("x", 256<<10)
	for deadline := time.Now().Add(rig.Patience); !snapshotting(n); {
		if _, err := conn.Do("SET", "filler", filler); err != nil || time.Now().After(deadline) {
			t.Fatalf("no snapshot began: %v", err)
		}
	}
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
