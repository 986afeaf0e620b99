// Package submit takes clients' requests to the leader in batches, and commits them there.
package submit

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"tally/cluster/internal/peer"
)

// resendPause spaces out attempts while there is no news of another leader.
const resendPause = 5 * time.Millisecond

// A Caller makes calls to members, this node included.
type Caller interface {
	Call(ctx context.Context, nodeID string, method peer.Method, payload []byte) ([]byte, error)
}

// A Reign is the time for which this node takes one node for the leader of one term.
type Reign struct {
	Leader string // empty if there is none
	Term   uint64
	Ctx    context.Context // ends with the reign
	end    context.CancelFunc
}

// A Router sends calls to whichever node leads.
type Router struct {
	ctx    context.Context
	caller Caller
	reign  atomic.Pointer[Reign]
}

// NewRouter returns a router that knows no leader, and works until ctx ends.
func NewRouter(ctx context.Context, caller Caller) *Router {
	r := &Router{ctx: ctx, caller: caller}
	r.reign.Store(r.newReign("", 0))
	return r
}

func (r *Router) newReign(leader string, term uint64) *Reign {
	ctx, end := context.WithCancel(r.ctx)
	return &Reign{Leader: leader, Term: term, Ctx: ctx, end: end}
}

// Reign returns the current reign.
func (r *Router) Reign() *Reign { return r.reign.Load() }

// Follow records who leads. On a change, calls that wait for the old leader are sent to the new one.
// Only one goroutine may call it.
func (r *Router) Follow(leader string, term uint64) (changed bool) {
	old := r.reign.Load()
	if old.Leader == leader && (old.Term == term || leader == "") {
		return false
	}
	r.reign.Store(r.newReign(leader, term))
	old.end()
	return true
}

// Send calls the leader, again and again, until one answers or refuses or the deadline passes; so the
// call must be safe to repeat. The error is peer.ErrNotDone only if no attempt can have had an effect.
func (r *Router) Send(deadline time.Time, method peer.Method, payload []byte) ([]byte, error) {
	reached := false
	for r.ctx.Err() == nil && time.Now().Before(deadline) {
		reign := r.reign.Load()
		if reign.Leader != "" {
			ctx, cancel := context.WithDeadline(reign.Ctx, deadline)
			answer, err := r.caller.Call(ctx, reign.Leader, method, payload)
			cancel()
			if err == nil || errors.Is(err, peer.ErrRefused) {
				return answer, err
			}
			reached = reached || !errors.Is(err, peer.ErrNotDone)
		}
		select {
		case <-time.After(resendPause):
		case <-reign.Ctx.Done():
		}
	}
	if reached {
		return nil, errUnanswered
	}
	return nil, errNoLeader
}

var (
	errUnanswered = errors.New("no leader answered in time")
	errNoLeader   = fmt.Errorf("%w: there is no leader with a quorum", peer.ErrNotDone)
)
