package store

import (
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestOnlyTheNewestSoundSnapshotIsKept(t *testing.T) {
	f := filled(t)
	must(t, f.snapshot(30, 1, stream("newer")))
	want := f.content()
	wantLine(t, f.snapshot(25, 1, stream("late")), "refusing")
	wantLine(t, f.snapshot(40, 1, stream("cut")[:25]), "refusing", "cut off")
	canceled, err := f.Snapshots().Create(1, 50, 1, voters("a"), 1, nil)
	must(t, err)
	must(t, canceled.Cancel())
	wantLine(t, canceled.Close(), "canceled")
	_, _, err = f.Snapshots().Open(position{20, 1}.id())
	wantLine(t, err, "replaced")
	wantNames(t, f.path, identityFile, logFile, snapshotFile)
	if len(f.failures) > 0 || f.reopen().content() != want {
		t.Fatal("a refused snapshot did harm")
	}
}

func TestDamagedSnapshotIsNotHandedOut(t *testing.T) {
	f := filled(t)
	overwrite(t, f.file(snapshotFile), len(files(t, f.path)[snapshotFile])-14, 'x')
	_, _, err := f.Snapshots().Open(position{20, 1}.id())
	wantLine(t, err, remedy)
	f.wantFailure("is damaged: snapshot")
}

func TestReceivedSnapshotKeepsOnlyALogThatAgrees(t *testing.T) {
	f := filled(t)
	must(t, f.snapshot(115, 2, stream("agrees")))
	f.wantRange(11, 120)

	must(t, f.snapshot(500, 3, stream("ahead")))
	f.append(501, 510, 3)
	f = f.reopen()
	f.wantRange(501, 510)
	f.wantAbsent(120)

	wantLine(t, f.snapshot(505, 4, stream("disagrees")), "start the node again")
	f.wantFailure("nothing is lost")
	f.reopen().append(506, 506, 4)
}

func TestCrashBetweenSnapshotAndLog(t *testing.T) {
	f := filled(t)
	log := files(t, f.path)[logFile]
	must(t, errors.Join(f.snapshot(500, 3, stream("ahead")), f.Close()))
	must(t, os.WriteFile(f.file(logFile), []byte(log), 0o600))
	f = f.reopen()
	f.append(501, 501, 3)
	f.reopen().wantRange(501, 501)
}

func (f *fixture) startRaft(id string) (*raft.Raft, *raft.InmemTransport) {
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = raft.ServerID(id), io.Discard
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 20*time.Millisecond, 20*time.Millisecond, 20*time.Millisecond
	config.NoSnapshotRestoreOnStart = true
	_, transport := raft.NewInmemTransportWithTimeout(raft.ServerAddress(id), 10*time.Second)
	r, err := raft.NewRaft(config, &raft.MockFSM{}, f.Log(), f.Stable(), f.Snapshots(), transport)
	must(f.t, err)
	f.t.Cleanup(func() { _ = r.Shutdown().Error() })
	return r, transport
}

func TestRaftElectsItselfAfterBootstrap(t *testing.T) {
	f := newFixture(t)
	must(t, errors.Join(f.Bootstrap(voters("a")), f.Bootstrap(voters("ignored"))))
	r, _ := f.startRaft("a")
	select {
	case <-r.LeaderCh():
	case <-time.After(10 * time.Second):
		t.Fatal("no election")
	}
	must(t, errors.Join(r.Barrier(0).Error(), r.Shutdown().Error()))
	if h := f.reopen().log.current(); h.VotedFor != "a" || h.VoteTerm != h.Term || h.Last != 3 {
		t.Fatalf("%+v", h)
	}
}

func TestFollowerCanReplaceTheEntriesRightBehindItsSnapshot(t *testing.T) {
	f := newFixture(t)
	must(t, f.snapshot(500, 3, stream("received")))
	f.append(501, 502, 3)
	_, follower := f.startRaft("b")
	_, leader := raft.NewInmemTransportWithTimeout("a", 10*time.Second)
	leader.Connect("b", follower)
	var response raft.AppendEntriesResponse
	must(t, leader.AppendEntries("b", "b", &raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("a"), Addr: []byte("a")},
		Term:      4, PrevLogEntry: 500, PrevLogTerm: 3, Entries: []*raft.Log{testEntry(501, 4)},
	}, &response))
	if !response.Success {
		t.Fatal("the append was refused")
	}
	f.wantRange(501, 501)
}
