// Package submit takes clients' requests to the leader in batches, and commits them there.
package submit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"tally/cluster/internal/leadership"
	"tally/cluster/internal/link"
)

// resendPause spaces out attempts while there is no news of another leader.
const resendPause = 5 * time.Millisecond

// A Caller makes calls to members, this node included.
type Caller interface {
	Call(ctx context.Context, nodeID string, method link.Method, payload []byte) ([]byte, error)
}

// A Router sends calls to whichever node leads. On a change, calls that wait for the old leader go to the new one.
type Router struct {
	ctx        context.Context
	caller     Caller
	leadership *leadership.Leadership
	log        *slog.Logger
}

// NewRouter returns a router that works until ctx ends.
func NewRouter(ctx context.Context, caller Caller, leaders *leadership.Leadership, log *slog.Logger) *Router {
	return &Router{ctx, caller, leaders, log}
}

// Send calls the leader, again and again, until one answers or refuses or the deadline passes; so the
// call must be safe to repeat. The error is link.ErrNotDone only if no attempt can have had an effect.
func (r *Router) Send(deadline time.Time, method link.Method, payload []byte) ([]byte, error) {
	reached := false
	for r.ctx.Err() == nil && time.Now().Before(deadline) {
		current := r.leadership.Current()
		if current.Leader != "" {
			if reached && method == link.MethodPropose {
				r.log.Debug("sending a proposal again", "event", "batch-resent")
			}
			ctx, cancel := context.WithDeadline(current.Ctx, deadline)
			answer, err := r.caller.Call(ctx, current.Leader, method, payload)
			cancel()
			if err == nil || errors.Is(err, link.ErrRefused) {
				return answer, err
			}
			reached = reached || !errors.Is(err, link.ErrNotDone)
		}
		select {
		case <-time.After(resendPause):
		case <-current.Ctx.Done():
		}
	}
	if reached {
		return nil, errUnanswered
	}
	return nil, errNoLeader
}

// Ask is Send for an operator, who waits until the limit or the context's deadline, whichever comes first.
func (r *Router) Ask(ctx context.Context, limit time.Duration, method link.Method, payload []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	deadline, _ := ctx.Deadline()
	return r.Send(deadline, method, payload)
}

var (
	errUnanswered = errors.New("no leader answered in time")
	errNoLeader   = fmt.Errorf("%w: there is no leader with a quorum", link.ErrNotDone)
)
