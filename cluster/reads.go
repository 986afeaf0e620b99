package cluster

import "time"

// CatchUp waits until this node's replica holds all that any client had seen before the call. It writes nothing
// to the log. Its errors wrap fsm.ErrNotApplied. At feature level 1 it only shows that a leader serves.
func (n *Node) CatchUp(deadline time.Time) error { return n.reads.CatchUp(deadline) }
