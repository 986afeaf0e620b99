package store

import (
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tally/cluster/internal/store/ledgerdb"
	"tally/cluster/internal/store/snapshots"
)

// checkpointWith gives the snapshot's ledger with one more key.
func checkpointWith(d *Dir, key string) (*ledgerdb.Checkpoint, error) {
	ledger, err := d.OpenLedger()
	if err != nil {
		return nil, err
	}
	defer ledger.Close()
	ledger.Set([]byte(key), nil)
	return ledger.Checkpoint()
}

func (f *fixture) snapshotWith(index uint64, key string) error {
	checkpoint, err := checkpointWith(f.Dir, key)
	if err != nil {
		return err
	}
	defer checkpoint.Release()
	sink, err := f.Snapshots().Create(1, index, 1, voters("a"), 1, nil)
	if err != nil {
		return err
	}
	if err = sink.(*snapshots.Sink).SetLedger(checkpoint, sink); err == nil {
		_, err = sink.Write(stream(key))
	}
	return errors.Join(err, sink.Close())
}

// install stores another node's snapshot as raft does.
func (f *fixture) install(from *fixture) error {
	metas, _ := from.Snapshots().List()
	meta, source, err := from.Snapshots().Open(metas[0].ID)
	must(f.t, err)
	defer source.Close()
	sink, err := f.Snapshots().Create(1, meta.Index, meta.Term, meta.Configuration, 1, nil)
	if err != nil {
		return err
	}
	n, err := io.Copy(sink, source)
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	if n != meta.Size {
		f.t.Fatalf("%d bytes were named, and %d stored", meta.Size, n)
	}
	return sink.Close()
}

// wantLedger checks that the directory holds the keys that belong to its snapshot's index, and no other table.
func (f *fixture) wantLedger(byIndex map[uint64]string) {
	f.t.Helper()
	if slices.ContainsFunc(f.names(), func(name string) bool { return ledgerdb.IsTable(name) && !f.SnapshotLedger().Lists(name) }) {
		f.t.Fatalf("leftovers among %v", f.names())
	}
	ledger, err := f.OpenLedger()
	must(f.t, err)
	defer ledger.Close()
	keys := ""
	must(f.t, ledger.Ascend(nil, []byte("z"), func(key, _ []byte) bool { keys += string(key); return true }))
	if want, known := byIndex[f.SnapshotIndex()]; !known || keys != want {
		f.t.Fatalf("the ledger at index %d holds %q, want %q", f.SnapshotIndex(), keys, want)
	}
}

func TestACrashLeavesTheLedgerExactlyAtTheSnapshot(t *testing.T) {
	old, leader := simulated(t), simulated(t)
	must(t, errors.Join(old.snapshotWith(10, "a"), leader.snapshotWith(15, "c"), leader.snapshotWith(20, "d")))
	files := old.close().files()
	for name, c := range map[string]struct {
		work func(*fixture) error
		want string
	}{
		"snapshot": {func(f *fixture) error { return f.snapshotWith(20, "b") }, "ab"},
		"install":  {func(f *fixture) error { return f.install(leader) }, "cd"},
		"recover": {func(f *fixture) (err error) {
			recovered := seed(20, "recovered")
			if recovered.Ledger, err = checkpointWith(f.Dir, "e"); err != nil {
				return err
			}
			return f.Recover(recovered)
		}, "ae"},
	} {
		t.Run(name, func(t *testing.T) {
			crashAtEachStep(t, "data", files, func(f *fixture) error {
				if err := f.open(); err != nil {
					return err
				}
				return c.work(f)
			}, func(f *fixture, finished bool) {
				if f.wantLedger(map[uint64]string{10: "a", 20: c.want}); finished && f.SnapshotIndex() != 20 {
					t.Fatal("the new snapshot is lost")
				}
			})
		})
	}
}

func TestASnapshotOnItsWayOutlivesItsReplacement(t *testing.T) {
	leader, follower := simulated(t), simulated(t)
	must(t, leader.snapshotWith(10, "a"))
	metas, _ := leader.Snapshots().List()
	_, source, err := leader.Snapshots().Open(metas[0].ID)
	must(t, err)
	other := simulated(t)
	must(t, errors.Join(other.snapshotWith(20, "b"), leader.install(other)))
	sink, err := follower.Snapshots().Create(1, 10, 1, voters("a"), 1, nil)
	must(t, err)
	_, err = io.Copy(sink, source)
	must(t, errors.Join(err, sink.Close(), source.Close()))
	follower.wantLedger(map[uint64]string{10: "a"})
	leader.wantLedger(map[uint64]string{20: "b"})
}

func TestAFailedRestoreLeavesNoTable(t *testing.T) {
	f := &fixture{t: t, path: t.TempDir()}
	load := func(failure error) func(*ledgerdb.Store) (Seed, error) {
		return func(ledger *ledgerdb.Store) (_ Seed, err error) {
			restored := seed(5, "restored")
			ledger.Set([]byte("a"), nil)
			restored.Ledger, err = ledger.Checkpoint()
			return restored, errors.Join(err, failure)
		}
	}
	if err := Restore(f.path, load(io.ErrUnexpectedEOF), 0); err == nil || len(f.names()) > 0 {
		t.Fatalf("%v, and %v are left", err, f.names())
	}
	must(t, Restore(f.path, load(nil), 0))
	f.reopen().wantLedger(map[uint64]string{5: "a"})
}

func TestATransferEndsBeforeItFillsTheDisk(t *testing.T) {
	follower, leader := simulated(t), simulated(t)
	must(t, leader.snapshotWith(20, strings.Repeat("d", 256<<10)))
	follower.Ledger().AskForRoom(func(bytes int64) error {
		if free, _ := follower.FreeBytes(); int64(free)-bytes < 96<<10 {
			return errors.New("full")
		}
		return nil
	})
	for room := int64(0); follower.SnapshotIndex() == 0; room += 32 << 10 {
		follower.disk.SetCapacity(follower.disk.UsedBytes() + 96<<10 + room)
		if err := follower.install(leader); errors.Is(err, syscall.ENOSPC) || err != nil && room > 4<<20 {
			t.Fatalf("with %d bytes of room: %v", room, err)
		}
	}
}
