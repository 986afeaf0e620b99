package cluster

import (
	"context"
	"slices"
	"time"

	"tally/cluster/internal/store"
)

const (
	rejoinEvery = time.Second
	// A restored node that is still alone calls its --join addresses often enough to come within foundingWait.
	callEvery = foundingWait / 4
	callFor   = time.Hour
)

// maintain does the chores that may wait on the disk or the network.
func (o *observer) maintain(ctx context.Context) {
	ignored := map[string]bool{} // clusters
	for ctx.Err() == nil {
		self, seeds, pause := o.identify(), slices.Clone(o.config.Join), rejoinEvery
		if self.Refounded && len(self.Members) <= 1 && time.Since(o.started) < callFor {
			pause = callEvery
		}
		round, cancel := context.WithTimeout(ctx, pause)
		for _, other := range o.roster.Peers() {
			if self.Fellow(other.Report) {
				seeds = append(seeds, other.GossipAddr)
			} else if self.ClusterID != "" && other.ClusterID != "" && !ignored[other.ClusterID] {
				ignored[other.ClusterID] = true
				o.log.Warn("ignoring a node of another cluster", "name", other.Name, "addr", other.Addr, "cluster", other.ClusterID)
			}
		}
		o.measureDisk()
		if err := o.rememberMembers(); err != nil && ctx.Err() == nil {
			o.node.fail(err)
		}
		o.node.network.gossip.Join(round, seeds)
		<-round.Done()
		cancel()
	}
}

func (o *observer) measureDisk() {
	if free, err := o.node.identity.dir.FreeBytes(); err == nil {
		o.freeBytes.Store(free)
	}
}

// rememberMembers stores the member table, which after a restart is known only once there is a leader.
func (o *observer) rememberMembers() error {
	self := o.report(nil)
	var rows []store.Member
	for _, listed := range self.Members {
		rows = append(rows, store.Member(listed))
	}
	if !self.CaughtUp || slices.Equal(rows, o.node.identity.get().Members) {
		return nil
	}
	return o.node.identity.update(func(id *store.Identity) { id.Members = rows })
}
