package perf

import (
	"fmt"
	"time"

	"tally/test/internal/rig"
)

// restartEarlyAndLate times a follower from its start until it has caught up. The others are idle.
func restartEarlyAndLate(large *loaded) []finding {
	small := startLoaded(large.t, manyKeys()/10)
	quick := small.restartEarly(small.cluster.Follower())
	small.check()
	small.cluster.Kill()
	follower := large.cluster.Follower()
	early := large.restartEarly(follower)
	late, commands := large.restartLate(follower)
	what := "Restart of a follower with " + large.name
	return []finding{
		{what + ", early in a snapshot's cycle", "≤ 2.5 s", early.spread(" s"), fmt.Sprintf("%d times, just after a snapshot", len(early))},
		{what + ", late in a snapshot's cycle", "≤ 7 s", late.spread(" s"),
			fmt.Sprintf("%d times, killed as its next snapshot began, with %.1f million INCRs to replay", len(late), float64(commands)/1e6)},
		{large.name + " against " + small.name + ", restart of a follower after a snapshot", "≤ 10×", early.over(quick).spread("×"),
			early.spread(" s") + " against " + quick.spread(" s")},
	}
}

func (l *loaded) restartEarly(n *rig.Node) (seconds sample) {
	l.flood(0, n)
	l.settle()
	for range *repeats {
		seconds = append(seconds, restartSeconds(n))
	}
	return seconds
}

// restartLate fills a whole cycle with INCRs. It stops repeating once n has got a newer snapshot.
func (l *loaded) restartLate(n *rig.Node) (seconds sample, commands int64) {
	for tries := 0; len(seconds) == 0; tries++ {
		if tries == 5 {
			l.t.Fatal("a snapshot is too short to interrupt")
		}
		w, old := watchSnapshots(n), storedSnapshot(n)
		commands = l.runWhile(l.with(100, 64).load, "a snapshot to begin", func() bool {
			if w.look(); w.seen {
				n.Kill()
			}
			return !w.seen
		}).Acknowledged
		l.settle()
		for len(seconds) < *repeats && storedSnapshot(n) == old {
			seconds = append(seconds, restartSeconds(n))
			n.Kill()
		}
		n.Restart()
		l.settle()
	}
	return seconds, commands
}

func restartSeconds(n *rig.Node) float64 {
	n.Kill()
	started := time.Now()
	n.Restart()
	return time.Since(started).Seconds()
}
