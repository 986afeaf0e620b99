// Package repair decides when a damaged node may give way to an empty one.
//
// The old ID never runs again, and the new one joins without a vote, so to raft a repair is a death and a join.
// What is left to decide is whether the old files can be spared. They can once a leader has committed a new entry
// without this node: a quorum of the others then holds every entry before it, and so every acknowledged write.
package repair

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"tally/cluster/internal/link"
	"tally/cluster/internal/members"
	"tally/cluster/internal/store"
	"tally/cluster/internal/timing"
)

const (
	// MaxUnsettled is how many nodes in a row may be damaged before they have caught up. Each leaves a member behind
	// until one has, and the member table is small.
	MaxUnsettled = 3

	maxCauseRunes = 300
	reminderEvery = time.Minute
)

// Peers finds the other nodes.
type Peers interface {
	Survey(ctx context.Context) []members.Peer
	Watch(self members.Report, live []members.Peer)
	Live() []members.Peer
}

// Config is what Await needs.
type Config struct {
	Self   members.Report             // the damaged node
	Admit  func([]members.Peer) error // objects if it was removed, is a copy or is in the wrong place
	Peers  Peers
	Call   func(ctx context.Context, nodeID string, method link.Method, payload []byte) ([]byte, error)
	Timing timing.Timing
	Logger *slog.Logger
}

// Cause describes damage briefly, for a report or a record.
func Cause(damage *store.Damage) string {
	return fmt.Sprintf("%.*s", maxCauseRunes, damage.File+": "+damage.Cause.Error())
}

// Await returns the leader of the node's own cluster once that has committed an entry for it. The node's raft must
// have stopped. A rising index in reports would prove nothing: it may count entries that this node helped to commit.
func Await(ctx context.Context, c Config) (leader members.Peer, err error) {
	var remindedAt time.Time
	for live := c.Peers.Survey(ctx); ; live = c.Peers.Live() {
		if err := c.Admit(live); err != nil {
			return leader, err
		}
		for _, other := range live {
			if c.Self.SameCluster(other.Report) && other.Leads() && c.commits(ctx, other) {
				// What the leader has applied may include this node's removal, which its next answers then tell.
				if timing.Sleep(ctx, 2*c.Timing.Probe) {
					return other, c.Admit(c.Peers.Live())
				}
			}
		}
		if time.Since(remindedAt) >= reminderEvery && ctx.Err() == nil {
			remindedAt = time.Now()
			c.Logger.Warn("waiting with the repair until the other members have a leader that commits; if they never will, recover or restore the cluster",
				"event", "repair-waits")
		}
		if c.Peers.Watch(c.Self, live); !timing.Sleep(ctx, c.Timing.Probe) {
			return leader, ctx.Err()
		}
	}
}

func (c Config) commits(ctx context.Context, leader members.Peer) bool {
	ctx, cancel := context.WithTimeout(ctx, c.Timing.RPC)
	defer cancel()
	_, err := c.Call(ctx, leader.NodeID, link.MethodMark, nil)
	return err == nil
}

// Successor is the identity that takes a damaged node's place. It has a cluster and no founders, so it never bootstraps.
func Successor(old store.Identity, leader members.Peer, cause string) store.Identity {
	return store.Identity{
		NodeID: store.NewID(), ClusterID: old.ClusterID, ClusterName: old.ClusterName, Members: leader.Members,
		Repair: members.Repair{TimeMs: leader.SteadyMs, OldID: old.NodeID, Cause: cause}, Unsettled: old.Unsettled + 1,
	}
}

// StandIn is what a waiting node tells others. They must take the old member for gone, so it has another ID.
func StandIn(self members.Report, id, cause string) members.Report {
	self.NodeID, self.Founders, self.Restored, self.Repair, self.Damage = id, nil, false, members.Repair{}, cause
	return self
}
