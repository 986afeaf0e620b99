package remedy

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

var errWithheld = errors.New("withheld: it is not this node's turn to campaign")

// splitVote lets one candidate at a time through the pre-vote. Raft gives pre-votes to all who ask, so followers that give
// up on a leader together split the vote, and each split costs a timeout. Here a voter stands by one candidate for a
// moment, itself included, and a candidate gives way to one with a longer log, or with an equal one and a lower ID.
// If that elects nobody in time, raft's own rule returns: candidates that can't win may be keeping the voters from one that can.
//
// It also holds this node's own pre-vote back while the leader may only be slow, so that it goes out just when the wait ends.
type splitVote struct {
	Transport
	*shared
	inbox  *inbox
	leader *leaderWatch

	mu      sync.Mutex
	backed  candidate
	backing time.Time // until when
}

type candidate struct {
	id                        string
	term, lastTerm, lastIndex uint64
}

func candidateOf(request *raft.RequestPreVoteRequest) candidate {
	return candidate{string(request.ID), request.Term, request.LastLogTerm, request.LastLogIndex}
}

func (c candidate) outranks(other candidate) bool {
	return cmp.Or(cmp.Compare(c.lastTerm, other.lastTerm), cmp.Compare(c.lastIndex, other.lastIndex), cmp.Compare(other.id, c.id)) > 0
}

// back stands by a candidate, if this node is free to.
func (v *splitVote) back(c candidate) bool {
	if v.leader.longMissing() {
		return true
	}
	term := v.raft().CurrentTerm()
	v.mu.Lock()
	defer v.mu.Unlock()
	free, stillAsking := !time.Now().Before(v.backing), v.backed.id == v.id() && v.backed.term > term
	if free || stillAsking && c.id != v.id() && c.outranks(v.backed) {
		v.backed, v.backing = c, time.Now().Add(v.Timing.PreVote)
	}
	return v.backed.id == c.id
}

func (v *splitVote) filter(rpc raft.RPC, next handler) {
	request, ok := rpc.Command.(*raft.RequestPreVoteRequest)
	if !ok {
		next(rpc)
		return
	}
	asker := candidateOf(request)
	answer := v.inbox.ask(rpc, next)
	if response, ok := answer.Response.(*raft.RequestPreVoteResponse); ok {
		response.Granted = response.Granted && v.back(asker)
	}
	rpc.RespChan <- answer
}

func (v *splitVote) RequestPreVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	wanted := func() bool { return v.raft().State() == raft.Candidate && v.raft().CurrentTerm() < request.Term }
	v.Timing.Await(v.ctx, 2*v.Timing.Election, func() bool { return !wanted() || v.ready(request) })
	if !wanted() {
		return errWithheld
	}
	return v.canvass(id, to, request, response)
}

func (v *splitVote) ready(request *raft.RequestPreVoteRequest) bool {
	return !v.leader.mayBeSlow(0) && v.MayCampaign() && v.back(candidateOf(request))
}

// canvass asks one voter, if it is this node's turn. A pre-vote that comes after the node has given way is of no use.
func (v *splitVote) canvass(id raft.ServerID, to raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	if !v.ready(request) {
		return errWithheld
	}
	err := v.Transport.RequestPreVote(id, to, request, response)
	response.Granted = response.Granted && v.back(candidateOf(request))
	return err
}
