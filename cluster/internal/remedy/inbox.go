package remedy

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

var errBusy = errors.New("this node's raft takes no requests; its disk may be stalled")

// A handler passes a request on towards raft.
type handler func(raft.RPC)

// A filter answers a request itself, or passes it on, perhaps changed. Filters run one request at a time.
type filter func(rpc raft.RPC, next handler)

// inbox stands between the transport and raft's main loop.
type inbox struct {
	*shared
	arrivals <-chan raft.RPC
	toRaft   chan raft.RPC
	jobs     chan func()
}

func newInbox(s *shared) *inbox {
	return &inbox{shared: s, toRaft: make(chan raft.RPC), jobs: make(chan func())}
}

func (in *inbox) run(arrivals <-chan raft.RPC, filters ...filter) {
	in.arrivals = arrivals
	handle := handler(in.pass)
	for i := len(filters) - 1; i >= 0; i-- {
		next := handle
		handle = func(rpc raft.RPC) { filters[i](rpc, next) }
	}
	for in.ctx.Err() == nil {
		select {
		case rpc := <-arrivals:
			handle(rpc)
		case job := <-in.jobs:
			job()
		case <-in.ctx.Done():
		}
	}
}

// between runs a job between two requests, and waits for it.
func (in *inbox) between(job func()) {
	done := make(chan struct{})
	select {
	case in.jobs <- func() { job(); close(done) }:
		<-done
	case <-in.ctx.Done():
	}
}

func (in *inbox) pass(rpc raft.RPC) {
	select {
	case in.toRaft <- rpc:
	default:
		in.wait(in.toRaft, rpc, nil)
	}
}

// wait sends a request or receives an answer. If that takes long it turns the requests behind
// it away: their senders have given up and sent others, and behind a hung disk they would pile up without end.
func (in *inbox) wait(to chan<- raft.RPC, rpc raft.RPC, answer <-chan raft.RPCResponse) raft.RPCResponse {
	overdue := time.NewTimer(in.Timing.RPC)
	defer overdue.Stop()
	for unwanted := (<-chan raft.RPC)(nil); ; {
		select {
		case to <- rpc:
			return raft.RPCResponse{}
		case response := <-answer:
			return response
		case <-overdue.C:
			unwanted = in.arrivals
		case other := <-unwanted:
			other.Respond(nil, errBusy)
		case <-in.ctx.Done():
			return raft.RPCResponse{Error: raft.ErrRaftShutdown}
		}
	}
}

// ask passes a request on and returns its answer, in place of sending that to whoever made it.
func (in *inbox) ask(rpc raft.RPC, next handler) raft.RPCResponse {
	answer := make(chan raft.RPCResponse, 1)
	rpc.RespChan = answer
	next(rpc)
	return in.wait(nil, rpc, answer)
}

// appended gives raft an append of this node's own making.
func (in *inbox) appended(request raft.AppendEntriesRequest) bool {
	request.ProtocolVersion = raft.ProtocolVersionMax
	response, ok := in.ask(raft.RPC{Command: &request}, in.pass).Response.(*raft.AppendEntriesResponse)
	return ok && response.Success
}

// settle returns once raft has dealt with every earlier request. It refuses a pre-vote for term 0 without effect.
func (in *inbox) settle() {
	in.ask(raft.RPC{Command: &raft.RequestPreVoteRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}}, in.pass)
}

// raiseTerm moves a node that has no leader on to a later term. Raft takes that from a candidate, and refuses its empty log.
func (in *inbox) raiseTerm(term uint64) {
	in.ask(raft.RPC{Command: &raft.RequestVoteRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: term}}, in.pass)
}
