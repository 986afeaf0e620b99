package consensus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/link"
	"tally/cluster/internal/remedy"
)

const (
	enqueueTimeout = time.Second
	// Entries that are in the leader's log but not committed are bounded in bytes, and by a least weight in number.
	maxBytesInFlight   = 32 << 20
	maxEntriesInFlight = 16
)

// Applied is what came of a committed entry.
type Applied struct {
	Index  uint64
	Result []byte
}

// Commit appends an entry, which raft keeps, and waits until this node has applied it. With keep, each
// replica holds on to its state at that entry for Kept. After any error but link.ErrNotDone it may be applied.
func (r *Raft) Commit(ctx context.Context, entry []byte, keep bool) (Applied, error) {
	weight := min(max(int64(len(entry)), maxBytesInFlight/maxEntriesInFlight), maxBytesInFlight)
	// A sender that is still there will try again; the entry of one that has given up must not stay in line.
	inLine, leave := context.WithTimeout(ctx, enqueueTimeout)
	defer leave()
	if err := r.inFlight.Acquire(inLine, weight); err != nil {
		return Applied{}, fmt.Errorf("%w: %w", link.ErrNotDone, err)
	}
	if err := r.config.Reserve.Room(r.bytesInFlight.Load() + int64(len(entry))); err != nil {
		r.inFlight.Release(weight)
		return Applied{}, fmt.Errorf("%w: %w", link.ErrNotDone, err)
	}
	log := raft.Log{Data: entry}
	if keep {
		log.Extensions = []byte(keepExtension)
	}
	var future raft.ApplyFuture
	err := remedy.Await(ctx, func() error {
		defer r.inFlight.Release(weight)
		r.bytesInFlight.Add(int64(len(entry)))
		defer r.bytesInFlight.Add(-int64(len(entry)))
		future = r.raft.ApplyLog(log, enqueueTimeout)
		return future.Error()
	})
	switch {
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrEnqueueTimeout):
		return Applied{}, fmt.Errorf("%w: %w", link.ErrNotDone, err)
	case err != nil:
		return Applied{}, err
	}
	result, ok := future.Response().([]byte)
	if !ok {
		return Applied{}, r.replica.failure()
	}
	return Applied{Index: future.Index(), Result: result}, nil
}

// Transfer hands leadership to a voter that holds the whole log. New entries wait meanwhile.
func (r *Raft) Transfer(ctx context.Context, id string) error {
	resume := r.holdEntries(ctx)
	defer resume()
	if !r.config.Timing.Await(ctx, r.config.Timing.Election, func() bool { return r.replication.holds(id, r.raft.CurrentTerm(), r.raft.LastIndex()) }) {
		return errors.New("it does not hold the whole log")
	}
	return r.raft.HandOver(ctx, id)
}

// holdEntries keeps new entries out until resume is called. It waits only a while for those under way:
// if they don't commit, the heir may be the one that can commit them.
func (r *Raft) holdEntries(ctx context.Context) (resume func()) {
	holding, resume := context.WithCancel(ctx)
	draining, drained := context.WithTimeout(holding, enqueueTimeout)
	defer drained()
	go func() {
		// The semaphore is a queue, so no entry passes while this waits.
		if r.inFlight.Acquire(holding, maxBytesInFlight) == nil {
			drained()
			<-holding.Done()
			r.inFlight.Release(maxBytesInFlight)
		}
	}()
	<-draining.Done()
	return resume
}
