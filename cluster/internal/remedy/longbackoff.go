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
	if err != nil { // its data is spent, so a heartbeat finds out when to try again
		_ = t.insist(id, to, &raft.AppendEntriesRequest{RPCHeader: request.RPCHeader, Term: request.Term}, new(raft.AppendEntriesResponse))
	}
	return err
}

func (t longBackoff) insist(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	for r := t.raft(); r.CurrentTerm() == request.Term; {
		if t.Transport.AppendEntries(id, to, request, response) == nil {
			return nil
		}
		// A peer that is short of disk reads each copy before it refuses it, so large ones go less often.
		pause := t.Timing.Round * time.Duration(1+dataBytes(request.Entries)>>20)
		member := slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.ID == id })
		if !member || r.State() != raft.Leader || !timing.Sleep(t.ctx, pause) {
			break
		}
	}
	return errDeposed
}
