package consensus

import (
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store"
	"tally/internal/simdisk"
)

// instantPeers grant every vote and take every entry at once.
type instantPeers struct {
	*raft.InmemTransport
	received atomic.Uint64 // the last entry's index
}

func (p *instantPeers) AppendEntries(_ raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	for _, entry := range request.Entries {
		p.received.Store(entry.Index)
	}
	response.Term, response.Success = request.Term, true
	return nil
}

func (*instantPeers) RequestVote(_ raft.ServerID, _ raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	response.Term, response.Granted = request.Term, true
	return nil
}

func (*instantPeers) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// leadInstantPeers returns node "a" as the leader of voters, with all of its log committed.
func leadInstantPeers(t *testing.T, disk *simdisk.Disk, voters []string) (*raft.Raft, *instantPeers) {
	dir, err := store.Open("data", func(err error) { t.Error(err) }, store.Options{Disk: disk.Attach(), SegmentBytes: 64 << 10})
	if err == nil {
		err = dir.Bootstrap(votersOf(voters))
	}
	if err != nil {
		t.Fatal(err)
	}
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput, config.PreVoteDisabled = "a", io.Discard, true
	_, transport := raft.NewInmemTransport("a")
	peers := &instantPeers{InmemTransport: transport}
	overlap := &replication{Transport: peers, dir: dir, matched: map[string]position{}}
	r, err := raft.NewRaft(config, &raft.MockFSM{}, overlappedLog{dir.Log(), overlap}, dir.Stable(), dir.Snapshots(), overlap)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(r.Shutdown().Error(), dir.Close()) })
	overlap.raft.Store(r)
	<-r.LeaderCh()
	if err := r.Barrier(0).Error(); err != nil {
		t.Fatal(err)
	}
	return r, peers
}

func TestNothingCommitsBeforeTheLeaderHasSyncedIt(t *testing.T) {
	command := func(r *raft.Raft) raft.Future { return r.Apply([]byte("command"), 0) }
	for name, c := range map[string]struct {
		voters    []string
		propose   func(*raft.Raft) raft.Future
		sentEarly bool
	}{
		"with a follower":      {[]string{"a", "b"}, command, true},
		"as the only voter":    {[]string{"a"}, command, false},
		"to be the only voter": {[]string{"a", "b"}, func(r *raft.Raft) raft.Future { return r.DemoteVoter("b", 0, 0) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk := simdisk.New(1)
				r, peers := leadInstantPeers(t, disk, c.voters)
				synctest.Wait()
				index := r.LastIndex() + 1
				disk.SetHung(true)
				future := c.propose(r)
				synctest.Wait()
				if committed, sent := r.CommitIndex() >= index, peers.received.Load() >= index; committed || sent != c.sentEarly {
					t.Errorf("before the sync: committed %v, sent %v", committed, sent)
				}
				disk.SetHung(false)
				if err := future.Error(); err != nil || r.CommitIndex() != index {
					t.Errorf("after the sync: commit index %d, want %d: %v", r.CommitIndex(), index, err)
				}
			})
		})
	}
}

func TestOnlyAFollowerThatTheCommitDidNotNeedRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, peers := leadInstantPeers(t, simdisk.New(1), []string{"a", "b"})
		started := time.Now()
		for range 2 * maxAppendEntries {
			if err := r.Apply(nil, 0).Error(); err != nil || time.Since(started) > 0 {
				t.Fatalf("the follower that commits need has rested for %s: %v", time.Since(started), err)
			}
		}
		overlap := &replication{Transport: peers}
		overlap.raft.Store(r)
		if last := r.LastIndex(); !overlap.spared(last) || overlap.spared(last-maxAppendEntries) {
			t.Error("one that answers after the commit rests, unless it has to catch up")
		}
	})
}
