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
)

var (
	errStalled = errors.New("withheld: the leader's disk is stalled")
	errDeposed = errors.New("withheld: the sender is no longer this peer's leader")
)

// transport mends raft's network transport. It embeds the concrete type, or pre-vote and Close would be lost.
type transport struct {
	*raft.NetworkTransport
	ctx      context.Context
	stalled  func() bool
	raft     atomic.Pointer[raft.Raft]
	installs atomic.Int32 // snapshots being sent
	leader   leaderWatch
	received chan raft.RPC
}

func newTransport(ctx context.Context, link *peer.Link, logger hclog.Logger, stalled func() bool) *transport {
	t := &transport{ctx: ctx, stalled: stalled, received: make(chan raft.RPC), NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: link.RaftStream(), Logger: logger, MaxPool: pooledConns, Timeout: rpcTimeout, MsgpackUseNewTimeFormat: true,
		// Pipelining can deadlock after a rejected append (hashicorp/raft#612).
		MaxRPCsInFlight: 1,
	})}
	t.leader.connected = link.HasRaftConnFrom
	go relay(ctx, t.NetworkTransport.Consumer(), t.received, t.leader.heard)
	return t
}

func (t *transport) Consumer() <-chan raft.RPC { return t.received }

// SetHeartbeatHandler keeps heartbeats on raft's main loop. Handled beside it, one can raise the term
// while a deposed leader appends, and replicas then differ (hashicorp/raft#695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0; heartbeat {
		// Raft would go on heartbeating, and so go on leading, with a hung disk (hashicorp/raft#503).
		if t.stalled() {
			t.CloseStreams() // or its followers would be patient with it
			return errStalled
		}
		return t.NetworkTransport.AppendEntries(id, target, request, response)
	}
	for _, part := range splitAppend(request) {
		part.Entries = cutIntoPieces(part.Entries)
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

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, target, request, response) })
}

func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	if t.leader.mayBeSlow() {
		return errPatient
	}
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
