package admin

import (
	"cmp"
	"slices"

	"tally/cluster"
	"tally/fsm"
)

// Status is one node's view of the cluster: the reply of TALLY STATUS, and the content of /status.json.
type Status struct {
	Name              string   `json:"name"`
	ID                string   `json:"id"`
	ClusterID         string   `json:"cluster_id"`
	ClusterName       string   `json:"cluster_name"` // empty if it has none
	Version           string   `json:"version"`
	Role              string   `json:"role"`
	Serving           bool     `json:"serving"`
	Unready           string   `json:"unready"` // why the node doesn't serve
	Leader            string   `json:"leader"`  // empty when there is none
	Master            string   `json:"master"`  // the member that Sentinel clients are sent to; empty when none is known
	Term              uint64   `json:"term"`
	AppliedIndex      uint64   `json:"applied_index"`
	FeatureLevel      int      `json:"feature_level"`
	Voters            int      `json:"voters"`
	LiveVoters        int      `json:"live_voters"`
	FailuresTolerated int      `json:"failures_tolerated"`
	Keys              int64    `json:"keys"`
	SealedKeys        int64    `json:"sealed_keys"`
	SealedPrefixes    int64    `json:"sealed_prefixes"`
	OnceIDs           int64    `json:"once_ids"`
	OnceIDsInMemory   int64    `json:"once_ids_in_memory"`
	Journals          int64    `json:"journals"`
	JournalRecords    int64    `json:"journal_records"`
	MemoryBytes       uint64   `json:"memory_bytes"`
	MaxMemoryBytes    uint64   `json:"max_memory_bytes"` // 0: no limit
	LedgerDiskBytes   uint64   `json:"ledger_disk_bytes"`
	FreeDiskBytes     uint64   `json:"free_disk_bytes"`
	Backups           Backups  `json:"backups"`
	Members           []Member `json:"members"`
	Warnings          []string `json:"warnings"`
}

// Member is one row of the member list.
type Member struct {
	Name         string `json:"name"`
	ID           string `json:"id"`
	Role         string `json:"role"`
	WantedRole   string `json:"wanted_role"` // voter, non-voter or removed; empty from a node of release 1
	Address      string `json:"address"`     // for clients
	PeerAddress  string `json:"peer_address"`
	Health       string `json:"health"`
	CaughtUp     *bool  `json:"caught_up"` // nil from a node of release 1
	Lag          uint64 `json:"lag"`       // log entries behind the leader; 0 if unreachable
	Version      string `json:"version"`
	FeatureLevel int    `json:"feature_level"`

	// These are 0 unless the member is being sent a snapshot, or is hashing its state for a verification.
	SnapshotSentBytes int64 `json:"snapshot_sent_bytes"`
	SnapshotBytes     int64 `json:"snapshot_bytes"`
	HashedBytes       int64 `json:"hashed_bytes"`

	RepairedMs int64 `json:"repaired_ms"` // when it took the place of a damaged node, or 0
}

// The roles of a Member that the tools look for.
const (
	RoleLeader   = cluster.RoleLeader
	RoleVoter    = cluster.RoleVoter
	RoleNonVoter = cluster.RoleNonVoter
	RoleRemoved  = "removed" // only as a wanted role, or as the outcome of a change
)

// The health of a Member.
const (
	Healthy     = "healthy"
	Unready     = "unready" // it answers, but doesn't serve
	Unreachable = "unreachable"
)

// Behind reports whether the member is known not to keep up with the leader.
func (m Member) Behind() bool { return m.CaughtUp != nil && !*m.CaughtUp }

// Member finds a member by its ID or, failing that, its name.
func (s Status) Member(nameOrID string) (member Member, found bool) {
	for _, candidate := range s.Members {
		if candidate.ID == nameOrID {
			return candidate, true
		}
		if candidate.Name == nameOrID && !found {
			member, found = candidate, true
		}
	}
	return member, found
}

func (a *Admin) status() Status {
	node := a.node.Status()
	status := Status{
		Name: node.Name, ID: node.ID, ClusterID: node.ClusterID, ClusterName: node.ClusterName, Version: a.version,
		Role: node.Role, Serving: node.Serving, Unready: node.Unready, Leader: node.Leader,
		Term: node.Term, AppliedIndex: node.AppliedIndex, FeatureLevel: node.State.Level,
		Voters: node.Voters, LiveVoters: node.LiveVoters, FailuresTolerated: node.FailuresTolerated,
		SealedKeys: int64(node.State.SealedKeys), SealedPrefixes: int64(node.State.SealedPrefixes), OnceIDs: int64(node.State.OnceIDs),
		MemoryBytes: node.State.MemoryBytes, MaxMemoryBytes: node.MaxMemoryBytes, FreeDiskBytes: node.FreeDiskBytes,
		OnceIDsInMemory: int64(node.State.OnceIDsInMemory), LedgerDiskBytes: node.LedgerDiskBytes,
		Journals: int64(node.State.Journals), JournalRecords: int64(node.State.JournalRecords),
		Backups: backupsOf(node.Backups), Members: []Member{}, Warnings: append([]string{}, node.Warnings...),
	}
	for _, database := range node.State.Databases {
		status.Keys += int64(database.Keys)
	}
	for _, member := range node.Members {
		health := Healthy
		if !member.Reachable {
			health = Unreachable
		} else if !member.Serving {
			health = Unready
		}
		status.Members = append(status.Members, Member{
			Name: member.Name, ID: member.ID, Role: member.Role, Address: member.ClientAddr, PeerAddress: member.PeerAddr,
			Health: health, Lag: member.Lag, Version: member.Version, FeatureLevel: member.Level,
			WantedRole: wantedRole(member.WantedRole), CaughtUp: &member.CaughtUp,
			SnapshotSentBytes: member.SnapshotSentBytes, SnapshotBytes: member.SnapshotBytes, HashedBytes: member.HashedBytes,
			RepairedMs: member.RepairedMs,
		})
		if member.ID == node.MasterID {
			status.Master = member.Name
		}
	}
	// The sort is stable so that a shared name still finds the older member first, as it does in a request.
	slices.SortStableFunc(status.Members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	slices.Sort(status.Warnings)
	return status
}

func wantedRole(role fsm.Role) string {
	switch role {
	case fsm.RoleNonVoter:
		return RoleNonVoter
	case fsm.RoleLeaving:
		return RoleRemoved
	default:
		return RoleVoter
	}
}
