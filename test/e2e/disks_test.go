package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tally/test/internal/rig"
)

// statusLag is how long status may take to show a fault.
const statusLag = 3 * time.Second

// tolerating returns a check that every running node gives that figure for the failures tolerated.
func tolerating(c *rig.Cluster, failures int) func() error {
	return func() error {
		for _, n := range c.Running() {
			status, err := n.TryStatus()
			if err != nil {
				return err
			}
			if status.FailuresTolerated != failures {
				return fmt.Errorf("%s says %d", n.Name, status.FailuresTolerated)
			}
		}
		return nil
	}
}

func TestFollowerWithAFrozenDiskCountsAsFailed(t *testing.T) {
	c := rig.New(t, 3)
	disks := mountDisks(t, c.Nodes...)
	c.Start()
	leader := c.Leader()
	frozen, healthy := c.Others(leader)[0], c.Others(leader)[1]
	rig.Eventually(t, "one failure tolerated", tolerating(c, 1))

	disks[frozen].StallSyncs(true) // no client is writing
	rig.Within(t, statusLag, "no failure tolerated", tolerating(c, 0))
	for _, change := range []string{"remove", "demote"} {
		expectFailure(t, leader.CLI("member", change, healthy.Name), "quorum")
	}
	expectFailure(t, leader.CLI("leader", "transfer", frozen.Name), frozen.Name)
	expect(t, healthy.Dial(), ":1", "INCR", "hits")
	rig.Throughout(t, time.Second, "no failure tolerated", tolerating(c, 0))

	disks[frozen].StallSyncs(false)
	rig.Eventually(t, "one failure tolerated", tolerating(c, 1))
	healthy.Kill()
	expect(t, frozen.Dial(), ":2", "INCR", "hits")
}

func TestLeaderAloneShortOfDiskHandsOver(t *testing.T) {
	t.Parallel()
	c := rig.New(t, 3, "--min-free-disk", "2GiB")
	disks := mountDisks(t, c.Nodes...)
	c.Start()
	short := c.Leader()
	disks[short].SetFree(1024 * mebibyte)
	rig.Within(t, 10*time.Second, "a node with room to lead", func() error {
		leader, err := rig.FindLeader(c.Others(short)...)
		if err == nil {
			_, err = leader.Try("SET", "probe", "1")
		}
		return err
	})
	term := c.Leader().Term()
	for _, n := range c.Nodes {
		rig.Within(t, statusLag, "a write through "+n.Name, func() error {
			_, err := n.Try("SET", n.Name, "1")
			return err
		})
	}
	rig.Within(t, statusLag, "a warning about the disk of "+short.Name, func() error {
		if warnings := strings.Join(c.Leader().Status().Warnings, "\n"); !strings.Contains(warnings, short.Name+" has less free disk") {
			return fmt.Errorf("the warnings are %q", warnings)
		}
		return nil
	})
	if now := c.Leader().Term(); now != term {
		t.Errorf("leadership kept moving, from term %d to %d", term, now)
	}
}

func TestFollowerAtItsDiskReserveForwardsAndCountsAsFailed(t *testing.T) {
	t.Parallel()
	const freeBytes = 4 * mebibyte
	c := rig.New(t, 3)
	disks := mountDisks(t, c.Nodes...)
	c.Start()
	short := c.Follower()
	rig.Eventually(t, "one failure tolerated", tolerating(c, 1))

	disks[short].SetFree(freeBytes)
	rig.Within(t, statusLag, "no failure tolerated", tolerating(c, 0))
	conn, value := short.Dial(), strings.Repeat("v", mebibyte)
	for i := range 3 * freeBytes / mebibyte {
		expect(t, conn, "+OK", "SET", "large", value)
		expect(t, conn, fmt.Sprint(":", i+1), "INCR", "hits")
		expect(t, conn, fmt.Sprintf(`"%d"`, i+1), "GET", "hits")
	}
	rig.Throughout(t, time.Second, "no failure tolerated", tolerating(c, 0))

	disks[short].SetFull(false)
	rig.Eventually(t, "one failure tolerated", tolerating(c, 1))
	short.MustCLI("verify")
}
