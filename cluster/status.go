package cluster

import (
	"cmp"
	"fmt"
	"time"

	"tally/cluster/internal/members"
	"tally/fsm"
)

// Status is a node's view of itself and its cluster. It needs no quorum, so it may be out of date.
type Status struct {
	ID          string
	Name        string
	ClusterID   string
	ClusterName string
	Role        string // leader, follower or candidate
	Leader      string // a name, or empty
	ClientAddr  string

	Term         uint64
	AppliedIndex uint64

	Voters            int
	LiveVoters        int
	FailuresTolerated int // how many more voters may fail

	Serving bool   // it has a leader, has caught up and is not shutting down
	Unready string // why it is not serving

	MasterID         string        // the member that every node names to Sentinel clients; empty if none is known
	WithoutQuorumFor time.Duration // 0 while it has a leader with a quorum

	Configuration       Configuration // the last committed one that this node has applied
	LatestConfiguration Configuration // the newest in its log, committed or not; its Index is 0

	MaxMemoryBytes uint64
	FreeDiskBytes  uint64
	Members        []MemberStatus
	Warnings       []string
	State          fsm.Stats
}

// Configuration is the set of members that raft replicates to, by ID and sorted.
type Configuration struct {
	Index             uint64 // of the log entry that made it
	Voters, NonVoters []string
}

// MemberStatus describes one member.
type MemberStatus struct {
	ID         string
	Name       string
	Role       string   // leader, voter, non-voter, joining or leaving
	WantedRole fsm.Role // what the member table asks for; the leader brings Role in line with it
	PeerAddr   string
	ClientAddr string
	Version    string
	Level      int // the highest feature level that it knows
	Reachable  bool
	Serving    bool
	CaughtUp   bool   // it keeps up with the leader, so a voter counts toward the failures tolerated
	Lag        uint64 // log entries behind the leader; 0 if unreachable
}

// Status describes the node without waiting for any other.
func (n *Node) Status() Status {
	o := n.observer
	peers := o.roster.Peers()
	self := o.report(peers)
	view := o.viewOf(self, peers)
	status := Status{
		ID: self.NodeID, Name: self.Name, ClusterID: self.ClusterID, Role: n.raft.Role(), Leader: view.NameOf(self.Leader),
		ClientAddr: self.ClientAddr, Term: self.Term, AppliedIndex: self.Index, Serving: self.Serving, Unready: o.unready(self),
		MaxMemoryBytes: o.config.MaxMemoryBytes, FreeDiskBytes: o.freeBytes.Load(), State: n.machine.Stats(),
	}
	status.Voters, status.LiveVoters = view.Voters()
	status.FailuresTolerated = max(0, status.LiveVoters-members.Quorum(status.Voters))
	for _, member := range view.Members {
		said := member.Report
		status.Members = append(status.Members, MemberStatus{
			ID: member.ID, Name: view.NameOf(member.ID), Role: roleOf(member, view), WantedRole: member.Role, Level: member.Level,
			PeerAddr: cmp.Or(said.PeerAddr, member.PeerAddr), ClientAddr: cmp.Or(said.ClientAddr, member.ClientAddr),
			Version: cmp.Or(said.Version, member.Version), Reachable: member.Live, Serving: said.Serving, Lag: said.Lag,
		})
		status.Warnings = append(status.Warnings, warningsAbout(member, view)...)
	}
	return status
}

func (o *observer) unready(self members.Report) string {
	switch {
	case self.Serving:
		return ""
	case o.draining.Load():
		return "shutting down"
	case self.ClusterID == "":
		return "not in a cluster yet: " + *o.waiting.Load()
	case self.Leader == "":
		return "no leader: it needs a quorum of the voters"
	}
	return "catching up with the leader"
}

func roleOf(member members.Member, view members.View) string {
	switch {
	case member.Role == fsm.RoleLeaving:
		return "leaving"
	case member.ID == view.Leader:
		return "leader"
	case member.Seat == members.SeatVoter:
		return "voter"
	case member.Seat == members.SeatNonVoter && member.Role == fsm.RoleNonVoter:
		return "non-voter"
	}
	return "joining"
}

func warningsAbout(member members.Member, view members.View) (warnings []string) {
	name, said := view.NameOf(member.ID), member.Report
	if member.Registered && !member.Joins && len(view.Members) > 1 {
		warnings = append(warnings, name+" runs without --join, so it could not find this cluster after losing its data; restart it with --join")
	}
	if said.DiskLow {
		warnings = append(warnings, name+" has less free disk than its --min-free-disk")
	}
	if sampleOf(said).Off() {
		off := (time.Duration(said.WallMs-said.SteadyMs) * time.Millisecond).Round(time.Second)
		warnings = append(warnings, fmt.Sprintf("the clock of %s is %s off the cluster's time, and is ignored", name, off))
	}
	return warnings
}
