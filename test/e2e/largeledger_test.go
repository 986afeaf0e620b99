package e2e

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tally/test/internal/rig"
)

var ledgerIDs = flag.Int("ledger-ids", 150_000, "how many IDs TestALargeLedgerIsKeptUpSentAndRestored stores")

const snapshotInstalled = "snapshot-installed"

// sendEvents counts the events from first up to but not including end. Their IDs are long and random, to fill the disk soon.
func sendEvents(t *testing.T, n *rig.Node, first, end int) {
	t.Helper()
	resender := rig.NewResender([]*rig.Node{n}, 0)
	defer resender.Close()
	for first < end {
		var pipeline [][]string
		for ; first < end && len(pipeline) < 2000; first++ {
			var id []byte
			for part := range 7 {
				sum := sha256.Sum256(fmt.Append(nil, first, part))
				id = append(id, sum[:]...)
			}
			pipeline = append(pipeline, []string{"ONCE", string(id), "INCR", "events"})
		}
		if err := resender.Send(t.Context(), pipeline...); err != nil {
			t.Fatal(err)
		}
	}
}

func TestALargeLedgerIsKeptUpSentAndRestored(t *testing.T) {
	ids := *ledgerIDs
	c := rig.Start(t, 3, "--log-level", "debug")
	leader, absent := c.Leader(), c.Follower()
	wantCountedOnce := func(n *rig.Node) {
		t.Helper()
		sendEvents(t, n, 0, 2000)
		sendEvents(t, n, ids-2000, ids)
		if got := n.Counter("events"); got != int64(ids) {
			t.Fatalf("%s counts %d of %d events", n.Name, got, ids)
		}
	}
	timed := func(what string, do func()) {
		began := time.Now()
		do()
		t.Logf("%s took %v", what, time.Since(began).Round(time.Millisecond))
	}
	timed("storing", func() { sendEvents(t, leader, 0, ids*4/5) })
	absent.Terminate()
	sendEvents(t, leader, ids*4/5, ids)
	timed("catching up", absent.Restart)
	if strings.Contains(absent.Log(), snapshotInstalled) {
		t.Error("a short absence cost a copy of the ledger")
	}

	awaitSnapshots(t, leader, 2) // after which its log no longer starts at the first entry
	load := rig.StartLoad(t, "hits", clientsPerNode, leader)
	joiner := c.Add()
	timed("joining", func() { joiner.Start(); joiner.WaitReady() })
	load.Check(joiner)
	if installs := strings.Count(joiner.Log(), snapshotInstalled); installs != 1 {
		t.Errorf("the new node took %d snapshots", installs)
	}
	timed("verify", func() { leader.MustCLI("verify") })

	backup, restored := filepath.Join(t.TempDir(), "backup"), rig.NewNode(t, "restored")
	timed("backup", func() { joiner.MustCLI("backup", backup) })
	c.Kill()
	for _, args := range [][]string{{"restore", backup, "--data", restored.DataDir}, {"recover", "--yes", "--data", joiner.DataDir}} {
		timed(args[0], func() {
			if result := rig.CLI(t, args...); result.Code != 0 {
				t.Fatal(result)
			}
		})
	}
	joiner.Seeds, joiner.Expect = nil, 0
	for _, n := range []*rig.Node{restored, joiner} {
		timed("starting", func() { n.Start(); n.WaitReady() })
		wantCountedOnce(n)
	}
}
