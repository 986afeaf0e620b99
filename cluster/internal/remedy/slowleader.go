package remedy

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// leaderWatch tells a leader that may only be slow from one that is gone. Raft has one timeout for both, which is
// either too short for a busy machine or too long for a crash. But the kernel closes a dead process's connections.
type leaderWatch struct {
	*shared
	since time.Time // the start of this node
	last  atomic.Pointer[contact]
}

type contact struct {
	leaderID string
	at       time.Time
}

func (w *leaderWatch) filter(rpc raft.RPC, next handler) {
	switch request := rpc.Command.(type) {
	case *raft.AppendEntriesRequest:
		if request.Term >= w.raft().CurrentTerm() {
			w.last.Store(&contact{string(request.ID), time.Now()})
		}
	case *raft.RequestPreVoteRequest:
		last := w.last.Load()
		switch _, leader := w.raft().LeaderWithID(); {
		case last != nil && last.leaderID == string(request.ID) && request.Term > w.raft().CurrentTerm():
			w.last.Store(nil) // it has stepped down
		case w.mayBeSlow(w.Timing.PreVote): // a little less than the candidate waited, whose last heartbeat may be older
			w.refuse(rpc)
			return
		case w.givenUp(leader):
			request.Addr = []byte(leader) // raft gives no pre-vote while it has a leader, but to that leader
		}
	case *raft.RequestVoteRequest:
		if _, leader := w.raft().LeaderWithID(); !request.LeadershipTransfer && w.givenUp(leader) {
			request.LeadershipTransfer = true // nor a vote, but in a transfer
		}
	}
	next(rpc)
}

func (s *shared) refuse(preVote raft.RPC) {
	preVote.Respond(&raft.RequestPreVoteResponse{RPCHeader: s.header(), Term: s.raft().CurrentTerm()}, nil)
}

// mayBeSlow reports whether the leader is still connected, and will have been silent for too long only after more than margin.
func (w *leaderWatch) mayBeSlow(margin time.Duration) bool {
	last := w.last.Load()
	return last != nil && time.Since(last.at) < w.Timing.SilentLeader-margin && w.Link.Connected(last.leaderID)
}

// longMissing reports whether this node has neither heard a leader nor given a vote for longer than an ordinary failover takes.
func (w *leaderWatch) longMissing() bool {
	return min(time.Since(w.since), time.Since(w.raft().LastContact())) > w.Timing.Lease
}

// givenUp reports whether raft names a leader that is no reason to refuse a vote. A candidate has given its leader
// up, yet raft names that one again, and for good, if a late snapshot of the same term arrives.
func (w *leaderWatch) givenUp(leader raft.ServerID) bool {
	return leader != "" && (w.raft().State() == raft.Candidate || w.dead(string(leader)))
}

// dead reports whether a node has hung up and its port refuses connections. A broken link doesn't look like that.
func (w *leaderWatch) dead(nodeID string) bool {
	ctx, cancel := context.WithTimeout(w.ctx, w.Timing.Round)
	defer cancel()
	return nodeID != w.id() && !w.Link.Connected(nodeID) && w.Link.Refuses(ctx, nodeID)
}
