package consensus

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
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
	worked atomic.Int64 // the time.Duration for which the node has ever applied entries
}

// A backlog is what a restart would have to replay, or all that was ever appended and applied.
type backlog struct {
	bytes int64
	work  time.Duration
}

func (b backlog) since(earlier backlog) backlog {
	return backlog{b.bytes - earlier.bytes, b.work - earlier.work}
}

// shareOf reaches 1 with either of the limit's measures.
func (b backlog) shareOf(limit backlog) float64 {
	return max(float64(b.bytes)/float64(limit.bytes), b.work.Seconds()/limit.work.Seconds())
}

func (c *compactor) noteWork(took time.Duration) { c.worked.Add(int64(took)) }

func (c *compactor) total() backlog {
	return backlog{c.Dir.AppendedBytes(), time.Duration(c.worked.Load())}
}

func (c *compactor) run(ctx context.Context, r *Raft) {
	// Each node has its own rhythm, so that they are seldom due together.
	stretch := 1 - rand.Float64()/4
	var base backlog
	kept := &r.retention
	kept.begin(c.Dir.SnapshotIndex())
	// The log goes first: a snapshot waits for the ledger's flush, which may need the room that is kept for others.
	for timing.Sleep(ctx, c.Timing.Probe/2) && c.shorten(kept) == nil {
		now := c.total()
		grown := max(now.since(base).shareOf(c.limit()), c.replacedShare()) / stretch
		if len(r.replication.transfers.list()) > 0 && !c.Reserve.Low() {
			grown /= installAllowance
		}
		// A small snapshot is over before the others would hear of it, and a long wait would cost too much disk.
		before := c.Dir.SnapshotBytes()
		taken := grown >= 1 && (before < c.SnapshotAfterBytes || c.Turns.Ask() || grown >= maxOverdue) && c.snapshot(ctx, r)
		if newest := c.Dir.SnapshotIndex(); newest != kept.covered() { // it may be the leader's
			c.Turns.Done()
			kept.add(cut{newest, now.bytes}, c.Reserve.Low() || c.mostlyDeleted(before, c.Dir.SnapshotBytes()))
			if base = now; c.shorten(kept) != nil {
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

// mostlyDeleted reports whether the log between two snapshots may be out of proportion to the data that is left.
// The log of a small snapshot never is, and its size swings with the replies kept for each member's last batch.
func (c *compactor) mostlyDeleted(bytesBefore, bytesAfter int64) bool {
	return bytesBefore > c.SnapshotAfterBytes && bytesAfter < bytesBefore/2
}

// shorten deletes the log that nobody needs. It fails if the directory is closed, or has stopped the node.
func (c *compactor) shorten(kept *retention) error {
	from, moved := kept.advance(c.Dir.AppendedBytes(), c.ledgerWorthLog())
	if !moved && !c.Reserve.Low() { // after a start, the log may reach back further than retention knows
		return nil
	}
	return trim(c.Dir.Log(), from, c.TrailingEntries)
}

// limit is the backlog that calls for a snapshot.
func (c *compactor) limit() backlog {
	seconds := max(float64(c.SnapshotAfterBytes)/leastBytesPerWorkSecond, float64(c.Dir.SnapshotBytes())/snapshotBytesPerWorkSecond)
	return backlog{c.limitBytes(), time.Duration(seconds * float64(time.Second))}
}

// limitBytes is less than the reserve's headroom while the disk is low.
func (c *compactor) limitBytes() int64 {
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
		allowed = max(4*c.limitBytes(), c.Dir.Ledger().DiskBytes()/8)
	}
	return float64(c.Dir.SnapshotLedger().ReplacedBytes()) / float64(allowed)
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
