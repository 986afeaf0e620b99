package remedy

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
)

// campaigner starts two elections that raft would not, each after a pre-vote of its own.
//
// When the leader's process dies, its port refuses connections, and there is no need to wait for a timeout.
// Each voter checks that for itself before it gives a pre-vote, so it takes a majority's word.
//
// A node that has lost its vote by an entry that never committed may have the longest log. It then refuses
// every candidate that needs it, and raft won't let it campaign (the Raft thesis, section 4.2.2).
type campaigner struct {
	*shared
	inbox  *inbox
	votes  *splitVote
	leader *leaderWatch
	needed chan struct{}
}

func newCampaigner(s *shared, in *inbox, votes *splitVote, leader *leaderWatch) *campaigner {
	return &campaigner{s, in, votes, leader, make(chan struct{}, 1)}
}

func (c *campaigner) run() {
	for c.ctx.Err() == nil {
		select {
		case <-c.Link.HangUps():
			if timing.Sleep(c.ctx, c.turn()) {
				c.replaceDeadLeader()
			}
		case <-c.needed:
			if timing.Sleep(c.ctx, c.Timing.PreVote+c.Timing.Retry) && c.leader.longMissing() { // the candidate that asked may yet win
				c.campaign("non-voter-campaign")
			}
		case <-c.ctx.Done():
		}
	}
}

// turn spaces out the followers, which all see their leader hang up at once. Four that
// asked together would often share the pre-votes out, and have to wait until those are free again.
func (c *campaigner) turn() (wait time.Duration) {
	_, leader := c.raft().LeaderWithID()
	for _, id := range c.voters() {
		if id < c.id() && id != string(leader) {
			wait += c.Timing.Retry
		}
	}
	return wait
}

// replaceDeadLeader goes on until raft itself has given the leader up, or it has a new one.
func (c *campaigner) replaceDeadLeader() {
	for {
		_, leader := c.raft().LeaderWithID()
		if leader == "" || string(leader) == c.id() || c.Link.Connected(string(leader)) || !slices.Contains(c.voters(), c.id()) {
			return
		}
		if c.leader.dead(string(leader)) && c.campaign("early-campaign") || !timing.Sleep(c.ctx, c.Timing.Round/2) {
			return
		}
	}
}

// filter notices a candidate with a shorter log than this node's, which has no vote and has long had no leader.
func (c *campaigner) filter(rpc raft.RPC, next handler) {
	if request, ok := rpc.Command.(*raft.RequestPreVoteRequest); ok && !slices.Contains(c.voters(), c.id()) {
		own, asker := candidateOf(c.request()), candidateOf(request)
		own.id, asker.id = "", ""
		if own.outranks(asker) && c.leader.longMissing() {
			select {
			case c.needed <- struct{}{}:
			default:
			}
		}
	}
	next(rpc)
}

func (c *campaigner) request() *raft.RequestPreVoteRequest {
	request := &raft.RequestPreVoteRequest{RPCHeader: c.header(), Term: c.raft().CurrentTerm() + 1}
	request.LastLogIndex, request.LastLogTerm = c.snapshotEnd()
	var entry raft.Log
	if last, _ := c.Log.LastIndex(); last > request.LastLogIndex && c.Log.GetLog(last, &entry) == nil {
		request.LastLogIndex, request.LastLogTerm = entry.Index, entry.Term
	}
	return request
}

// campaign reports whether it started an election.
func (c *campaigner) campaign(event string) (started bool) {
	request := c.request()
	if !c.Timing.Await(c.ctx, c.Timing.Election, func() bool { return c.votes.ready(request) }) || !c.winsPreVote(request) {
		return false
	}
	c.inbox.between(func() {
		c.inbox.settle()
		if started = c.raft().State() == raft.Follower && c.raft().CurrentTerm() < request.Term; started {
			c.note(event)
			c.inbox.ask(raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: c.header()}}, c.inbox.pass)
		}
	})
	return started
}

func (c *campaigner) winsPreVote(request *raft.RequestPreVoteRequest) bool {
	voters := c.voters()
	granted := make(chan bool, len(voters))
	for _, id := range voters {
		go func() {
			granted <- id == c.id() || c.getsPreVote(id, request)
		}()
	}
	missing, timeout := members.Quorum(len(voters)), time.After(c.Timing.Election)
	for left := len(voters); missing > 0 && left >= missing; left-- {
		select {
		case yes := <-granted:
			if yes {
				missing--
			}
		case <-timeout:
			return false
		}
	}
	return missing == 0
}

// getsPreVote asks one voter, and takes its term if that is later, as raft's own candidates do.
func (c *campaigner) getsPreVote(id string, request *raft.RequestPreVoteRequest) bool {
	var response raft.RequestPreVoteResponse
	if c.votes.canvass(raft.ServerID(id), raft.ServerAddress(id), request, &response) != nil {
		return false
	}
	if response.Term > request.Term {
		c.inbox.between(func() { c.inbox.raiseTerm(response.Term) })
	}
	return response.Granted
}
