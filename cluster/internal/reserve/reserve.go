// Package reserve knows whether there is room on the disk for the next entries, the next snapshot and the ledger.
package reserve

import (
	"errors"
	"sync/atomic"

	"tally/cluster/internal/members"
)

var (
	// ErrFull refuses a write that could fill the disk, which would stop the node.
	ErrFull = errors.New("this node's disk is nearly full")
	// ErrSpared refuses entries while the other voters can commit without this node.
	ErrSpared = errors.New("this node is at its disk reserve, and takes no entries while the others have room")
)

// Disk is the data directory.
type Disk interface {
	FreeBytes() (uint64, error)
	// AppendedBytes counts all that the log has ever taken.
	AppendedBytes() int64
}

// Ledger is the ledger's files.
type Ledger interface {
	// WrittenBytes counts all that they have ever taken.
	WrittenBytes() int64
	// NeededBytes is the room for the next flush and compaction.
	NeededBytes() int64
}

// Config is what a Reserve needs.
type Config struct {
	Disk          Disk
	Ledger        Ledger
	MinFreeBytes  int64
	HeadroomBytes int64        // for the entries that are on their way before the cluster learns that a disk is low
	SnapshotBytes func() int64 // the size of the next snapshot without its ledger, at most
}

// A Reserve has two marks. Below the first the disk is low, and the node leaves growing
// writes to the others or has the cluster refuse them. Below the second it writes nothing that can wait.
type Reserve struct {
	config Config
	// A flood fills a disk between two measurements, so what has been written since is counted off.
	// capacity is the free bytes at the last one, plus all that had been written by then.
	capacity      atomic.Int64
	drafts, draft atomic.Int64 // written for all of this node's snapshots, and for the one under way
	refusesWrites atomic.Bool
}

// New measures the disk for the first time.
func New(config Config) *Reserve {
	r := &Reserve{config: config}
	r.Measure()
	return r
}

// Measure may wait for the disk.
func (r *Reserve) Measure() {
	written := r.written()
	if free, err := r.config.Disk.FreeBytes(); err == nil {
		r.capacity.Store(int64(min(free, 1<<62)) + written)
	}
}

// FreeBytes is the room that is left.
func (r *Reserve) FreeBytes() int64 { return max(r.capacity.Load()-r.written(), 0) }

func (r *Reserve) written() int64 {
	return r.config.Disk.AppendedBytes() + r.config.Ledger.WrittenBytes() + r.drafts.Load()
}

// Low reports whether the disk is below --min-free-disk, or below what this node is about to need.
// The snapshot under way is what the reserve is for, so it doesn't count.
func (r *Reserve) Low() bool {
	return r.FreeBytes()+r.draft.Load() < max(r.config.MinFreeBytes, r.config.SnapshotBytes()+r.config.Ledger.NeededBytes()+r.config.HeadroomBytes)
}

// Room refuses to let so many bytes be written if they would reach the last quarter of the headroom,
// which is kept for votes, the identity and the log's next file.
func (r *Reserve) Room(bytes int64) error {
	if r.FreeBytes()-bytes < r.config.HeadroomBytes/4 {
		return ErrFull
	}
	return nil
}

// MeasuredRoom is Room for the many large writes of background work. It measures first, so it may wait for the disk:
// such work could fill the disk before the next measurement showed what another program has taken.
func (r *Reserve) MeasuredRoom(bytes int64) error {
	r.Measure()
	return r.Room(bytes)
}

// Draft is MeasuredRoom for a part of the snapshot under way.
func (r *Reserve) Draft(bytes int64) error {
	err := r.MeasuredRoom(bytes)
	if err == nil {
		r.draft.Add(bytes)
		r.drafts.Add(bytes)
	}
	return err
}

// EndDraft notes that the snapshot has replaced the last one or has been given up. It may wait for the disk.
func (r *Reserve) EndDraft() {
	r.Measure()
	r.draft.Store(0)
}

// Accept says whether a follower takes so many bytes from the leader.
func (r *Reserve) Accept(bytes int64) error {
	if r.Low() && !r.RefusesWrites() {
		return ErrSpared
	}
	return r.Room(bytes)
}

// RefusesWrites reports whether the cluster refuses growing writes, since the voters with room are no quorum.
func (r *Reserve) RefusesWrites() bool { return r.refusesWrites.Load() }

// Observe takes the leader's word on whether the cluster refuses writes.
func (r *Reserve) Observe(view members.View) { r.refusesWrites.Store(view.Verdict.RefusesWrites) }

// Describe adds the disk's state to this node's report.
func (r *Reserve) Describe(self *members.Report, _ []members.Peer) { self.DiskLow = r.Low() }
