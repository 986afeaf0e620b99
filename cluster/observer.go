package cluster

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"tally/cluster/internal/clock"
	"tally/cluster/internal/members"
	"tally/cluster/internal/peer"
	"tally/cluster/internal/roster"
)

const (
	observeEvery = 50 * time.Millisecond
	surveyWait   = 1500 * time.Millisecond
)

// observer keeps track of the other nodes, and acts on what package members makes of them.
type observer struct {
	node     *Node
	config   Config
	log      *slog.Logger
	fixed    members.Report // what doesn't change while the process runs
	started  time.Time
	roster   *roster.Roster
	clock    *clock.Clock
	objector members.Objector

	running   atomic.Bool // the node's raft and batcher exist
	draining  atomic.Bool
	diskLow   atomic.Bool // for the leader's stamps
	freeBytes atomic.Uint64
	fellows   atomic.Pointer[[]members.Peer] // as of the last round, for hot paths
	waiting   atomic.Pointer[string]         // why there is no cluster yet
}

func newObserver(ctx context.Context, n *Node, config Config, processID string) *observer {
	o := &observer{node: n, config: config, log: config.Logger, started: time.Now(), clock: clock.New()}
	o.fixed = members.Report{
		NodeID: n.identity.get().NodeID, ProcessID: processID, StartedMs: clock.WallMs(), Name: config.Name, Version: config.Version,
		PeerAddr: n.network.peerAddr, GossipAddr: n.network.gossipAddr, ClientAddr: n.network.clientAddr,
		Joins: len(config.Join) > 0, Expect: config.BootstrapExpect,
	}
	o.fellows.Store(new([]members.Peer))
	o.waiting.Store(new("it has just started"))
	o.measureDisk()
	o.roster = roster.New(ctx, n.link, n.network.gossip, o.fixed.NodeID, o.identify, config.Logger)
	n.link.Handle(peer.MethodDescribe, o.roster.Answerer(o.describe))
	return o
}

// survey asks around once before the node may vote. A second round follows up the
// addresses that the first turned up, where the original of a copied directory may be.
func (o *observer) survey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, surveyWait)
	defer cancel()
	o.node.network.gossip.Join(ctx, o.config.Join)
	for range 2 {
		o.roster.Watch(addresses(o.identify(), o.roster.Peers()))
		o.roster.Settle()
	}
	return members.Objection(o.identify(), o.roster.Peers())
}

func (o *observer) run(ctx context.Context) {
	go o.maintain(ctx)
	ticker := time.NewTicker(observeEvery)
	defer ticker.Stop()
	for {
		if err := o.observe(ctx); err != nil && ctx.Err() == nil {
			o.node.fail(err)
			return
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (o *observer) observe(ctx context.Context) error {
	peers := o.roster.Peers()
	self := o.report(peers)
	if o.node.machine.Removed(self.NodeID) {
		return members.ErrRemoved
	}
	if err := o.objector.Round(self, peers); err != nil {
		return err
	}
	o.roster.Watch(addresses(self, peers))
	if self.ClusterID == "" {
		return o.form(ctx, self, peers)
	}
	o.fellows.Store(new(fellowsOf(self, peers)))
	view := o.viewOf(self, peers)
	o.diskLow.Store(view.DiskLow())
	o.adjustClock(view)
	return nil
}

func (o *observer) adjustClock(view members.View) {
	var others []clock.Sample
	for _, member := range view.Members {
		if member.Seat == members.SeatVoter && member.Live && member.ID != o.fixed.NodeID {
			others = append(others, sampleOf(member.Report))
		}
	}
	if voters, _ := view.Voters(); voters > 0 && len(others)+1 >= members.Quorum(voters) {
		o.clock.Adjust(others)
	}
}

func sampleOf(report members.Report) clock.Sample {
	return clock.Sample{WallMs: report.WallMs, SteadyMs: report.SteadyMs}
}

// addresses are those at which a member has been known, to this node or to its fellows.
func addresses(self members.Report, peers []members.Peer) (addrs []string) {
	for _, source := range append(fellowsOf(self, peers), members.Peer{Report: self}) {
		addrs = append(addrs, source.Addr)
		for _, listed := range source.Members {
			addrs = append(addrs, listed.PeerAddr)
		}
	}
	return addrs
}

func fellowsOf(self members.Report, peers []members.Peer) []members.Peer {
	return slices.DeleteFunc(slices.Clone(peers), func(other members.Peer) bool { return !self.Fellow(other.Report) })
}

func (o *observer) live(nodeID string) bool {
	return slices.ContainsFunc(*o.fellows.Load(), func(fellow members.Peer) bool { return fellow.NodeID == nodeID })
}
