// Package sentinel works out what a node tells Sentinel clients: which node is the master, and under which names.
package sentinel

import (
	"slices"
	"time"
)

// Node is a member as clients see it.
type Node struct {
	ID      string
	Name    string
	Addr    string
	Serving bool
}

// Cluster is what a node knows of its cluster at one moment.
type Cluster struct {
	Self     Node
	Peers    []Node
	MasterID string // the master on which the cluster has agreed; empty if none is known
	Unfit    bool   // Self must not be named: it is shutting down, or has long been without a quorum
}

// Master is the node to which clients are pointed.
type Master struct {
	Node
	// Down means that the node is not known to serve, so a client should ask another Sentinel. It may be only a guess,
	// which is still announced: the announcement is what makes a client leave a node that is cut off.
	Down bool
	// Agreed means that the cluster chose it. Otherwise this node did, for want of the cluster's word.
	Agreed bool
}

// Tracker follows the master over time. It is not safe for concurrent use.
type Tracker struct {
	downAfter time.Duration

	master         Master
	masterServedAt time.Time // when an agreed master was chosen, or last seen to serve
	selfServedAt   time.Time
}

// NewTracker returns a tracker that overlooks a pause of up to downAfter, such as an election.
// Some clients close connections that are in use when the master changes, which would turn the pause into errors.
func NewTracker(downAfter time.Duration) *Tracker { return &Tracker{downAfter: downAfter} }

// Master is the result of the last Update.
func (t *Tracker) Master() Master { return t.master }

// Update works out the master anew.
func (t *Tracker) Update(now time.Time, cluster Cluster) Master {
	if cluster.Self.Serving {
		t.selfServedAt = now
	}
	if agreed, ok := t.agreedMaster(now, cluster); ok {
		t.master = agreed
	} else {
		t.master = t.ownChoice(now, cluster)
	}
	return t.master
}

// agreedMaster is the one that the cluster names, or else the last that it named, for as long as that is not down.
func (t *Tracker) agreedMaster(now time.Time, cluster Cluster) (Master, bool) {
	id := cluster.MasterID
	if id == "" && t.master.Agreed {
		id = t.master.ID
	}
	if id == "" {
		return Master{}, false
	}
	if id == cluster.Self.ID {
		return Master{Node: cluster.Self, Agreed: true}, t.selfCanServe(now, cluster)
	}
	at := slices.IndexFunc(cluster.Peers, func(peer Node) bool { return peer.ID == id })
	if at < 0 {
		return Master{}, false
	}
	peer := cluster.Peers[at]
	if peer.Serving || peer.ID != t.master.ID {
		t.masterServedAt = now
	}
	down := now.Sub(t.masterServedAt) > t.downAfter
	return Master{Node: peer, Down: down, Agreed: true}, !down || cluster.MasterID != ""
}

func (t *Tracker) selfCanServe(now time.Time, cluster Cluster) bool {
	return !cluster.Unfit && now.Sub(t.selfServedAt) <= t.downAfter
}

// ownChoice is this node if it can serve, and else the best of its peers.
func (t *Tracker) ownChoice(now time.Time, cluster Cluster) Master {
	switch {
	case t.selfCanServe(now, cluster):
		return Master{Node: cluster.Self}
	case len(cluster.Peers) == 0:
		return Master{Node: cluster.Self, Down: true}
	}
	// A serving peer is best, and among equals the present choice, so that clients move no more than they must.
	rank := func(peer Node) (points int) {
		if peer.Serving {
			points += 2
		}
		if peer.Addr == t.master.Addr {
			points++
		}
		return points
	}
	best := slices.MaxFunc(cluster.Peers, func(a, b Node) int { return rank(a) - rank(b) })
	return Master{Node: best, Down: !best.Serving}
}
