package remedy

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/timing"
)

var errDeposed = errors.New("withheld: the sender is no longer this peer's leader")

// longBackoff keeps failures to replicate from raft until the peer answers again. Told of
// each, raft would back off for up to ten seconds, and a peer that is back would stay behind that long.
type longBackoff struct {
	Transport
	*shared
}

func (t longBackoff) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0; heartbeat {
		return t.Transport.AppendEntries(id, to, request, response)
	}
	return t.insist(id, to, request, response)
}

func (t longBackoff) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	err := t.Transport.InstallSnapshot(id, to, request, response, data)
	heartbeat := &raft.AppendEntriesRequest{RPCHeader: request.RPCHeader, Term: request.Term}
	// Opening a snapshot reads all of it, so each attempt waits for the peer to answer, and longer than the one before.
	for pause := t.Timing.Round; err != nil; pause = min(2*pause, t.Timing.Lease) {
		var answer raft.AppendEntriesResponse
		if !timing.Sleep(t.ctx, pause) || t.insist(id, to, heartbeat, &answer) != nil || !answer.Success || !t.leads(id) {
			return err
		}
		stored, _ := t.Snapshots.List()
		if len(stored) == 0 || stored[0].Index != request.LastLogIndex {
			return err
		}
		_, again, failure := t.Snapshots.Open(stored[0].ID)
		if failure != nil {
			return err
		}
		err = t.Transport.InstallSnapshot(id, to, request, response, again)
		_ = again.Close()
	}
	return nil
}

// leads reports whether this node is the leader, and the peer one of its members.
func (t longBackoff) leads(id raft.ServerID) bool {
	r := t.raft()
	return r.State() == raft.Leader && slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.ID == id })
}

func (t longBackoff) insist(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	for t.raft().CurrentTerm() == request.Term {
		if t.Transport.AppendEntries(id, to, request, response) == nil {
			return nil
		}
		// A peer that is short of disk reads each copy before it refuses it, so large ones go less often.
		pause := t.Timing.Round * time.Duration(1+dataBytes(request.Entries)>>20)
		if !t.leads(id) || !timing.Sleep(t.ctx, pause) {
			break
		}
	}
	return errDeposed
}
