// Package health works out whether this node can serve, and how many failures its cluster tolerates.
package health

import (
	"slices"
	"sync/atomic"
	"time"

	"tally/cluster/internal/leadership"
	"tally/cluster/internal/members"
	"tally/cluster/internal/peers"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

// Raft is what Health reads of this node's raft.
type Raft interface {
	Leader() (id string, term uint64)
	Configuration() members.Configuration
	LatestConfiguration() members.Configuration
	Stalled() bool
}

// Peers is what Health reads of the other nodes.
type Peers interface {
	Live() []members.Peer
	LastContact(nodeID string) peers.Contact
}

// A Describer is a part of the node that has a say in its report.
type Describer interface {
	Describe(self *members.Report, peers []members.Peer)
}

// Config is what Health needs.
type Config struct {
	Self       func() members.Report // who this node is
	Parts      []Describer
	Peers      Peers
	Raft       Raft
	Machine    *fsm.Machine
	Leadership *leadership.Leadership
	Registered func() bool
	Timing     timing.Timing
}

// Health puts together this node's view of the cluster.
type Health struct {
	config   Config
	progress progress
	latest   atomic.Pointer[members.View]
	counted  atomic.Bool // a leader has counted on this node since it started
	draining atomic.Bool
}

// New returns a Health that has observed the cluster once.
func New(config Config) *Health {
	h := &Health{config: config, progress: progress{window: config.Timing.CaughtUp}}
	h.Observe()
	return h
}

// Drain makes the node stop calling itself ready.
func (h *Health) Drain() { h.draining.Store(true) }

// Observe takes a view, and notes the leader's progress in it. It is called once in each round.
func (h *Health) Observe() members.View {
	view := h.View()
	if view.Self.Leads() {
		h.progress.note(time.Now(), view.Self.Index)
	} else if leader, ok := leaderAmong(view); ok {
		h.progress.note(leader.At, leader.Index)
	}
	// So a node that says it is ready is in the figure of failures tolerated, and has the level of a new cluster.
	if self, _ := view.Find(view.Self.NodeID); self.CaughtUp && view.Level >= view.Verdict.Level && view.Self.Master.ID != "" {
		h.counted.Store(true)
	}
	h.latest.Store(&view)
	return view
}

// Latest returns the view of the last round. It is cheap.
func (h *Health) Latest() members.View { return *h.latest.Load() }

// Live reports whether a member answered probes in the last round.
func (h *Health) Live(nodeID string) bool {
	member, _ := h.latest.Load().Find(nodeID)
	return member.Live
}

// Report answers a probe.
func (h *Health) Report(askerID string) members.Report {
	self := h.View().Self
	self.AskerRemoved = h.config.Machine.Removed(askerID)
	return self
}

// View returns the cluster as this node sees it now.
func (h *Health) View() members.View {
	view := members.View{Peers: h.config.Peers.Live(), Level: h.config.Machine.Level()}
	table, latest := h.config.Machine.Members(), h.config.Raft.LatestConfiguration()
	h.describe(&view, table)
	view.Members = h.members(view, table, latest)
	switch leader, reached := leaderAmong(view); {
	case view.Self.Leads():
		view.Self.Verdict = h.judge(view, latest)
		view.Verdict = view.Self.Verdict
	case reached && !leader.Release1():
		view.Verdict = leader.Verdict
	default:
		view.Verdict = hearsay(view, latest, reached)
	}
	for i := range view.Members {
		view.Members[i].CaughtUp = slices.Contains(view.Verdict.CaughtUp, view.Members[i].ID)
	}
	return view
}

// leaderAmong returns the other member that leads the latest term, unless this node knows of a later one.
func leaderAmong(view members.View) (leader members.Peer, ok bool) {
	for _, other := range view.Peers {
		if view.Self.SameCluster(other.Report) && other.Leads() && other.Term >= max(view.Self.Term, leader.Term) {
			leader, ok = other, true
		}
	}
	return leader, ok
}

// describe fills in this node's own report.
func (h *Health) describe(view *members.View, table []fsm.Member) {
	view.Self = h.config.Self()
	self := &view.Self
	self.Running, self.Draining = true, h.draining.Load()
	self.Leader, self.Term = h.config.Raft.Leader()
	self.Index = h.config.Machine.Index()
	self.Configuration = h.config.Raft.Configuration() // after the index, or the node could look set back
	for _, part := range h.config.Parts {
		part.Describe(self, view.Peers)
	}
	for _, other := range view.Peers {
		if self.SameCluster(other.Report) && other.Running {
			self.Reaches = append(self.Reaches, other.NodeID)
			if !other.DiskLow {
				self.ReachesRoom = append(self.ReachesRoom, other.NodeID)
			}
		}
	}
	// Its own registration in its own state shows that it has applied all from before it started.
	current := h.config.Registered() && slices.ContainsFunc(table, func(m fsm.Member) bool { return m.ID == self.NodeID && m.Boot == self.Boot })
	if current || len(self.Members) == 0 { // until then, what it remembers is newer
		self.Members = nil
		for _, m := range table {
			self.Members = append(self.Members, members.Listed{ID: m.ID, Name: m.Name, PeerAddr: m.PeerAddr, Boot: m.Boot})
		}
	}
	keepsUp := self.Leads() && h.config.Leadership.Current().Established()
	if leader, ok := leaderAmong(*view); ok && !self.Leads() {
		self.Lag = leader.Index - min(self.Index, leader.Index)
		keepsUp = self.Leader != "" && h.progress.reached(self.Index, leader.Index)
	}
	self.CaughtUp = current && keepsUp && !h.config.Raft.Stalled()
	self.Serving = self.CaughtUp && h.counted.Load() && !self.Draining
}

func (h *Health) members(view members.View, table []fsm.Member, latest members.Configuration) []members.Member {
	all := make([]members.Member, 0, len(table))
	for _, row := range table {
		all = append(all, members.Member{Member: row, Registered: true})
	}
	for _, id := range slices.Concat(latest.Voters, latest.NonVoters) {
		at := slices.IndexFunc(all, func(m members.Member) bool { return m.ID == id })
		if at < 0 {
			level := h.config.Peers.LastContact(id).Level
			if id == view.Self.NodeID {
				level = view.Self.Level
			}
			at, all = len(all), append(all, members.Member{Member: fsm.Member{ID: id, Role: fsm.RoleVoter, Level: level}})
		}
		if all[at].Suffrage = members.NonVoter; slices.Contains(latest.Voters, id) {
			all[at].Suffrage = members.Voter
		}
	}
	for i := range all {
		m := &all[i]
		at := slices.IndexFunc(view.Peers, func(other members.Peer) bool { return other.NodeID == m.ID && view.Self.SameCluster(other.Report) })
		switch {
		case m.ID == view.Self.NodeID:
			m.Live, m.Report = true, view.Self
		case at >= 0:
			m.Live, m.Report = true, view.Peers[at].Report
		default:
			last := h.config.Peers.LastContact(m.ID)
			m.SilentFor, m.Refusing = time.Since(last.At), last.Refusing
			m.Gone = m.SilentFor > h.config.Timing.Gone
		}
		m.SetBack = setBack(m.Report, view.Self) || slices.ContainsFunc(view.Peers, func(other members.Peer) bool {
			return other.ClusterID == view.Self.ClusterID && setBack(m.Report, other.Report)
		})
	}
	return all
}

// setBack reports whether a node has applied the entry that made another's configuration, and holds an older one.
func setBack(node, other members.Report) bool {
	return !node.Release1() && node.Configuration.Index < other.Configuration.Index && other.Configuration.Index <= node.Index
}
