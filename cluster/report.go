package cluster

import (
	"slices"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/members"
	"tally/fsm"
)

// maxCaughtUpLag is how many entries a node may trail the leader by and count as caught up.
const maxCaughtUpLag = 256

// identify returns the part of this node's report that needs no raft.
func (o *observer) identify() members.Report {
	self, id, sample := o.fixed, o.node.identity.get(), o.clock.Sample()
	self.ClusterID, self.Founders, self.Refounded, self.Boot = id.ClusterID, id.Founders, id.Refounded, id.Boot
	for _, remembered := range id.Members {
		self.Members = append(self.Members, members.Listed(remembered))
	}
	self.WallMs, self.SteadyMs = sample.WallMs, sample.SteadyMs
	self.DiskLow = o.freeBytes.Load() < o.config.MinFreeDiskBytes
	return self
}

// describe answers a probe.
func (o *observer) describe(askerID string) members.Report {
	self := o.report(o.roster.Peers())
	self.AskerRemoved = o.node.machine.Removed(askerID)
	return self
}

func (o *observer) report(peers []members.Peer) members.Report {
	self := o.identify()
	if self.Running = o.running.Load(); !self.Running {
		return self
	}
	if self.ClusterID == "" {
		self.Sees = members.Cofounders(self, peers)
	}
	self.Leader, self.Term = o.node.raft.Leader()
	self.Index = o.node.machine.Index()
	for _, fellow := range fellowsOf(self, peers) {
		if fellow.NodeID == self.Leader && fellow.Index > self.Index {
			self.Lag = fellow.Index - self.Index
		}
	}
	// Its own registration in its own state shows that it has applied all from before it started.
	var table []members.Listed
	current := false
	for _, member := range o.node.machine.Members() {
		table = append(table, members.Listed{ID: member.ID, Name: member.Name, PeerAddr: member.PeerAddr, Boot: member.Boot})
		current = current || member.ID == self.NodeID && member.Boot == self.Boot
	}
	if current && o.node.batcher.Registered() || len(self.Members) == 0 {
		self.Members = table // until then, what it remembers is newer
	}
	self.CaughtUp = current && o.node.batcher.Registered() && self.Leader != "" && self.Lag <= maxCaughtUpLag
	self.Serving = self.CaughtUp && !o.draining.Load()
	return self
}

// view returns the cluster as this node sees it now.
func (o *observer) view() members.View {
	peers := o.roster.Peers()
	return o.viewOf(o.report(peers), peers)
}

func (o *observer) viewOf(self members.Report, peers []members.Peer) members.View {
	view := members.View{Leader: self.Leader, Level: o.node.machine.Stats().Level}
	for _, row := range o.node.machine.Members() {
		view.Members = append(view.Members, members.Member{Member: row, Registered: true})
	}
	for _, server := range o.node.raft.Servers() {
		at := slices.IndexFunc(view.Members, func(member members.Member) bool { return member.ID == string(server.ID) })
		if at < 0 {
			at, view.Members = len(view.Members), append(view.Members, members.Member{Member: fsm.Member{ID: string(server.ID), Role: fsm.RoleVoter}})
		}
		view.Members[at].Seat = members.SeatNonVoter
		if server.Suffrage == raft.Voter {
			view.Members[at].Seat = members.SeatVoter
		}
	}
	live := append(fellowsOf(self, peers), members.Peer{Report: self})
	for i := range view.Members {
		member := &view.Members[i]
		if at := slices.IndexFunc(live, func(other members.Peer) bool { return other.NodeID == member.ID }); at >= 0 {
			member.Live, member.Report = true, live[at].Report
		} else {
			member.Gone = o.roster.Gone(member.ID)
		}
	}
	return view
}
