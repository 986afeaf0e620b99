package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tally/test/internal/faultfs"
	"tally/test/internal/requests"
	"tally/test/internal/rig"
)

// deliverLateSnapshot returns five voters, of which one has just been sent a snapshot from the time
// of three. That one gets no appends until the relay is healed, so no leader can have mended it.
func deliverLateSnapshot(t *testing.T, binary string) (c *rig.Cluster, relay *requests.Relay, receiver *rig.Node) {
	c = rig.New(t, 3, "--log-level", "debug")
	relay = c.Relayed()
	start := func() {
		for _, n := range c.Nodes {
			n.Binary = binary
		}
		c.Start()
	}
	start()
	leader, receiver := c.Leader(), c.Follower()
	receiverID := receiver.Status().ID
	receiver.Kill()
	c.Forget(receiver)
	for range 2 { // the log is kept from the snapshot before the last
		addEntries(leader)
		causeSnapshot(t, leader)
	}
	c.Add()
	c.Add()
	start()
	c.WaitVoters(5)

	var held atomic.Bool
	release, answered := make(chan struct{}), make(chan struct{})
	relay.Set(func(r requests.Request) requests.Fate {
		if r.Kind != requests.Snapshot || r.To != receiverID || held.Swap(true) {
			return requests.Fate{}
		}
		return requests.Fate{Cut: true, Hold: requests.Delay{Until: release}, Answered: func() { close(answered) }}
	})
	c.Nodes = append(c.Nodes, receiver)
	start()
	c.WaitVoters(5)
	expectAgreement(t, leader)
	if !held.Load() {
		t.Fatalf("%s caught up without a snapshot", receiver.Name)
	}

	relay.Set(func(r requests.Request) requests.Fate {
		return refuseIf(r.To == receiverID && r.Kind == requests.Append)
	})
	close(release)
	awaitSignal(t, "an answer to the late snapshot", answered)
	return c, relay, receiver
}

// votersOnDisk has a node store its configuration in a snapshot of its own, and restarts it from that.
func votersOnDisk(t *testing.T, c *rig.Cluster, n *rig.Node) int {
	before := strings.Count(n.Log(), snapshotTaken)
	fillLog(t, c.Leader())
	awaitSnapshots(t, n, before+1)
	n.Restart()
	return n.Status().Voters
}

func TestLateSnapshotDoesNotSetANodeBack(t *testing.T) {
	t.Parallel()
	c, relay, receiver := deliverLateSnapshot(t, "")
	if voters := receiver.Status().Voters; voters != 5 {
		t.Errorf("the late snapshot left %s with %d voters", receiver.Name, voters)
	}

	// With one other founder, it would be a majority of the three voters in that snapshot.
	minority := []*rig.Node{receiver, c.Nodes[0]}
	partition(relay, minority...)
	majority := rig.Leader(t, c.Others(minority...)...)
	rig.Throughout(t, 3*time.Second, "two of five voters to acknowledge nothing", func() error {
		if value, err := receiver.Try("INCR", "hits"); !rig.IsOutage(err) {
			return errors.Join(fmt.Errorf("INCR gave %v", value), err)
		}
		return nil
	})
	expect(t, majority.Dial(), ":1", "INCR", "other")
	relay.Heal()
	if voters := votersOnDisk(t, c, receiver); voters != 5 {
		t.Errorf("%s restarted with %d voters", receiver.Name, voters)
	}
	expectAgreement(t, majority)
}

func TestDirectoryThatRelease1SetBackIsMended(t *testing.T) {
	t.Parallel()
	c, relay, setBack := deliverLateSnapshot(t, rig.Release1(t))
	relay.Heal()
	if voters := votersOnDisk(t, c, setBack); voters != 3 {
		t.Fatalf("release 1 left %s with %d voters, so there is nothing to mend", setBack.Name, voters)
	}
	c.Leader().Do("INCR", "hits")

	for _, n := range append([]*rig.Node{setBack}, c.Others(setBack)...) {
		n.Binary = ""
		n.Restart()
	}
	rig.Within(t, 15*time.Second, "the configuration to be mended", func() error {
		if status := setBack.Status(); status.Voters != 5 || len(status.Warnings) > 0 {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	setBack.Restart()
	c.WaitVoters(5)
	expectAgreement(t, setBack)
	expect(t, setBack.Dial(), ":2", "INCR", "hits")
}

// The old leader's tail must reach past the new leader's snapshot, while the new leader's log starts
// after that tail does. Tails are short, so the new leader has to take two snapshots within a few entries.
func TestFollowerWhoseTailASnapshotReplacesStaysUp(t *testing.T) {
	const longestTail = 16
	c := rig.New(t, 3, "--log-level", "debug")
	relay, disks := c.Relayed(), mountDisks(t, c.Nodes...)
	c.Start()
	old := c.Leader()
	oldID := old.Status().ID
	relay.Set(func(r requests.Request) requests.Fate {
		// Its heartbeats keep it leader while its tail grows. It must not hear from the leader that follows it.
		return requests.Fate{Lose: r.From == oldID && r.Kind != requests.Heartbeat || r.To == oldID}
	})
	var asking sync.WaitGroup
	defer asking.Wait()
	// The write goes first: a full tail would keep it out of the log.
	written := make(chan error, 1)
	asking.Go(func() { _, err := old.Try("INCR", "lost"); written <- err })
	rig.Eventually(t, "the write to reach the log", func() error {
		for _, data := range filesOf(old, "") {
			if bytes.Contains(data, []byte("lost")) {
				return nil
			}
		}
		return errors.New("no file holds its key")
	})
	for range longestTail {
		asking.Go(func() { _, _ = old.Try("TALLY", "MEMBER", "PROMOTE", old.Name) }) // each adds an entry of its own, and fails
	}
	if err := <-written; rig.ErrorCode(err) != "UNKNOWN" {
		t.Fatalf("the write gave %v, want UNKNOWN", err)
	}
	partition(relay, old)

	leader := rig.Leader(t, c.Others(old)...)
	causeSnapshot(t, leader)
	begun, proceed := make(chan struct{}), make(chan struct{})
	begin := sync.OnceFunc(func() { close(begun) })
	disks[leader].SetHook(func(op faultfs.Op) {
		if op.Kind == faultfs.Sync && strings.Contains(op.Path, "snapshot") {
			begin()
			<-proceed
		}
	})
	defer close(proceed)
	fillLog(t, leader)
	awaitSignal(t, "a second snapshot", begun)
	addEntries(leader)
	proceed <- struct{}{} // only this snapshot: a third would lie past the tail
	awaitSnapshots(t, leader, 2)
	// The leader keeps retrying its first append, which would cut the tail off. A new term ends that.
	for _, heir := range []*rig.Node{c.Others(old, leader)[0], leader} {
		rig.Eventually(t, heir.Name+" to lead", func() error {
			if result := heir.CLI("leader", "transfer", heir.Name); result.Code != 0 {
				return errors.New(result.String())
			}
			return nil
		})
	}

	relay.Heal()
	expect(t, leader.Dial(), ":1", "INCR", "lost")
	old.WaitLog("event=snapshot-installed")
	old.WaitReady()
	expectAgreement(t, leader)
	if !strings.Contains(old.Log(), "event=snapshot-over-tail") {
		t.Errorf("the snapshot lay past the tail of %s, so nothing was tested; is the machine busy?", old.Name)
	}
	old.Restart()
	expect(t, old.Dial(), ":2", "INCR", "lost")
}
