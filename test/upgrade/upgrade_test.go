package upgrade

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tally/test/internal/gauge"
	"tally/test/internal/rig"
)

func TestAClusterIsUpgradedUnderLoad(t *testing.T) {
	c := startRelease1(t)
	first, second, last := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	kept, dropped := first.Do("SCRIPT", "LOAD", levelScript).Text, first.Do("SCRIPT", "LOAD", `return "\300"`).Text
	load := startLoad(c)

	c.makeLeader(second)
	c.upgrade(first)
	load.waitProgress()
	c.expectLevel(1)

	// A leader of release 1 dies, and comes back upgraded.
	c.makeLeader(second)
	second.Kill()
	c.Leader()
	c.upgrade(second)
	load.waitProgress()

	// So does one of this build, which has had its turn to raise the level.
	c.makeLeader(first)
	load.waitProgress()
	c.expectLevel(1)
	first.Kill()
	c.Leader()
	c.upgrade(first)
	c.expectLevel(1)

	c.upgrade(last)
	c.expectLevel(2)
	load.check()

	c.Kill()
	c.Start()
	if got := last.Do("SCRIPT", "EXISTS", kept, dropped).String(); got != "[:1, :0]" {
		t.Errorf("after a restart, SCRIPT EXISTS gives %s", got)
	}
	c.expectLevel(2)
	expectNoWayBack(c, last)
}

// expectNoWayBack starts release 1 on a converted directory, and on an empty one.
func expectNoWayBack(c mixed, n *rig.Node) {
	n.Terminate()
	n.Binary = c.release1
	for _, cause := range []string{"format", "feature level"} {
		n.Start()
		if result := n.Wait(); result.Code != 1 || !strings.Contains(result.Stderr, cause) || strings.Contains(result.Stderr, "goroutine ") {
			c.t.Errorf("release 1 should name the %s, and ended with %v", cause, result)
		}
		n.Wipe()
	}
	n.Binary = thisBuild
	n.Start()
	c.waitWhole()
}

func TestAnUpgradeIsTakenBackBeforeTheLastNode(t *testing.T) {
	c := startRelease1(t)
	load := startLoad(c)
	for _, n := range c.Nodes[:2] {
		c.upgrade(n)
		load.waitProgress()
	}
	c.makeLeader(c.Nodes[1])
	c.expectLevel(1)
	for _, n := range c.Nodes[:2] {
		c.replace(n, c.release1)
		load.waitProgress()
		c.expectLevel(1)
	}
	load.check()
}

func TestEachReleaseInstallsTheSnapshotOfTheOther(t *testing.T) {
	c := startRelease1(t)
	old, newer, joiner := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	for _, turn := range []struct {
		key              string
		leader, follower *rig.Node
		binary           string
	}{{"from release 1", old, newer, thisBuild}, {"from this build", newer, joiner, c.release1}} {
		c.makeLeader(turn.leader)
		for _, args := range [][]string{
			{"ONCE", turn.key, "HINCRBY", turn.key, "count", "7"}, {"HSETEX", turn.key, "EX", "1000", "FIELDS", "1", "brief", "1"},
			{"SEAL", turn.key + " sealed"}, {"EVAL", `return "\300` + turn.key + `"`, "0"},
		} {
			turn.leader.Do(args...)
		}
		compactLog(t, turn.leader)
		c.replace(turn.follower, turn.binary)
		if _, err := os.Stat(filepath.Join(turn.follower.DataDir, "snapshot")); err != nil || snapshotsTaken(t, turn.follower) > 0 {
			t.Fatalf("%s did not install a snapshot %s: %v", turn.follower.Name, turn.key, err)
		}
		c.expectLevel(1)
		c.makeLeader(turn.follower) // so that its own replica answers
		if got := turn.follower.Do("HGETALL", turn.key).String(); got != `["count", "7", "brief", "1"]` {
			t.Errorf("the hash %s is %s", turn.key, got)
		}
	}
}

func snapshotsTaken(t *testing.T, n *rig.Node) float64 {
	return gauge.Read(t, n)["tally_snapshots_total"]
}

// compactLog grows the log with writes that change nothing, until the node has dropped its start. That takes two
// snapshots, because a log keeps a tail for followers that are a little behind.
func compactLog(t *testing.T, n *rig.Node) {
	before, filler := snapshotsTaken(t, n), strings.Repeat("x", 1<<20)
	rig.Eventually(t, "two snapshots", func() error {
		if snapshotsTaken(t, n) >= before+2 {
			return nil
		}
		n.Do("SET", "absent", filler, "XX")
		return errors.New("not yet")
	})
}
