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
	cuts   []cut                               // the compactor's; the oldest first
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

// keepFrom gives the index at which the log should start, at most latest, and forgets the cuts before it.
func (r *retention) keepFrom(latest uint64, appendedBytes, ledgerBytes int64) uint64 {
	from := latest
	for _, f := range r.followers() {
		if index, found := r.cutFor(f, appendedBytes, ledgerBytes); found {
			from = min(from, index)
		}
	}
	r.cuts = slices.DeleteFunc(r.cuts, func(c cut) bool { return c.index < from })
	return from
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
