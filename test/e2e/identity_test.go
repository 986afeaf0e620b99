package e2e

import (
	"maps"
	"os"
	"testing"

	"tally/test/internal/rig"
)

func TestCopiedDirectoryStopsBesideItsOriginal(t *testing.T) {
	c := rig.Start(t, 3)
	original := c.Follower()
	original.Terminate()
	clone := rig.NewNode(t, "clone")
	if err := os.CopyFS(clone.DataDir, os.DirFS(original.DataDir)); err != nil {
		t.Fatal(err)
	}
	original.Restart()

	load := rig.StartLoad(t, "hits", clientsPerNode, c.Nodes...)
	for _, seeds := range [][]*rig.Node{c.Others(original), nil} {
		load.Undisturbed(c.Nodes, func() {
			clone.Seeds = seeds
			clone.Start()
			expectStop(t, clone.Wait(), 1, "copy")
		})
	}
	load.Check(original)
	original.MustCLI("verify")
}

func TestWipedLoneFounderDoesNotFoundASecondCluster(t *testing.T) {
	t.Parallel()
	c, founder := growFromOne(t)
	founder.Do("INCRBY", "hits", "12")

	founder.Kill()
	founder.Wipe()
	founder.Start()
	expectStop(t, founder.Wait(), 1, "cluster", "--join")

	founder.Wipe()
	founder.Seeds = c.Others(founder)
	founder.Restart()
	if count := founder.Counter("hits"); count != 12 {
		t.Errorf("after joining again it counts %d, want 12", count)
	}
}

func TestNameOfALiveMemberIsRefused(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3)
	holder := c.Follower()
	namesake := rig.NewNode(t, holder.Name)
	namesake.Seeds = c.Nodes
	namesake.Start()
	expectStop(t, namesake.Wait(), 1, holder.Name, "--name")

	expect(t, holder.Dial(), ":1", "INCR", "hits")
	waitRole(t, holder, holder.Name, "voter", "leader")

	namesake.Name = "n4"
	namesake.Restart()
	waitRole(t, holder, "n4", "voter")
}

func TestMemberTakesANewNameAtRestart(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3)
	n := c.Follower()
	oldName := n.Name
	n.Kill()
	n.Name = "renamed"
	n.Restart()
	waitRole(t, c.Leader(), "renamed", "voter", "leader")
	if table := n.MustCLI("member", "list"); len(memberRows(table, oldName)) > 0 {
		t.Errorf("the old name is still listed:\n%s", table)
	}
	c.WaitVoters(3)
}

func TestDirectoryFromAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	other := rig.Start(t, 3)
	other.Leader().Do("SET", "hits", "1000")
	other.Kill()

	c := rig.Start(t, 3)
	c.Leader().Do("SET", "hits", "5")
	n := c.Nodes[2]
	n.Kill()
	c.Leader() // beside a cluster without one, the node only warns
	ownDir := n.DataDir
	n.DataDir = other.Nodes[2].DataDir
	before := fingerprint(t, n.DataDir)
	n.Start()
	expectStop(t, n.Wait(), 1, "another cluster", "--data")
	if after := fingerprint(t, n.DataDir); !maps.Equal(before, after) {
		t.Errorf("the data directory changed from %v to %v", before, after)
	}

	n.DataDir = ownDir
	n.Restart()
	for _, n := range c.Nodes {
		if count := n.Counter("hits"); count != 5 {
			t.Errorf("%s counts %d, want 5", n.Name, count)
		}
	}
}

// growFromOne returns three voters, whose founder runs with no cluster flags.
func growFromOne(t *testing.T) (*rig.Cluster, *rig.Node) {
	t.Helper()
	c := rig.New(t, 1)
	founder := c.Nodes[0]
	founder.Expect = 0
	c.Start()
	c.Add()
	c.Add()
	c.Start()
	c.WaitVoters(3)
	return c, founder
}
