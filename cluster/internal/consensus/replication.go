package consensus

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/remedy"
	"tally/cluster/internal/store"
)

// sparedFollowerRest is how long entries gather for a follower that the last commit didn't need. It then takes them with
// one request and one sync, which leaves more of the leader, the network and a shared disk to those that clients wait for.
const sparedFollowerRest = 5 * time.Millisecond

// replication lets a leader sync its log while it sends the entries out, where raft would sync first.
// Raft counts the leader's copy as soon as it is stored, so nothing may commit on the strength of that alone:
// each follower's success is held back here until the leader's own sync is done. A deposed leader
// stores a later term before it answers any append or vote, and that write waits for the sync too.
type replication struct {
	remedy.Transport
	dir       *store.Dir
	raft      atomic.Pointer[raft.Raft] // nil while it starts
	transfers transfers

	mu      sync.Mutex
	matched map[string]position // by node ID: how far it holds this leader's log
}

type position struct{ term, index uint64 }

func (r *replication) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	err := r.Transport.AppendEntries(id, to, request, response)
	last := request.PrevLogEntry
	if n := len(request.Entries); n > 0 {
		last = request.Entries[n-1].Index
	}
	if err != nil || !response.Success || last == 0 {
		return err
	}
	r.mu.Lock()
	r.matched[string(id)] = position{request.Term, last}
	r.mu.Unlock()
	if len(request.Entries) > 0 && r.spared(last) {
		time.Sleep(sparedFollowerRest)
	}
	return r.dir.AwaitSynced(last)
}

// spared reports whether a follower's entries were committed without it, and few others wait for it.
func (r *replication) spared(last uint64) bool {
	running := r.raft.Load()
	return running != nil && running.CommitIndex() >= last && running.LastIndex()-last < maxAppendEntries/2
}

func (r *replication) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	counted := r.transfers.begin(string(id), request.Size, data)
	defer r.transfers.end(counted)
	return r.Transport.InstallSnapshot(id, to, request, response, counted)
}

// holds reports whether a follower has acknowledged the log of that term's leader up to index.
func (r *replication) holds(id string, term, index uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.matched[id].term == term && r.matched[id].index >= index
}

func (r *replication) commitIndex() uint64 {
	if running := r.raft.Load(); running != nil {
		return running.CommitIndex()
	}
	return 0
}

// needsFollowers reports whether this node leads, and can't commit by itself.
func (r *replication) needsFollowers() bool {
	running := r.raft.Load()
	if running == nil || running.State() != raft.Leader {
		return false
	}
	_, self := running.LeaderWithID()
	return self != "" && slices.ContainsFunc(running.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.Suffrage == raft.Voter && s.ID != self })
}

// overlappedLog returns from a leader's append before the sync. A follower and a lone voter sync
// first, and so does a configuration entry, which can make the leader a quorum by itself.
type overlappedLog struct {
	raft.LogStore
	replication *replication
}

func (l overlappedLog) StoreLogs(entries []*raft.Log) error {
	if l.replication.needsFollowers() && !slices.ContainsFunc(entries, func(entry *raft.Log) bool { return entry.Type == raft.LogConfiguration }) {
		return l.replication.dir.AppendUnsynced(entries)
	}
	return l.LogStore.StoreLogs(entries)
}
