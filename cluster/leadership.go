package cluster

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tally/cluster/internal/submit"
)

// followLeader keeps the router pointed at the leader, and calls lead each time that is this node.
func (o *observer) followLeader(ctx context.Context, changes prometheus.Counter, lead func(*submit.Reign)) {
	ticker := time.NewTicker(observeEvery)
	defer ticker.Stop()
	var latestTerm uint64
	for {
		if leader, term := o.findLeader(); o.node.router.Follow(leader, term) && leader != "" {
			if term > latestTerm {
				latestTerm = term
				changes.Inc()
				o.log.Info("new leader", "leader", o.view().NameOf(leader), "term", term)
			}
			if leader == o.fixed.NodeID {
				lead(o.node.router.Reign())
			}
		}
		select {
		case <-o.node.raft.Hints():
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// findLeader prefers raft's word. A node that is still joining, or whose disk is stalled, has only its peers'.
func (o *observer) findLeader() (leader string, term uint64) {
	leader, term = o.node.raft.Leader()
	for _, fellow := range *o.fellows.Load() {
		if fellow.Leads() && (fellow.Term > term || fellow.Term == term && leader == "") {
			leader, term = fellow.NodeID, fellow.Term
		}
	}
	return leader, term
}
