// Package master chooses the one member that every node names to Sentinel clients. Any node serves any command,
// but such clients close their connections when the master changes, so it changes only when it must.
package master

import (
	"sync/atomic"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
)

// A Chooser holds the latest choice that this node knows. Choices spread with the probes.
type Chooser struct {
	timing   timing.Timing
	choice   atomic.Pointer[members.Master]
	servedAt time.Time // when the master was last seen to serve, or this node not to lead; belongs to Observe
}

// New knows no master.
func New(t timing.Timing) *Chooser {
	c := &Chooser{timing: t}
	c.choice.Store(new(members.Master))
	return c
}

// Describe adds the choice to this node's report.
func (c *Chooser) Describe(self *members.Report, _ []members.Peer) { self.Master = *c.choice.Load() }

// Observe adopts a later choice from another member. The leader takes the place of a master that has stopped serving.
func (c *Chooser) Observe(view members.View) {
	choice := *c.choice.Load()
	for _, other := range view.Peers {
		theirs := other.Master
		if other.Release1() && other.Leads() {
			theirs = members.Master{ID: other.NodeID, Term: other.Term} // it makes no choice of its own
		}
		if view.Self.SameCluster(other.Report) && theirs.Term > choice.Term {
			choice = theirs
		}
	}
	master, member := view.Find(choice.ID)
	if master.Report.Serving || !view.Self.Leads() || c.servedAt.IsZero() {
		c.servedAt = time.Now()
	}
	lost := !member || master.Refusing || master.Report.Stopping() || max(master.SilentFor, time.Since(c.servedAt)) > c.timing.Master
	// To a leader that is cut off, every master looks lost, and its choice would win once it is back.
	quorum := view.Voters(func(m members.Member) bool { return m.Live }) >= members.Quorum(view.Voters(members.Any))
	if lost && quorum && view.Self.Leads() && view.Self.CaughtUp && !view.Self.Draining {
		choice = members.Master{ID: view.Self.NodeID, Term: view.Self.Term}
	}
	c.choice.Store(&choice)
}

// ID returns the master, or "". A node that has long had no leader doesn't name itself: the others may have moved on.
func (c *Chooser) ID(selfID string, withoutLeaderFor time.Duration) string {
	if id := c.choice.Load().ID; id != selfID || withoutLeaderFor <= c.timing.Master {
		return id
	}
	return ""
}
