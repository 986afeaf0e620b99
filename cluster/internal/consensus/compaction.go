package consensus

import (
	"context"
	"io"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/remedy"
	"tally/cluster/internal/timing"
)

const (
	// Scripts, and commands among many keys, take long to replay in few bytes. So work calls for a snapshot too.
	leastBytesPerWorkSecond    = 4 << 20  // of SnapshotAfterBytes
	snapshotBytesPerWorkSecond = 48 << 20 // about half of what a node loads in a second
	// While a follower is being sent a snapshot, the log may grow to this many times its usual size.
	installAllowance = 4
	// A node waits for its turn until its log has grown by this many times what makes a snapshot due.
	maxOverdue = 2
	// DefaultTrailingEntries spares a snapshot to a follower that is only a request or two behind.
	DefaultTrailingEntries = 2 * maxEntriesInFlight
)

// A compactor takes a snapshot whenever the log has grown by half the size of the last one, or would take twice as
// long to replay as that takes to load. So disk use and restart time follow the data. Raft's own schedule counts
// entries, whose sizes vary a millionfold.
type compactor struct {
	Config
	replica *replica
}

// A backlog is what a restart would have to replay, or all that was ever appended and applied.
type backlog struct {
	bytes int64
	work  time.Duration
}

func (c *compactor) total() backlog {
	return backlog{c.Dir.AppendedBytes(), time.Duration(c.replica.worked.Load())}
}

// dueShare reaches 1 when what came between two totals calls for a snapshot.
func (c *compactor) dueShare(from, to backlog) float64 {
	return max(float64(to.bytes-from.bytes)/float64(c.limit()), (to.work-from.work).Seconds()/c.workLimitSeconds())
}

func (c *compactor) run(ctx context.Context, r *Raft) {
	// Each node has its own rhythm, so that they are seldom due together.
	stretch := 1 - rand.Float64()/4
	var base backlog
	covered := c.Dir.SnapshotIndex()
	usual, trimmed := covered, covered // where the log would start if no member were behind, and where it does
	r.retention.cuts = []cut{{index: covered}}
	shorten := func() error { // it fails if the directory is closed, or has stopped the node
		from := r.retention.keepFrom(usual, c.Dir.AppendedBytes(), c.ledgerWorthLog())
		if from == trimmed && !c.Reserve.Low() { // after a start, the log may reach back further than trimmed says
			return nil
		}
		trimmed = from
		return trim(c.Dir.Log(), from, c.TrailingEntries)
	}
	// The log goes first: a snapshot waits for the ledger's flush, which may need the room that is kept for others.
	for timing.Sleep(ctx, c.Timing.Probe/2) && shorten() == nil {
		now := c.total()
		grown := max(c.dueShare(base, now), c.replacedShare()) / stretch
		if len(r.replication.transfers.list()) > 0 && !c.Reserve.Low() {
			grown /= installAllowance
		}
		// A small snapshot is over before the others would hear of it, and a long wait would cost too much disk.
		before := c.Dir.SnapshotBytes()
		taken := grown >= 1 && (before < c.SnapshotAfterBytes || c.Turns.Ask() || grown >= maxOverdue) && c.snapshot(ctx, r)
		if newest := c.Dir.SnapshotIndex(); newest != covered {
			c.Turns.Done()
			// The new snapshot may be the leader's. The log stays from the last entry of the one before, for
			// a follower that was sent that one, unless room is short or most of the data has been deleted.
			if usual = covered; c.Reserve.Low() || c.Dir.SnapshotBytes() < before/2 {
				usual = newest
			}
			r.retention.cuts = append(r.retention.cuts, cut{newest, now.bytes})
			if covered, base, trimmed = newest, now, 0; shorten() != nil {
				return
			}
		} else if grown < 1 {
			c.Turns.Done()
		}
		if taken {
			c.Snapshotted()
		}
	}
}

// limit is how many bytes of log call for a snapshot. On a low disk that is less than the reserve's headroom.
func (c *compactor) limit() int64 {
	if c.Reserve.Low() {
		return c.SnapshotAfterBytes / 2
	}
	return max(c.SnapshotAfterBytes, min(c.Dir.SnapshotBytes()/2, int64(c.Machine.Stats().MemoryBytes)))
}

// ledgerWorthLog is the size of the ledger, as far as it is a reason to keep log for members that are behind.
func (c *compactor) ledgerWorthLog() int64 {
	if c.Reserve.Low() {
		return 0
	}
	return c.Dir.SnapshotLedger().TableBytes()
}

// replacedShare reaches 1 when a snapshot is due for the sake of the tables that only the last one keeps on disk.
func (c *compactor) replacedShare() float64 {
	allowed := c.SnapshotAfterBytes
	if !c.Reserve.Low() {
		allowed = max(4*c.limit(), c.Dir.Ledger().DiskBytes()/8)
	}
	return float64(c.Dir.SnapshotLedger().ReplacedBytes()) / float64(allowed)
}

// workLimitSeconds is how much time spent applying entries calls for a snapshot.
func (c *compactor) workLimitSeconds() float64 {
	return max(float64(c.SnapshotAfterBytes)/leastBytesPerWorkSecond, float64(c.Dir.SnapshotBytes())/snapshotBytesPerWorkSecond)
}

func (c *compactor) snapshot(ctx context.Context, r *Raft) (taken bool) {
	started := time.Now()
	done, err := r.replica.ledger.Load().Prepare(ctx)
	if err == nil {
		err = remedy.Await(ctx, func() error { return r.raft.Snapshot().Error() })
		done()
	}
	c.Reserve.EndDraft()
	if err != nil {
		c.Logger.Debug("no snapshot was taken", "error", err)
		c.Turns.Done()
		timing.Sleep(ctx, max(c.Timing.Rejoin, time.Since(started))) // one that ran out of room must leave it to appends at times
		return false
	}
	c.Logger.Debug("took a snapshot", "bytes", c.Dir.SnapshotBytes(), "took", time.Since(started))
	return true
}

// trim deletes the entries before an index that a snapshot covers, but for the newest few.
func trim(log raft.LogStore, before, trailing uint64) error {
	last, err := log.LastIndex()
	if err != nil {
		return err
	}
	return log.DeleteRange(0, min(max(before, 1)-1, last-min(last, trailing)))
}

func (c *compactor) pace(sink io.Writer) io.Writer {
	return &pacedWriter{sink: sink, compactor: c, began: c.total(), resumed: time.Now()}
}

// pacedWriter rests for four times as long as it has worked, so that a snapshot leaves most of a core to
// clients, unless the log grows too fast for that. It gives up before the disk is full.
type pacedWriter struct {
	*compactor
	sink    io.Writer
	began   backlog
	resumed time.Time
}

func (p *pacedWriter) Write(data []byte) (int, error) {
	if err := p.Reserve.Draft(int64(len(data))); err != nil {
		return 0, err
	}
	hurry := p.dueShare(p.began, p.total()) > 0.5
	if worked := time.Since(p.resumed); worked > time.Millisecond/2 && !hurry {
		time.Sleep(4 * min(worked, 2*time.Millisecond))
		p.resumed = time.Now()
	}
	return p.sink.Write(data)
}
