package cluster

import (
	"context"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/store"
)

// foundingWait gives a cluster that knows this node's address the time to call before the node founds a second one.
const foundingWait = 400 * time.Millisecond

// form founds or joins a cluster when the time has come. The decision is stored before
// anything follows from it, so that a node can never be in two.
func (o *observer) form(ctx context.Context, self members.Report, peers []members.Peer) error {
	formation := members.Form(self, peers)
	if len(formation.Founders) > 0 && time.Since(o.started) < foundingWait {
		return nil
	}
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
