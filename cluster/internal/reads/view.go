package reads

import (
	"context"
	"fmt"
	"time"

	"tally/cluster/internal/timing"
	"tally/fsm"
)

// maxViews bounds the reads under way, and so the disk time and the memory that they take from writes.
const maxViews = 8

var errBusy = fmt.Errorf("%w: other reads of the ledger took all the time", fsm.ErrNotApplied)

// Read hands read the replica as it is, and holds up no write meanwhile. An error from read means that the
// ledger can't be read, and stops the node. After any error, what was read must not be shown.
func (r *Reader) Read(deadline time.Time, read func(*fsm.View) error) error {
	index, took, err := r.view(deadline, read)
	if err != nil {
		return err
	}
	// A follower can apply an entry before the leader does. Whoever sees it here must find it there too.
	ctx, cancel := context.WithDeadline(r.ctx, deadline.Add(took))
	defer cancel()
	for r.confirmed.Load() < index {
		confirmed, err := r.askLeader(deadline.Add(took))
		if err != nil {
			return err
		}
		if confirmed < index && !timing.Sleep(ctx, r.config.Timing.Retry) {
			return errBehind
		}
	}
	return nil
}

// view tells how long the read took, which is not time spent waiting for the cluster.
func (r *Reader) view(deadline time.Time, read func(*fsm.View) error) (index uint64, took time.Duration, err error) {
	ctx, cancel := context.WithDeadline(r.ctx, deadline)
	defer cancel()
	if r.views.Acquire(ctx, 1) != nil {
		return 0, 0, errBusy
	}
	defer r.views.Release(1)
	started, view := time.Now(), r.config.Machine.View()
	defer view.Close()
	if err := read(view); err != nil {
		r.config.Fail(fmt.Errorf("cannot read the ledger: %w", err))
		return 0, 0, fmt.Errorf("%w: %w", fsm.ErrNotApplied, err)
	}
	return view.Index(), time.Since(started), nil
}
