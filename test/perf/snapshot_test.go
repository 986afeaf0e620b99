package perf

import (
	"fmt"
	"slices"
	"time"

	"tally/cmd/tally/bench"
)

// allDueShare of a cycle, after the first node has begun its snapshot, makes the others due too if their cycles
// began together. It is too little to make a node hurry or jump the line, as a half would.
const allDueShare = 0.4

// latencyWhileAllAreDue measures from a flood's end until the last node in line has compacted its log.
func latencyWhileAllAreDue(l *loaded) []finding {
	var nodes []int
	found := l.snapshotLatency("p99 at half of full load, while several nodes are due to snapshot "+l.name, "2", func(half bench.Load) (bench.Result, bool) {
		w := watchSnapshots(l.cluster.Nodes...)
		result := l.runWhile(half, "the snapshots to end", func() bool { return !w.over() })
		took := len(slices.DeleteFunc(w.finished, func(count int) bool { return count == 0 }))
		if took > 1 {
			nodes = append(nodes, took)
		}
		return result, took > 1
	})
	found.detail += fmt.Sprintf("; %v nodes took one", nodes)
	return []finding{found}
}

// latencyWhileLeaderSnapshots measures the leader's turn alone.
func latencyWhileLeaderSnapshots(l *loaded) []finding {
	return []finding{l.snapshotLatency("p99 at half of full load, while the leader snapshots "+l.name, "3", func(half bench.Load) (bench.Result, bool) {
		for all := watchSnapshots(l.cluster.Nodes...); !snapshotting(l.leader); time.Sleep(pollEvery) {
			if all.over() {
				return bench.Result{}, false
			}
		}
		w := watchSnapshots(l.leader)
		return l.runWhile(half, "the leader's snapshot to end", func() bool { return !w.over() }), true
	})}
}

// snapshotLatency calls during after each flood, and sets its run against one as long without a snapshot.
func (l *loaded) snapshotLatency(what, atMost string, during func(half bench.Load) (result bench.Result, counts bool)) finding {
	half := l.load
	half.Rate = int(alternate(l.side)[0].median() / 2)
	var with, without, lengths, quietLengths sample
	for tries, together := 0, false; len(with) < *repeats; tries++ {
		if tries == 4**repeats {
			l.t.Fatal("the nodes' snapshots keep falling apart, or are too short to measure")
		}
		l.settle()
		if !together {
			// A whole cycle makes every node due, so their next cycles begin at about the same entry.
			l.flood(1, l.cluster.Nodes...)
			l.settle()
		}
		l.flood(allDueShare, l.cluster.Nodes...)
		var result bench.Result
		if result, together = during(half); together {
			with, lengths = append(with, result.LatencyMs.P99), append(lengths, result.Seconds)
			quiet := l.runWithoutSnapshot(half, result.Seconds)
			without, quietLengths = append(without, quiet.LatencyMs.P99), append(quietLengths, quiet.Seconds)
		}
	}
	return finding{what, "≤ " + atMost + "× without", with.over(without).spread("×"), fmt.Sprintf("at %.1fk/s, %s over %s against %s over %s",
		float64(half.Rate)/1000, with.spread(" ms"), lengths.spread(" s"), without.spread(" ms"), quietLengths.spread(" s"))}
}

// runWithoutSnapshot starts a run again whenever a node begins a snapshot during it, as a shorter run meets fewer
// collections. Nodes whose cycles are out of step may leave no stretch of that length, and then the longest stands in.
func (l *loaded) runWithoutSnapshot(load bench.Load, seconds float64) (longest bench.Result) {
	for range 5 {
		l.settle()
		w := watchSnapshots(l.cluster.Nodes...)
		result := l.runWhile(load, "the run to end", func() bool { return w.look().Seconds() < seconds && !w.seen })
		if !w.seen {
			return result
		}
		if result.Seconds > longest.Seconds {
			longest = result
		}
	}
	if longest.Seconds < seconds/float64(len(l.cluster.Nodes)) {
		l.t.Fatalf("only %.0f s pass without a snapshot, too few to set against %.0f s", longest.Seconds, seconds)
	}
	return longest
}
