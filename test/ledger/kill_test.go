package ledger

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tally/test/internal/events"
	"tally/test/internal/faultfs"
	"tally/test/internal/rig"
)

// A victim is a node on a disk that tells what it is about to do.
type victim struct {
	*rig.Node
	t    *testing.T
	disk *faultfs.FS
}

func newVictim(t *testing.T, newNode func() *rig.Node) victim {
	v := victim{t: t, disk: faultfs.Mount(t)}
	v.Node = newNode()
	v.DataDir = filepath.Join(v.disk.Path(), "data")
	return v
}

func startVictim(t *testing.T) victim {
	v := newVictim(t, func() *rig.Node { return rig.NewNode(t, "n1") })
	v.Restart()
	waitLevel2(t, v.Node)
	return v
}

// A moment is the nth operation of a kind on files whose names start so.
type moment struct {
	kind faultfs.Kind
	name string
	nth  int64
}

// killAt calls begin, and kills the node just before the moment.
func (v victim) killAt(at moment, begin func()) {
	reached, killed := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	var seen atomic.Int64
	v.disk.SetHook(func(op faultfs.Op) {
		if op.Kind == at.kind && strings.HasPrefix(filepath.Base(op.Path), at.name) && seen.Add(1) >= at.nth {
			reach()
			<-killed
		}
	})
	begin()
	select {
	case <-reached:
	case <-time.After(rig.Patience):
		v.t.Errorf("%s never came to %+v", v.Name, at)
	}
	v.Signal(syscall.SIGKILL)
	v.disk.SetHook(nil)
	close(killed)
	v.Kill()
}

// killUnderLoad sends events to a cluster of one until it has been killed. It restarts it, and checks every event.
func (v victim) killUnderLoad(series *events.Series, at moment) {
	ended := make(chan error)
	v.killAt(at, func() { go func() { ended <- series.Try(v.Node, series.Sent, series.Sent+10*eventsPerSnapshot) }() })
	if err := <-ended; errors.As(err, new(events.Miscount)) {
		v.t.Fatal(err)
	}
	v.Restart()
	series.Send(v.t, v.Node, 100) // these include the events that were under way, some of which may have counted
	series.Check(v.t, v.Node)
	expectIDs(v.t, v.Node, series.Sent)
}

func expectIDs(t *testing.T, n *rig.Node, count int) {
	t.Helper()
	if info, err := n.Info("stats"); err != nil || info.Int("once_ids") != int64(count) {
		t.Fatalf("%s counts %s IDs, want %d: %v", n.Name, info["once_ids"], count, err)
	}
}

func TestAKillDuringAFlushLosesNoID(t *testing.T) {
	t.Parallel()
	v, series := startVictim(t), newSeries()
	// First with no checkpoint to go back to, and then with one. So few tables cause no compaction.
	v.killUnderLoad(series, moment{faultfs.Write, "ledger-", 20})
	waitFile(t, v.Node, "snapshot")
	v.killUnderLoad(series, moment{faultfs.Write, "ledger-", 20})
}

func TestAKillDuringACheckpointLosesNoID(t *testing.T) {
	t.Parallel()
	v, series := startVictim(t), newSeries()
	v.killUnderLoad(series, moment{faultfs.Write, "snapshot", 1})
	waitFile(t, v.Node, "snapshot")
	v.killUnderLoad(series, moment{faultfs.Rename, "snapshot", 1})
}

func TestAKillDuringTheInstallOfALargeSnapshotLosesNoID(t *testing.T) {
	t.Parallel()
	c, series := rig.Start(t, 1), newSeries()
	founder := c.Leader()
	waitLevel2(t, founder)
	sendUntilSnapshots(t, series, founder, 2)

	v := newVictim(t, c.Add)
	joiner := v.Node
	// In the midst of the first table, after it, and with all of them stored.
	for _, at := range []moment{{faultfs.Write, "ledger-", 20}, {faultfs.Create, "ledger-", 2}, {faultfs.Rename, "snapshot", 1}} {
		v.killAt(at, joiner.Start)
		series.Send(t, founder, 100)
	}
	joiner.Restart()
	c.WaitVoters(2)
	rig.Eventually(t, "the joiner to lead, and so to answer from its own ledger", func() error {
		if c.Leader() == joiner {
			return nil
		}
		return fmt.Errorf("the transfer gave %v", joiner.CLI("leader", "transfer", joiner.Name))
	})
	series.Check(t, joiner)
	expectIDs(t, joiner, series.Sent)
	joiner.MustCLI("verify")
}
