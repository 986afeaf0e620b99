// Package turns has members take their large snapshots one after the other. A quorum that is
// busy with snapshots slows every write, where one busy member hardly shows. No promise rests on it.
package turns

import (
	"cmp"
	"sync"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
)

// Turns is this node's place in line. The line is made of the members' reports.
type Turns struct {
	timing timing.Timing

	mu        sync.Mutex
	askedAt   time.Time // zero unless it waits or writes
	askedMs   int64     // the same by the cluster's time, which all members compare
	steadyMs  int64
	behindOne bool // another member asked earlier, and is not done
}

// New returns a node that is not in line.
func New(t timing.Timing) *Turns { return &Turns{timing: t} }

// Ask joins the line if the node is not in it, and reports whether its turn has come.
func (t *Turns) Ask() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.askedAt.IsZero() {
		t.askedAt, t.askedMs = time.Now(), max(t.steadyMs, 1)
	}
	// One that asked just before this node takes a probe to show.
	return time.Since(t.askedAt) > t.timing.Probe+2*t.timing.Round && !t.behindOne
}

// Done leaves the line.
func (t *Turns) Done() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.askedAt, t.askedMs = time.Time{}, 0
}

// Describe adds the node's place to its report.
func (t *Turns) Describe(self *members.Report, _ []members.Peer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	self.SnapshotAskedMs = t.askedMs
}

// Observe looks at who is ahead.
func (t *Turns) Observe(view members.View) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steadyMs, t.behindOne = view.Self.SteadyMs, false
	for _, m := range view.Members {
		if asked := m.Report.SnapshotAskedMs; asked > 0 && cmp.Or(cmp.Compare(asked, t.askedMs), cmp.Compare(m.ID, view.Self.NodeID)) < 0 {
			t.behindOne = true
		}
	}
}
