package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tally/test/internal/faultfs"
	"tally/test/internal/requests"
	"tally/test/internal/rig"
)

// mountDisks gives nodes that have not started yet disks that can fail.
func mountDisks(t *testing.T, nodes ...*rig.Node) map[*rig.Node]*faultfs.FS {
	disks := map[*rig.Node]*faultfs.FS{}
	for _, n := range nodes {
		rig.WithoutSpawning(func() { disks[n] = faultfs.Mount(t) })
		n.DataDir = filepath.Join(disks[n].Path(), "data")
	}
	return disks
}

// refuseIf loses a request in a way that its sender notices at once.
func refuseIf(lost bool) requests.Fate { return requests.Fate{Lose: lost, Cut: lost} }

// partition loses every request between these nodes and the others.
func partition(relay *requests.Relay, side ...*rig.Node) {
	inside := map[string]bool{}
	for _, n := range side {
		inside[n.Status().ID] = true
	}
	relay.Set(func(r requests.Request) requests.Fate {
		return refuseIf(inside[r.From] != inside[r.To])
	})
}

// addEntries adds more entries than a compaction leaves in the log.
func addEntries(n *rig.Node) {
	for range 40 {
		n.Do("INCR", "entries")
	}
}

// fillLog writes enough for one snapshot in two entries, and leaves little data.
func fillLog(t *testing.T, n *rig.Node) {
	t.Helper()
	filler := strings.Repeat("v", 10*mebibyte+mebibyte/2)
	for range 2 {
		rig.Eventually(t, "a large write", func() error {
			_, err := n.Try("EVAL", "return #ARGV[1]", "0", filler)
			return err
		})
	}
}

const snapshotTaken = "took a snapshot"

// causeSnapshot needs a node that logs at debug level.
func causeSnapshot(t *testing.T, n *rig.Node) {
	t.Helper()
	before := strings.Count(n.Log(), snapshotTaken)
	fillLog(t, n)
	awaitSnapshots(t, n, before+1)
}

func awaitSnapshots(t *testing.T, n *rig.Node, count int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint("snapshot ", count, " of ", n.Name), func() error {
		if taken := strings.Count(n.Log(), snapshotTaken); taken < count {
			return fmt.Errorf("it has taken %d", taken)
		}
		return nil
	})
}

func awaitSignal(t *testing.T, what string, signal <-chan struct{}) {
	t.Helper()
	select {
	case <-signal:
	case <-time.After(rig.Patience):
		t.Fatalf("waited %v for %s", rig.Patience, what)
	}
}
