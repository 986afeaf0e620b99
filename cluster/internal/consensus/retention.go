package consensus

import (
	"slices"
	"sync/atomic"

	"tally/cluster/internal/members"
)

// How much log is kept for a member that is behind, as a share of the ledger that it would otherwise be sent.
const (
	absentShare = 0.5
	// One that answers is catching up, or is being sent a snapshot and will need all that came after it.
	answeringShare = 2
)

// retention keeps the log that other members still need. Snapshots come often, since they don't grow with
// the ledger, so the log since the last but one would cover only seconds. Any node may come to lead, so all keep it.
type retention struct {
	others atomic.Pointer[map[string]follower] // by ID

	// Only the compactor uses these.
	cuts    []cut  // the oldest first; the last is that of the stored snapshot
	usual   uint64 // where the log would start if no member were behind
	trimmed uint64 // where it starts, or 0 if that must be worked out anew
}

type follower struct {
	index uint64 // that it last reported
	live  bool
}

// A cut is where a snapshot was taken, and so where the log may be made to start.
type cut struct {
	index         uint64
	appendedBytes int64 // by then
}

func (r *retention) begin(snapshotIndex uint64) {
	r.cuts, r.usual, r.trimmed = []cut{{index: snapshotIndex}}, snapshotIndex, snapshotIndex
}

func (r *retention) covered() uint64 { return r.cuts[len(r.cuts)-1].index }

// add notes a new snapshot. Unless room is to be saved, the log stays from the one before, for a follower that was sent that one.
func (r *retention) add(newest cut, saveRoom bool) {
	if r.usual = r.covered(); saveRoom {
		r.usual = newest.index
	}
	r.cuts, r.trimmed = append(r.cuts, newest), 0
}

func (r *retention) followers() map[string]follower {
	if others := r.others.Load(); others != nil {
		return *others
	}
	return nil
}

func (r *retention) observe(view members.View) {
	before, now := r.followers(), map[string]follower{}
	for _, member := range view.Members {
		if member.ID != view.Self.NodeID {
			// One that has just started reports less than its log holds.
			now[member.ID] = follower{max(before[member.ID].index, member.Report.Index), member.Live}
		}
	}
	r.others.Store(&now)
}

// advance gives the index at which the log should start, and forgets the cuts before it.
func (r *retention) advance(appendedBytes, ledgerBytes int64) (from uint64, moved bool) {
	from = r.usual
	for _, f := range r.followers() {
		if index, found := r.cutFor(f, appendedBytes, ledgerBytes); found {
			from = min(from, index)
		}
	}
	r.cuts = slices.DeleteFunc(r.cuts, func(c cut) bool { return c.index < from })
	moved, r.trimmed = from != r.trimmed, from
	return from, moved
}

func (r *retention) cutFor(f follower, appendedBytes, ledgerBytes int64) (index uint64, found bool) {
	share := absentShare
	if f.live {
		share = answeringShare
	}
	for _, c := range slices.Backward(r.cuts) {
		if float64(appendedBytes-c.appendedBytes) >= share*float64(ledgerBytes) {
			break
		}
		if index = c.index; index <= f.index {
			return index, true
		}
	}
	return index, f.live && index > 0
}
