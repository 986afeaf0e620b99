package cluster

import (
	"time"

	"tally/fsm"
)

// CatchUp waits until this node's replica holds all that any client had seen before the call. It writes nothing
// to the log. Its errors wrap fsm.ErrNotApplied. At feature level 1 it only shows that a leader serves.
func (n *Node) CatchUp(deadline time.Time) error { return n.reads.CatchUp(deadline) }

// Read hands read this node's replica as it is, which is linearizable after CatchUp. It holds up no write.
// An error from read means that the ledger can't be read, and stops the node. After any error, which wraps
// fsm.ErrNotApplied, what was read must not be shown.
func (n *Node) Read(deadline time.Time, read func(*fsm.View) error) error {
	return n.reads.Read(deadline, read)
}

// AfterChange calls wake from another goroutine once a journal no longer ends there, or the node stops.
// The caller must call stop in any case.
func (n *Node) AfterChange(end fsm.JournalEnd, wake func()) (stop func()) {
	return n.reads.AfterChange(end, wake)
}
