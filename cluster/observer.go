package cluster

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tally/cluster/internal/clock"
	"tally/cluster/internal/members"
	"tally/cluster/internal/peer"
	"tally/cluster/internal/roster"
	"tally/cluster/internal/store"
	"tally/cluster/internal/submit"
)

const (
	observeEvery = 50 * time.Millisecond
	rejoinEvery  = time.Second
	surveyWait   = 1500 * time.Millisecond
	// loneWait gives a cluster that lists this node's name the time to call before it founds a second one.
	loneWait      = 400 * time.Millisecond
	clashPatience = 3 * time.Second
)

// observer keeps track of the other nodes, and acts on what package members makes of them.
type observer struct {
	node    *Node
	config  Config
	log     *slog.Logger
	fixed   members.Report // what doesn't change while the process runs
	started time.Time
	roster  *roster.Roster
	clock   *clock.Clock
	clashes int // rounds in a row in which another member had this node's name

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
	if err := o.object(self, peers); err != nil {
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

// object returns the reason to stop, if there is one. A member that has been replaced may come back
// for a moment before it learns of that, so between members a clash of names counts only if it lasts.
func (o *observer) object(self members.Report, peers []members.Peer) error {
	if o.node.machine.Removed(self.NodeID) {
		return members.ErrRemoved
	}
	err := members.Objection(self, peers)
	if !errors.Is(err, members.ErrNameTaken) || self.ClusterID == "" {
		o.clashes = 0
	} else if o.clashes++; o.clashes < int(clashPatience/observeEvery) {
		return nil
	}
	return err
}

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

// maintain does the chores that may wait on the disk or the network.
func (o *observer) maintain(ctx context.Context) {
	ignored := map[string]bool{} // clusters
	for ctx.Err() == nil {
		round, cancel := context.WithTimeout(ctx, rejoinEvery)
		self, seeds := o.identify(), slices.Clone(o.config.Join)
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
