package cluster

import (
	"context"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/store"
)

// loneWait gives a cluster that lists this node's name the time to call before it founds a second one.
const loneWait = 400 * time.Millisecond

// form founds or joins a cluster when the time has come. The decision is stored before
// anything follows from it, so that a node can never be in two.
func (o *observer) form(ctx context.Context, self members.Report, peers []members.Peer) error {
	if self.Alone() && time.Since(o.started) < loneWait {
		return nil
	}
	formation := members.Form(self, peers)
	if formation.ClusterID == "" {
		if *o.waiting.Swap(&formation.Waiting) != formation.Waiting {
			o.log.Info("waiting for a cluster", "reason", formation.Waiting)
		}
		return nil
	}
	err := o.node.identity.update(func(id *store.Identity) { id.ClusterID, id.Founders = formation.ClusterID, formation.Founders })
	if err == nil && len(formation.Founders) > 0 {
		err = o.node.raft.Found(ctx, formation.Founders)
	}
	if err != nil {
		return err
	}
	o.node.link.Enter(formation.ClusterID)
	o.log.Info("entered a cluster", "cluster", formation.ClusterID, "founders", len(formation.Founders))
	return nil
}
