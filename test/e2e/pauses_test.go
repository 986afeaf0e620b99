package e2e

import (
	"testing"
	"time"

	"tally/test/internal/rig"
)

// A busy machine holds up a whole process for longer than raft's heartbeat timeout.
func TestShortPausesCauseNoElection(t *testing.T) {
	const pause, rounds = 500 * time.Millisecond, 3
	c := rig.Start(t, 3)
	leader := c.Leader()
	load := rig.StartLoad(t, "hits", clientsPerNode, c.Nodes...)
	term := leader.Term()
	for _, paused := range [][]*rig.Node{{leader}, c.Others(leader), c.Nodes} {
		for range rounds {
			load.Undisturbed(c.Nodes, func() {
				for _, n := range paused {
					n.Freeze()
					defer n.Thaw()
				}
				time.Sleep(pause)
			})
		}
		if now := c.Leader().Term(); now != term {
			t.Fatalf("pausing %d of the nodes took the term from %d to %d", len(paused), term, now)
		}
	}
	load.Check(leader)
}

// A frozen process keeps its connections open, as a host that has lost power seems to.
func TestASilentLeaderIsAPauseForTheOthers(t *testing.T) {
	c := rig.Start(t, 3)
	leader := c.Leader()
	load := rig.StartLoad(t, "hits", clientsPerNode, c.Others(leader)...)
	load.Undisturbed(c.Others(leader), leader.Freeze)
	leader.Thaw()
	load.Check(c.Leader())
}
