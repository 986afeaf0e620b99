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
	for {
		select {
		case <-time.After(compactCheckEvery):
		case <-ctx.Done():
			return
		}
		limit := float64(r.replica.backlogLimit()) * stretch
		if r.transport.installs.Load() > 0 {
			limit *= installPatience
		}
		work := time.Duration(r.replica.backlogTime.Load()).Seconds() * bytesPerWorkSecond
		if max(float64(r.replica.backlogBytes.Load()), work) < limit {
			continue
		}
		started := time.Now()
		if err := await(ctx, func() error { return r.raft.Snapshot().Error() }); err != nil {
			log.Debug("no snapshot was taken", "error", err)
			continue
		}
		snapshotted()
		log.Debug("took a snapshot", "bytes", r.replica.snapshotBytes.Load(), "took", time.Since(started))
	}
}

// backlogLimit is how many bytes of log call for a snapshot.
func (r *replica) backlogLimit() int64 { return max(minBacklogBytes, r.snapshotBytes.Load()) }

// keepTrailing sets how many entries raft spares, counted from the newest, when a snapshot has been written.
func (r *Raft) keepTrailing(entries uint64) error {
	config := r.raft.ReloadableConfig()
	config.TrailingLogs = max(minTrailingEntries, entries)
	return r.raft.ReloadConfig(config)
}

// persister writes one snapshot, beside the apply goroutine.
type persister struct {
	replica  *replica
	snapshot *fsm.Snapshot
	covered  uint64 // entries since the snapshot before; they stay, for a follower that was sent that one
}

func (p *persister) Persist(sink raft.SnapshotSink) error {
	r := p.replica
	overdue := func() bool { return r.backlogBytes.Load() > r.backlogLimit()/2 }
	out := &pacedWriter{w: sink, hurry: overdue, resumed: time.Now()}
	if err := p.snapshot.Write(out); err != nil {
		return err
	}
	r.snapshotBytes.Store(out.written)
	return r.keepTrailing(p.covered + r.backlogEntries.Load())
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
