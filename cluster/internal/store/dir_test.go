package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/members"
	"tally/cluster/internal/store/folder"
	"tally/cluster/internal/store/ledgerdb"
	"tally/internal/simdisk"
)

func TestNewDirectoryHasOnlyAnID(t *testing.T) {
	f := onRealDisk(t)
	id := f.Identity().NodeID
	if len(id) != 32 || id == simulated(t).Identity().NodeID || !reflect.DeepEqual(f.reopen().Identity(), Identity{NodeID: id}) {
		t.Fatalf("identity %+v", f.Identity())
	}
	if has, err := raft.HasExistingState(f.Log(), f.Stable(), f.Snapshots()); has || err != nil {
		t.Fatalf("state: %v, %v", has, err)
	}
	if free, err := f.FreeBytes(); free == 0 || err != nil {
		t.Fatalf("free: %d, %v", free, err)
	}
}

func TestReopeningKeepsAllAndRemovesOnlyLeftovers(t *testing.T) {
	f := onRealDisk(t).fill()
	self := Identity{
		NodeID: f.Identity().NodeID, ClusterID: "c", ClusterName: "billing", Founders: []string{"a"}, Boot: 3,
		Restored: true, Removed: true, Outdated: true, Members: []members.Listed{{ID: "a", Name: "n", PeerAddr: "h:1", Boot: 3}},
	}
	must(t, f.SaveIdentity(self))
	want := f.state()
	f.put("log-notes.tmp", []byte("the user's"))
	f.wantUnchangedBy(func() {
		for _, name := range []string{"snapshot-1.tmp", "log.tmp", "vote.next", "identity.next.tmp", "log-0000000099"} {
			f.put(name, []byte("leftover"))
		}
		must(t, f.reopen().setTerm(2)) // as raft does at each start
	})
	if f.wantState(want); !reflect.DeepEqual(f.Identity(), self) {
		t.Fatalf("got %+v", f.Identity())
	}
	wantLine(t, f.SaveIdentity(Identity{NodeID: NewID()}), "can't change")
}

func TestLockedDirectoryIsRefused(t *testing.T) {
	(&fixture{t: t, path: onRealDisk(t).path}).wantRefused("in use")
}

func TestForeignDirectoryIsRefused(t *testing.T) {
	f := &fixture{t: t, path: t.TempDir()}
	must(t, os.Mkdir(filepath.Join(f.path, "lost+found"), 0o700))
	f.put("notes.tmp", []byte{})
	f.wantRefused("not Tally's", "notes.tmp")
	_, err := Open(filepath.Join(f.path, "notes.tmp"), nil, Options{})
	wantLine(t, err, "not a directory")
	f.put("notes.tmp", nil)
	f.reopen()
}

func TestUnwritableDirectoryIsRefused(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anywhere")
	}
	f := onRealDisk(t).fill().close()
	for path, mode := range map[string]os.FileMode{f.path: 0o500, filepath.Join(f.path, "vote"): 0o400} {
		must(t, os.Chmod(path, mode))
		f.wantRefused("permission denied", "may read and write")
		must(t, os.Chmod(path, mode|0o200))
	}
}

func TestFailingDiskIsNotCalledDamaged(t *testing.T) {
	for n := 1; ; n++ {
		f := simulated(t).fill().close()
		struck := strikeAt(f.disk, n, func() { f.disk.SetFailing(true) })
		if err := f.open(); struck() {
			wantLine(t, err, "cannot write")
		} else {
			break
		}
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	f := simulated(t).close()
	line, err := folder.EncodeLine(struct {
		NodeID []string `json:"node_id"`
		Format int      `json:"format"`
	}{[]string{"of another type"}, 3})
	must(t, err)
	f.put("identity", line)
	f.wantRefused("format 3", "newer version")
}

func TestOnlyTheNewestSoundSnapshotIsKept(t *testing.T) {
	f := simulated(t).fill()
	must(t, f.snapshot(30, 1, stream("newer")))
	want := f.state()
	wantLine(t, f.snapshot(25, 1, stream("late")), "refusing")
	wantLine(t, f.snapshot(40, 1, stream("cut")[:25]), "refusing", "cut off")
	canceled, err := f.Snapshots().Create(1, 50, 1, voters("a"), 1, nil)
	must(t, err)
	must(t, canceled.Cancel())
	wantLine(t, canceled.Close(), "canceled")
	_, _, err = f.Snapshots().Open("1-20")
	wantLine(t, err, "replaced")
	f.wantNames("identity", "log", "snapshot", "vote")
	if len(f.failures) > 0 {
		t.Fatal(<-f.failures)
	}
	f.reopen().wantState(want)
}

func TestRaftElectsItselfAfterBootstrap(t *testing.T) {
	f := simulated(t)
	must(t, errors.Join(f.Bootstrap(voters("a")), f.Bootstrap(voters("ignored"))))
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = "a", io.Discard
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 20*time.Millisecond, 20*time.Millisecond, 20*time.Millisecond
	_, transport := raft.NewInmemTransport("a")
	r, err := raft.NewRaft(config, &raft.MockFSM{}, f.Log(), f.Stable(), f.Snapshots(), transport)
	must(t, err)
	select {
	case <-r.LeaderCh():
	case <-time.After(10 * time.Second):
		t.Fatal("no election")
	}
	must(t, errors.Join(r.Barrier(0).Error(), r.Shutdown().Error()))
	if s := f.reopen().state(); s.votedFor != "a" || s.voteTerm != s.term || len(s.entries) != 3 {
		t.Fatal(s)
	}
}

func seed(index uint64, text string) Seed {
	return Seed{Index: index, Write: func(w io.Writer) error {
		_, err := w.Write(stream(text))
		return err
	}}
}

func loading(seed Seed) func(*ledgerdb.Store) (Seed, error) {
	return func(*ledgerdb.Store) (Seed, error) { return seed, nil }
}

func TestRestoreMakesASoleVoterThatJoinersMustCopy(t *testing.T) {
	f := &fixture{t: t, path: filepath.Join(t.TempDir(), "data")}
	must(t, Restore(f.path, loading(seed(0, "restored")), 0))
	wantLine(t, Restore(f.path, loading(seed(0, "again")), 0), "not empty")
	f.reopen().wantRange(0, 0)
	wantLine(t, Restore(f.path, loading(seed(0, "again")), 0), "in use")
	self := f.Identity()
	metas, _ := f.Snapshots().List()
	if !self.Restored || self.ClusterID == "" || metas[0].Index != 2 || !reflect.DeepEqual(metas[0].Configuration, voters(self.NodeID)) {
		t.Fatalf("%+v, %+v", self, metas[0])
	}
}

func TestFailedRestoreOrRecoverChangesNothing(t *testing.T) {
	broken := Seed{Write: func(io.Writer) error { return nil }}
	path := filepath.Join(t.TempDir(), "data")
	wantLine(t, Restore(path, loading(broken), 0), "cut off")
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("the directory was left: %v", err)
	}
	f := simulated(t).fill()
	f.wantUnchangedBy(func() { wantLine(t, f.Recover(broken), "cut off") })
}

// wantReplayed checks that Replay gives the snapshot and the commands of want.
func wantReplayed(t *testing.T, d *Dir, want state) {
	t.Helper()
	var restored []byte
	rest := want.entries[want.snapshotIndex+1-want.first():]
	last, term, err := d.Replay(
		func(r io.Reader) (err error) { restored, err = io.ReadAll(r); return err },
		func(index uint64, command []byte) error {
			if index != rest[0].Index || !bytes.Equal(command, rest[0].Data) {
				t.Fatalf("entry %d is %.40q", index, command)
			}
			rest = rest[1:]
			return nil
		})
	if err != nil || string(restored) != want.snapshot || len(rest) > 0 || last != want.next()-1 || term != want.entries[len(want.entries)-1].Term {
		t.Fatalf("state %q, %d entries left out, last %d of term %d: %v", restored, len(rest), last, term, err)
	}
}

func TestReplayGivesTheSnapshotAndTheRest(t *testing.T) {
	f := simulated(t).fill()
	wantReplayed(t, f.Dir, f.state())
}

// crashAtEachStep repeats work on a fresh copy of a directory, with a crash one
// operation later each time, until it ends unharmed. After each run it opens the directory and calls check.
func crashAtEachStep(t *testing.T, path string, files map[string][]byte, work func(*fixture) error, check func(f *fixture, finished bool)) {
	t.Helper()
	for step, finished := 1, false; !finished; step++ {
		for seed := range uint64(4) {
			f := &fixture{t: t, disk: simdisk.New(seed + 4*uint64(step)), path: path}
			f.disk.SetFiles(path, files)
			crash := f.disk.LosePower
			if seed == 0 {
				crash = f.disk.KillProcess
			}
			struck := strikeAt(f.disk, step, crash)
			err := work(f)
			if finished = !struck(); finished {
				must(t, err)
			}
			crash()
			if err := f.open(); err != nil {
				t.Fatalf("step %d, seed %d: %v", step, seed, err)
			}
			check(f, finished)
			f.close()
		}
	}
}

func TestCrashLeavesANewDirectoryUsable(t *testing.T) {
	crashAtEachStep(t, "data", nil, func(f *fixture) error {
		if err := f.open(); err != nil {
			return err
		}
		return f.Bootstrap(voters("a"))
	}, func(f *fixture, _ bool) {
		must(t, f.Bootstrap(voters("a")))
		f.wantState(state{term: 1, entries: []*raft.Log{FirstEntry(voters("a"))}})
	})
}

func wantRecoverIsAtomic(t *testing.T, path string, files map[string][]byte, before state) {
	t.Helper()
	after := state{term: 1, snapshotIndex: 200, snapshotTerm: 1, snapshot: string(stream("recovered"))}
	crashAtEachStep(t, path, files, func(f *fixture) error {
		d, err := openExisting(f.disk.Attach(), path)
		if err != nil {
			return err
		}
		return d.Recover(seed(200, "recovered"))
	}, func(f *fixture, finished bool) {
		f.wantNames("identity", "log", "snapshot", "vote")
		if !finished && !f.Identity().Restored {
			f.wantState(before)
			return
		}
		f.wantState(after)
		f.append(201, 201, 2)
		f.reopen().wantRange(201, 201)
	})
}

func TestRecoverIsAtomic(t *testing.T) {
	f := simulated(t).fill()
	wantRecoverIsAtomic(t, f.path, f.files(), f.state())
}
