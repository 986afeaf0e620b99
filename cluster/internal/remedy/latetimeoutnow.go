package remedy

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/link"
)

var errLate = errors.New("the sender is not handing leadership to this node now")

// lateTimeoutNow drops a TimeoutNow that its sender no longer means. The request has no term, raft doesn't look at its
// sender, and it starts an election in which voters ignore their leader. So the receiver asks the leader back.
type lateTimeoutNow struct {
	*shared
	inbox *inbox
	heir  atomic.Pointer[string] // while this node is handing over
}

func newLateTimeoutNow(s *shared, in *inbox) *lateTimeoutNow {
	l := &lateTimeoutNow{shared: s, inbox: in}
	s.Link.Handle(link.MethodHeir, func(context.Context, []byte) ([]byte, error) {
		if heir := l.heir.Load(); heir != nil {
			return []byte(*heir), nil
		}
		return nil, nil
	})
	return l
}

func (l *lateTimeoutNow) filter(rpc raft.RPC, next handler) {
	if request, ok := rpc.Command.(*raft.TimeoutNowRequest); ok && !l.meant(string(request.ID)) {
		l.note("late-timeout-now")
		rpc.Respond(nil, errLate)
		return
	}
	next(rpc)
}

func (l *lateTimeoutNow) meant(sender string) bool {
	l.inbox.settle()
	if _, leader := l.raft().LeaderWithID(); string(leader) != sender || l.raft().State() != raft.Follower {
		return false
	}
	ctx, cancel := context.WithTimeout(l.ctx, l.Timing.Election)
	defer cancel()
	heir, err := l.Link.Call(ctx, sender, link.MethodHeir, nil)
	return string(heir) == l.id() || errors.Is(err, link.ErrUnknownMethod) // release 1 can't be asked
}

// HandOver has a voter that holds the whole log campaign, and waits for this node to step down. The caller holds new entries
// back meanwhile. Raft's own transfer does that too, but one that times out can leave it refusing entries for good (hashicorp/raft#696).
func (r *Raft) HandOver(ctx context.Context, id string) error {
	l := r.heir
	l.heir.Store(&id)
	defer l.heir.Store(nil)
	go func() { // the outcome shows in raft's state: stepping down may cut the answer off
		_ = link.Resend(pooledConns, func() error {
			return l.Transport.TimeoutNow(raft.ServerID(id), raft.ServerAddress(id), &raft.TimeoutNowRequest{RPCHeader: l.header()}, new(raft.TimeoutNowResponse))
		})
	}()
	if !l.Timing.Await(ctx, 2*l.Timing.Election, func() bool { return r.State() != raft.Leader }) {
		return errors.New("it started no election in time")
	}
	return nil
}
