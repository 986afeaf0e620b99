package consensus

import (
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"

	"tally/fsm"
)

const (
	compactCheckEvery = 100 * time.Millisecond
	minBacklogBytes   = 16 << 20
	// Scripts can take long to replay in few bytes. A backlog counts as this many bytes for each second of work.
	bytesPerWorkSecond = 4 << 20
	// While a follower is being sent a snapshot, the log may grow to this many times its usual size.
	installPatience = 4
	// A follower whose uncommitted tail reaches past the start of the leader's log would be sent
	// the same snapshot for ever (hashicorp/raft#697).
	minTrailingEntries = 2 * maxEntriesInFlight
)

// compact takes a snapshot whenever the log has grown by as much as the last one, so that disk use and
// restart time follow the data. Raft's own schedule counts entries, whose sizes vary a millionfold.
func (r *Raft) compact(ctx context.Context, log *slog.Logger, snapshotted func()) {
	// Each node has its own rhythm, so that they don't all slow down together.
	stretch := 1 + rand.Float64()/4
	for covered := r.dir.SnapshotIndex(); ; {
		select {
		case <-time.After(compactCheckEvery):
		case <-ctx.Done():
			return
		}
		taken := r.snapshotDue(stretch) && r.snapshot(ctx, log)
		// The new snapshot may be the leader's. The log stays from the last entry of
		// the one before, for a follower that was sent that one.
		if newest := r.dir.SnapshotIndex(); newest != covered {
			if trim(r.dir.Log(), covered) != nil {
				return // the directory is closed, or has stopped the node
			}
			covered = newest
		}
		if taken {
			snapshotted()
		}
	}
}

func (r *Raft) snapshotDue(stretch float64) bool {
	limit := float64(r.replica.backlogLimit()) * stretch
	if r.transport.installs.Load() > 0 {
		limit *= installPatience
	}
	work := time.Duration(r.replica.backlogTime.Load()).Seconds() * bytesPerWorkSecond
	return max(float64(r.replica.backlogBytes.Load()), work) >= limit
}

func (r *Raft) snapshot(ctx context.Context, log *slog.Logger) (taken bool) {
	started := time.Now()
	if err := await(ctx, func() error { return r.raft.Snapshot().Error() }); err != nil {
		log.Debug("no snapshot was taken", "error", err)
		return false
	}
	log.Debug("took a snapshot", "bytes", r.replica.snapshotBytes.Load(), "took", time.Since(started))
	return true
}

// backlogLimit is how many bytes of log call for a snapshot.
func (r *replica) backlogLimit() int64 { return max(minBacklogBytes, r.snapshotBytes.Load()) }

// trim deletes the entries before an index that a snapshot covers, but for the newest few.
func trim(log raft.LogStore, before uint64) error {
	last, err := log.LastIndex()
	if err != nil {
		return err
	}
	return log.DeleteRange(0, min(max(before, 1)-1, last-min(last, minTrailingEntries)))
}

// persister writes one snapshot, beside the apply goroutine.
type persister struct {
	replica  *replica
	snapshot *fsm.Snapshot
}

func (p *persister) Persist(sink raft.SnapshotSink) error {
	r := p.replica
	overdue := func() bool { return r.backlogBytes.Load() > r.backlogLimit()/2 }
	out := &pacedWriter{w: sink, hurry: overdue, resumed: time.Now()}
	if err := p.snapshot.Write(out); err != nil {
		return err
	}
	r.snapshotBytes.Store(out.written)
	return nil
}

func (*persister) Release() {}

// pacedWriter rests for four times as long as it has worked, so that a snapshot leaves most of a core to clients.
type pacedWriter struct {
	w       io.Writer
	hurry   func() bool // the log grows too fast to rest
	written int64
	resumed time.Time
}

func (p *pacedWriter) Write(data []byte) (int, error) {
	if worked := time.Since(p.resumed); worked > time.Millisecond/2 && !p.hurry() {
		time.Sleep(4 * min(worked, 2*time.Millisecond))
		p.resumed = time.Now()
	}
	n, err := p.w.Write(data)
	p.written += int64(n)
	return n, err
}
