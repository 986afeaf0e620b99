package e2e

import (
	"errors"
	"slices"
	"testing"

	"tally/test/internal/rig"
)

const exitRemoved = 3

func TestGrowToFiveAndShrinkBackUnderLoad(t *testing.T) {
	c := rig.Start(t, 3)
	load := rig.StartLoad(t, "hits", clientsPerNode, c.Nodes...)
	load.Undisturbed(c.Running(), func() {
		added := []*rig.Node{c.Add(), c.Add()}
		c.Start()
		c.WaitVoters(5)
		load.Add(added...)
	})

	for _, pick := range []func() *rig.Node{c.Leader, c.Follower} {
		leaving := pick()
		c.Forget(leaving)
		load.Undisturbed(c.Nodes, func() {
			c.Nodes[0].MustCLI("member", "remove", leaving.Name)
			expectStop(t, leaving.Wait(), exitRemoved, "removed")
			c.WaitVoters(len(c.Nodes))
		})
		load.Remove(leaving)
		leaving.Start()
		expectStop(t, leaving.Wait(), exitRemoved, "removed")
	}
	load.Check(c.Leader())
	c.Follower().MustCLI("verify")
}

func TestNodeRemovedWhileDownSaysSoOnItsReturn(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3)
	gone := c.Follower()
	gone.Kill()
	c.Follower().MustCLI("member", "remove", gone.Name)
	c.WaitVoters(2)
	gone.Start()
	expectStop(t, gone.Wait(), exitRemoved, "removed")

	gone.Wipe()
	gone.Restart()
	c.WaitVoters(3)
}

func TestLeaderTransferUnderLoad(t *testing.T) {
	c := rig.Start(t, 3)
	load := rig.StartLoad(t, "hits", clientsPerNode, c.Nodes...)
	load.Undisturbed(c.Nodes, func() {
		for _, through := range c.Nodes {
			heir := c.Follower()
			through.MustCLI("leader", "transfer", heir.Name)
			if leader := c.Leader(); leader != heir {
				t.Errorf("%s leads after a transfer to %s", leader.Name, heir.Name)
			}
		}
		old := c.Leader()
		old.MustCLI("leader", "transfer")
		if c.Leader() == old {
			t.Errorf("%s still leads after a transfer", old.Name)
		}
	})
	load.Check(c.Leader())
}

func TestDemoteAndPromoteUnderLoad(t *testing.T) {
	c := rig.Start(t, 3)
	load := rig.StartLoad(t, "hits", clientsPerNode, c.Nodes...)
	n, through := c.Leader(), c.Follower()
	load.Undisturbed(c.Nodes, func() {
		through.MustCLI("member", "demote", n.Name)
		c.WaitVoters(2)
	})
	load.Undisturbed(c.Others(n), func() {
		n.Terminate()
		n.Restart()
		waitRole(t, through, n.Name, "non-voter")
	})
	load.Undisturbed(c.Nodes, func() {
		through.MustCLI("member", "promote", n.Name)
		c.WaitVoters(3)
	})
	load.Check(n)
}

func TestWipedNodeReplacesItsOldSelfUnderLoad(t *testing.T) {
	c := rig.Start(t, 3)
	load := rig.StartLoad(t, "hits", clientsPerNode, c.Nodes...)
	// In the end no founder's disk is left, and each step needs the vote of the
	// previous replacement.
	for _, n := range c.Nodes {
		load.Undisturbed(c.Others(n), func() {
			n.Kill()
			n.Wipe()
			n.Restart()
			waitRole(t, c.Others(n)[0], n.Name, "voter", "leader")
			c.WaitVoters(3)
		})
	}
	load.Check(c.Nodes[0])
	c.Leader().MustCLI("verify")
}

func TestWipedNodeInheritsNoVote(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3)
	holder := c.Leader()
	stale, wiped := c.Others(holder)[0], c.Others(holder)[1]
	stale.Kill()
	holder.Do("INCRBY", "hits", "12")
	c.Kill()

	// Together these two would be a majority that never saw the increment.
	wiped.Wipe()
	for _, n := range []*rig.Node{stale, wiped} {
		n.Start()
		n.WaitHealthy()
	}
	for _, n := range []*rig.Node{stale, wiped} {
		expect(t, n.Dial(), "-TRYAGAIN", "INCR", "hits")
	}
	c.Start()
	if count := wiped.Counter("hits"); count != 12 {
		t.Errorf("the count is %d, want 12", count)
	}
}

func TestRollingRestartUnderLoad(t *testing.T) {
	c := rig.Start(t, 3)
	load := rig.StartLoad(t, "hits", clientsPerNode, c.Nodes...)
	for _, movePorts := range []bool{false, true} {
		for _, n := range c.Nodes {
			load.Undisturbed(c.Others(n), func() {
				n.Terminate()
				if movePorts {
					n.MovePorts()
				}
				n.Restart()
				n.MustCLI("health")
			})
		}
	}
	load.Check(c.Leader())
}

func TestChangeThatLeavesNoLiveQuorumIsRefused(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3)
	leader := c.Leader()
	live, dead := c.Others(leader)[0], c.Others(leader)[1]
	dead.Kill()
	rig.Eventually(t, dead.Name+" to be missed", func() error {
		table := live.CLI("member", "list").Stdout
		for _, row := range memberRows(table, dead.Name) {
			if slices.Contains(row, "unreachable") {
				return nil
			}
		}
		return errors.New(table)
	})

	for _, change := range []string{"remove", "demote"} {
		for _, n := range []*rig.Node{live, leader} {
			expectFailure(t, live.CLI("member", change, n.Name), "quorum")
		}
		expectFailure(t, live.CLI("member", change, "nobody"), "nobody")
	}
	expectFailure(t, live.CLI("leader", "transfer", dead.Name), dead.Name)
	expect(t, live.Dial(), ":1", "INCR", "hits")
	c.WaitVoters(3)

	// The CLI moves on from an address that doesn't answer.
	if result := rig.CLI(t, "health", "--addr", dead.Addr()+","+live.Addr()); result.Code != 0 {
		t.Errorf("health through a dead and a live address: %v", result)
	}
}

func TestLastVoterCannotBeRemoved(t *testing.T) {
	t.Parallel()
	n := rig.StartNode(t)
	expectFailure(t, n.CLI("member", "remove", n.Name), "voter")
	expectFailure(t, n.CLI("member", "demote", n.Name), "voter")
	expect(t, n.Dial(), ":1", "INCR", "hits")
}
