package cluster

import (
	"cmp"
	"slices"
	"time"

	"tally/cluster/internal/backups"
	"tally/cluster/internal/health"
	"tally/cluster/internal/members"
	"tally/cluster/internal/repair"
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
	FailuresTolerated int // how many voters can stop now, whichever they are, by the leader's word

	Serving bool   // it has a leader, has caught up and is not shutting down
	Unready string // why it is not serving

	MasterID         string        // the member that every node names to Sentinel clients; empty if none is known
	WithoutQuorumFor time.Duration // 0 while it has a leader with a quorum

	Repaired  bool          // it took the place of a damaged node, in the same data directory
	RepairAge time.Duration // how long ago

	Configuration       Configuration // the last committed one that this node has applied
	LatestConfiguration Configuration // the newest in its log, committed or not; its Index is 0

	MaxMemoryBytes  uint64
	FreeDiskBytes   uint64
	LedgerDiskBytes uint64 // its tables, with those that only a snapshot still needs
	Members         []MemberStatus
	Backups         BackupStatus
	Warnings        []string
	State           fsm.Stats
}

// Configuration is the set of members that raft replicates to: the Index of
// the log entry that made it, and the sorted IDs of its Voters and NonVoters.
type Configuration = members.Configuration

// MemberStatus describes one member.
type MemberStatus struct {
	ID         string
	Name       string
	Role       string   // RoleLeader, RoleVoter, and so on
	WantedRole fsm.Role // what the member table asks for; the leader brings Role in line with it
	PeerAddr   string
	ClientAddr string
	Version    string
	Level      int // the highest feature level that it knows
	Reachable  bool
	Serving    bool
	CaughtUp   bool   // it keeps up with the leader, so a voter counts toward the failures tolerated
	Lag        uint64 // log entries behind the leader; 0 if unreachable

	SnapshotSentBytes, SnapshotBytes int64 // of the snapshot that it is being sent, or 0
	HashedBytes                      int64 // by a verification under way
	RepairedMs                       int64 // when it took the place of a damaged node; 0 if it did not, or is unreachable
}

// Status describes the node without waiting for any other.
func (n *Node) Status() Status {
	view := n.health.View()
	self, leaderless, state := view.Self, n.leadership.WithoutLeaderFor(), n.machine.Stats()
	status := Status{
		ID: self.NodeID, Name: self.Name, ClusterID: self.ClusterID, ClusterName: self.ClusterName, ClientAddr: self.ClientAddr,
		Role: n.raft.Role(), Leader: view.NameOf(self.Leader), Term: self.Term, AppliedIndex: self.Index,
		Voters: view.Voters(members.Any), LiveVoters: view.Voters(func(m members.Member) bool { return m.Live }),
		FailuresTolerated: view.Verdict.FailuresTolerated, Serving: self.Serving, Unready: n.unready(view),
		MasterID: n.master.ID(self.NodeID, leaderless), WithoutQuorumFor: leaderless,
		Configuration: self.Configuration, LatestConfiguration: n.raft.LatestConfiguration(),
		MaxMemoryBytes: n.config.MaxMemoryBytes, FreeDiskBytes: uint64(n.reserve.FreeBytes()), LedgerDiskBytes: uint64(n.ledger.DiskBytes()),
		Backups: backups.StatusIn(view, state.ClockMs), State: state,
		Warnings: slices.Concat(health.Warnings(view), backups.Warnings(view), repair.Warnings(view)),
	}
	status.RepairAge, status.Repaired = repair.Age(self, view)
	for _, member := range view.Members {
		said := member.Report
		transfer, _ := view.TransferTo(member.ID)
		status.Members = append(status.Members, MemberStatus{
			ID: member.ID, Name: view.NameOf(member.ID), Role: roleOf(member, view), WantedRole: member.Role, Level: member.Level,
			PeerAddr: cmp.Or(said.PeerAddr, member.PeerAddr), ClientAddr: cmp.Or(said.ClientAddr, member.ClientAddr),
			Version: cmp.Or(said.Version, member.Version), Reachable: member.Live, Serving: said.Serving, CaughtUp: member.CaughtUp, Lag: said.Lag,
			SnapshotSentBytes: transfer.SentBytes, SnapshotBytes: transfer.Bytes, HashedBytes: said.HashedBytes, RepairedMs: said.Repair.TimeMs,
		})
	}
	return status
}

func (n *Node) unready(view members.View) string {
	switch self := view.Self; {
	case self.Serving:
		return ""
	case self.Draining:
		return "shutting down"
	case self.ClusterID == "":
		return "not in a cluster yet: " + n.formation.Waiting()
	case self.Leader == "":
		return "no leader: it needs a quorum of the voters"
	case self.DiskLow && !view.Verdict.RefusesWrites:
		return "short of disk: it forwards commands, and takes no entries"
	}
	if transfer, found := view.TransferTo(view.Self.NodeID); found {
		return "catching up with the leader: receiving a snapshot, " + transfer.Progress()
	}
	return "catching up with the leader"
}

// The roles of a MemberStatus.
const (
	RoleLeader   = "leader"
	RoleVoter    = "voter"
	RoleNonVoter = "non-voter"
	RoleJoining  = "joining"
	RoleLeaving  = "leaving"
)

func roleOf(member members.Member, view members.View) string {
	switch {
	case member.Role == fsm.RoleLeaving:
		return RoleLeaving
	case member.ID == view.Self.Leader:
		return RoleLeader
	case member.Suffrage == members.Voter:
		return RoleVoter
	case member.Suffrage == members.NonVoter && member.Role == fsm.RoleNonVoter:
		return RoleNonVoter
	}
	return RoleJoining
}
