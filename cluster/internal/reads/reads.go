// Package reads lets a node read its own replica, and yet be linearizable. The ledger is read this way,
// because a read that waits for the disk must not hold up the leader's batches.
package reads

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"tally/cluster/internal/timing"
	"tally/fsm"
)

var errBehind = fmt.Errorf("%w: this node's replica is not level with the leader's", fsm.ErrNotApplied)

// Config is what a Reader needs.
type Config struct {
	Machine *fsm.Machine
	// Execute has the leader answer a request.
	Execute func(request *fsm.Request, deadline time.Time) (fsm.Response, error)
	Fail    func(error)
	Timing  timing.Timing
}

// A Reader reads this node's replica. It is safe for concurrent use.
type Reader struct {
	ctx       context.Context // ends with the node
	config    Config
	confirmed atomic.Uint64 // an index that a leader has applied; every later leader starts beyond it
	views     *semaphore.Weighted

	mu       sync.Mutex
	lookouts map[fsm.JournalEnd]*lookout
}

// New gives a reader that works until ctx ends.
func New(ctx context.Context, config Config) *Reader {
	return &Reader{ctx: ctx, config: config, views: semaphore.NewWeighted(maxViews), lookouts: map[fsm.JournalEnd]*lookout{}}
}

// CatchUp waits until the replica holds all that any client had seen before the call.
func (r *Reader) CatchUp(deadline time.Time) error {
	wanted, err := r.askLeader(deadline)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(r.ctx, deadline)
	defer cancel()
	for {
		applied, moved := r.config.Machine.Progress()
		if applied >= wanted {
			return nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return errBehind
		}
	}
}

// askLeader gives the index that the leader has applied, as a linearizable read.
func (r *Reader) askLeader(deadline time.Time) (index uint64, err error) {
	var query fsm.Request
	query.AddIndexQuery()
	response, err := r.config.Execute(&query, deadline)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", fsm.ErrNotApplied, err)
	}
	index = fsm.ParseIndex(response.Replies)
	for known := r.confirmed.Load(); known < index && !r.confirmed.CompareAndSwap(known, index); {
		known = r.confirmed.Load()
	}
	return index, nil
}
