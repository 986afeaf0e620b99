package perf

import (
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
	time.Sleep(3 * time.Second) // the measure is defined as a few seconds after loading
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
		{what + "resident", "≤ 120 bytes", resident.spread(" bytes"), "the whole process, 3 s after loading"},
	}
}

func tenTimesTheKeys(large *loaded) []finding {
	small := startLoaded(large.t, manyKeys()/10)
	defer small.cluster.Kill()
	what := large.name + " against " + small.name
	rate := compareUnchecked(what+", rate", "0.7", large.side, small.side)
	pipelined := compareUnchecked(what+", rate with pipelines of 16", "0.7", large.with(50, 16), small.with(50, 16))
	small.check()
	return []finding{rate, pipelined}
}
