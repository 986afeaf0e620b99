package consensus

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"tally/cluster/internal/peer"
)

const (
	rpcTimeout = 3 * time.Second
	// Connections kept for each peer: one for entries and one for heartbeats.
	pooledConns = 2
	retryPause  = 50 * time.Millisecond
	// maxAppendBytes keeps a request of several entries well within rpcTimeout.
	maxAppendBytes = 4 << 20
)

var (
	errStalled = errors.New("withheld: the leader's disk is stalled")
	errDeposed = errors.New("withheld: the sender is no longer this peer's leader")
)

// transport mends raft's network transport. It embeds the concrete type, or pre-vote and Close would be lost.
type transport struct {
	*raft.NetworkTransport
	ctx        context.Context
	stalled    func() bool
	raft       atomic.Pointer[raft.Raft]
	installs   atomic.Int32 // snapshots being sent
	heartbeats heartbeats
}

func newTransport(ctx context.Context, link *peer.Link, logger hclog.Logger, stalled func() bool) *transport {
	return &transport{ctx: ctx, stalled: stalled, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: link.RaftStream(), Logger: logger, MaxPool: pooledConns, Timeout: rpcTimeout, MsgpackUseNewTimeFormat: true,
		// Pipelining can deadlock after a rejected append (hashicorp/raft#612).
		MaxRPCsInFlight: 1,
	})}
}

// SetHeartbeatHandler keeps heartbeats on raft's main loop. Handled beside it, one can raise the term
// while a deposed leader appends, and replicas then differ (hashicorp/raft#695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0; heartbeat {
		// Raft would go on heartbeating, and so go on leading, with a hung disk (hashicorp/raft#503).
		if t.stalled() {
			return errStalled
		}
		sent := *request
		return t.heartbeats.beat(id, sent.Term, response, func(answer *raft.AppendEntriesResponse) error {
			return t.NetworkTransport.AppendEntries(id, target, &sent, answer)
		})
	}
	for _, part := range splitAppend(request) {
		if err := t.appendHeld(id, target, &part, response); err != nil || !response.Success {
			return err
		}
	}
	return nil
}

// appendHeld retries until the peer answers. Told of failures, raft would back
// off for up to ten seconds, and a peer that is back would stay behind that long.
func (t *transport) appendHeld(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	for r := t.raft.Load(); ; r = t.raft.Load() {
		if r != nil && r.CurrentTerm() != request.Term {
			return errDeposed
		}
		// An append holds off an election as well as a heartbeat does.
		if !t.stalled() && t.NetworkTransport.AppendEntries(id, target, request, response) == nil {
			return nil
		}
		if r == nil || r.State() != raft.Leader || !seated(r, id) {
			return errDeposed
		}
		select {
		case <-time.After(retryPause):
		case <-t.ctx.Done():
			return raft.ErrTransportShutdown
		}
	}
}

func seated(r *raft.Raft, id raft.ServerID) bool {
	return slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.ID == id })
}

// splitAppend cuts a request into parts of bounded size. No part says that more is committed than it
// has verified: a follower would take that up to its own last entry, which may be a stale one.
func splitAppend(request *raft.AppendEntriesRequest) []raft.AppendEntriesRequest {
	var parts []raft.AppendEntriesRequest
	for rest := *request; len(parts) == 0 || len(rest.Entries) > 0; {
		count, size := 0, 0
		for count < len(rest.Entries) && (count == 0 || size+len(rest.Entries[count].Data) <= maxAppendBytes) {
			size += len(rest.Entries[count].Data)
			count++
		}
		part := rest
		part.Entries, rest.Entries = rest.Entries[:count], rest.Entries[count:]
		part.LeaderCommitIndex = min(part.LeaderCommitIndex, part.PrevLogEntry+uint64(count))
		parts = append(parts, part)
		if count > 0 {
			rest.PrevLogEntry, rest.PrevLogTerm = part.Entries[count-1].Index, part.Entries[count-1].Term
		}
	}
	return parts
}

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, target, request, response) })
}

func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, response) })
}

// pastStaleConns tries until a new connection has been used. Pooled ones die when
// the peer restarts, and each would otherwise cost a round of the election.
func pastStaleConns(send func() error) (err error) {
	started := time.Now()
	for range pooledConns + 1 {
		if err = send(); err == nil || time.Since(started) > heartbeatTimeout {
			break
		}
	}
	return err
}

func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	t.installs.Add(1)
	defer t.installs.Add(-1)
	return t.NetworkTransport.InstallSnapshot(id, target, request, response, data)
}
