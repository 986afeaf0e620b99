package perf

import (
	"fmt"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"tally/cmd/tally/bench"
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
	for _, n := range []*rig.Node{slowNode, quickNode} {
		before := snapshotsTaken(t, n)
		provokeSnapshot(t, n)
		waitForSnapshot(t, n, before)
	}
	waitNoSnapshot(t, large)
	waitNoSnapshot(t, small)
	var slow, quick sample
	for range min(*pairs, 3) {
		slow, quick = append(slow, restartSeconds(slowNode)), append(quick, restartSeconds(quickNode))
	}
	return []finding{rate, pipelined, {what + ", restart of a follower after a snapshot", "≤ 10×", slow.over(quick).spread("×"),
		slow.spread(" s") + " against " + quick.spread(" s") + fmt.Sprintf(", %d pairs", len(slow))}}
}

func restartSeconds(n *rig.Node) float64 {
	n.Kill()
	started := time.Now()
	n.Restart()
	return time.Since(started).Seconds()
}
