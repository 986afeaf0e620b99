// Package members describes the members of a cluster: what each says of itself, and the view that a node puts together from that.
package members

import (
	"errors"
	"slices"
	"time"
)

var (
	// ErrRemoved stops a node that is no longer a member.
	ErrRemoved = errors.New("this node was removed from its cluster; to add it again, start it with an empty data directory and --join")
	// ErrOldCopy stops a node that may have forgotten votes and entries.
	ErrOldCopy = errors.New("the data directory is an old copy: the cluster has seen a later start of this node; start it with an empty data directory and --join")
)

// A Report is what a node says of itself when it is probed. It is part of the peer protocol.
// Release 1 sends none of the fields that are omitted when zero.
type Report struct {
	NodeID     string `json:"node_id"`
	ProcessID  string `json:"process_id"` // random at each start
	Boot       uint64 `json:"boot"`       // the number of its latest registration
	StartedMs  int64  `json:"started_ms"`
	Name       string `json:"name"`
	Version    string `json:"version"`
	Level      int    `json:"level,omitzero"` // the highest feature level that it knows
	PeerAddr   string `json:"peer_addr"`
	GossipAddr string `json:"gossip_addr"`
	ClientAddr string `json:"client_addr"`
	Joins      bool   `json:"joins"`  // runs with --join
	Expect     int    `json:"expect"` // --bootstrap-expect

	ClusterID   string   `json:"cluster_id"` // empty until it bootstraps or joins one
	ClusterName string   `json:"cluster_name,omitzero"`
	Founders    []string `json:"founders"`  // empty unless it is one of them
	Restored    bool     `json:"refounded"` // by restore or recover
	Members     []Listed `json:"members"`

	// While it has no cluster: the IDs of those with which it would bootstrap one, and their peer addresses.
	Sees   []string `json:"sees"`
	SeesAt []string `json:"sees_at,omitzero"`

	Reaches      []string `json:"reaches,omitzero"`       // the IDs of the members that answer it
	ReachesRoom  []string `json:"reaches_room,omitzero"`  // those of them that are not short of disk
	ForeignJoins []string `json:"foreign_joins,omitzero"` // its --join addresses that lead to another cluster

	Running       bool          `json:"running"` // it has passed its checks and may vote
	Leader        string        `json:"leader"`
	Term          uint64        `json:"term"`
	Index         uint64        `json:"index"`                  // of the last entry applied
	Configuration Configuration `json:"configuration,omitzero"` // as of Index, or later
	Lag           uint64        `json:"lag"`
	CaughtUp      bool          `json:"caught_up"`
	Serving       bool          `json:"serving"`
	Draining      bool          `json:"draining,omitzero"`
	DiskLow       bool          `json:"disk_low"`
	WallMs        int64         `json:"wall_ms"`
	SteadyMs      int64         `json:"steady_ms"`
	Master        Master        `json:"master,omitzero"`
	Verdict       Verdict       `json:"verdict,omitzero"` // only the leader has one
	// SnapshotAskedMs is when it got in line for a large snapshot, until that is written.
	SnapshotAskedMs int64      `json:"snapshot_asked_ms,omitzero"`
	Transfers       []Transfer `json:"transfers,omitzero"`    // the snapshots that it is sending
	HashedBytes     int64      `json:"hashed_bytes,omitzero"` // by the verifications under way

	Backups Backups `json:"backups,omitzero"`
	Repair  Repair  `json:"repair,omitzero"`
	Damage  string  `json:"damage,omitzero"` // why it is no member, and waits for a repair

	AskerRemoved bool `json:"asker_removed"` // the node that probed it was removed from its cluster
}

// Listed is the part of a row of the member table that a node remembers and passes on.
type Listed struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	PeerAddr string `json:"peer_addr"`
	Boot     uint64 `json:"boot"`
}

// Configuration is the set of members that raft replicates to, by ID and sorted.
type Configuration struct {
	Index     uint64   `json:"index"` // of the log entry that made it
	Voters    []string `json:"voters"`
	NonVoters []string `json:"non_voters,omitzero"`
}

// Master is the member that Sentinel clients are sent to. Only a leader makes itself master, so a later term wins.
type Master struct {
	ID   string `json:"id"`
	Term uint64 `json:"term"`
}

// A Verdict is the leader's word on the cluster's health, which every node repeats.
type Verdict struct {
	Level             int      `json:"level"`     // the cluster's feature level
	CaughtUp          []string `json:"caught_up"` // by ID
	FailuresTolerated int      `json:"failures_tolerated"`
	RefusesWrites     bool     `json:"refuses_writes"` // those that grow the data, for lack of disk
}

// A Peer is another node that answers probes, of any cluster or none.
type Peer struct {
	Report
	Addr string    // where it answered
	At   time.Time // when, by this node's clock
	Seed string    // the --join address of this node that leads to it, if one does
}

// Release1 reports whether the node runs release 1.
func (r Report) Release1() bool { return r.Level == 0 }

// Leads reports whether the node takes itself for the leader.
func (r Report) Leads() bool { return r.Leader != "" && r.Leader == r.NodeID }

// Stopping reports whether the node has begun a graceful stop.
func (r Report) Stopping() bool { return r.Draining || r.Release1() && r.CaughtUp && !r.Serving }

// Agrees reports whether the two nodes' cluster names let them talk.
func (r Report) Agrees(other Report) bool { return NamesAgree(r.ClusterName, other.ClusterName) }

// NamesAgree compares two cluster names. An empty one agrees with any.
func NamesAgree(a, b string) bool { return a == "" || b == "" || a == b }

// SameCluster reports whether other is another node of r's cluster.
func (r Report) SameCluster(other Report) bool {
	return r.ClusterID != "" && other.ClusterID == r.ClusterID && other.NodeID != r.NodeID && r.Agrees(other)
}

// Foreign reports whether other belongs to a cluster that r is not in, or can't enter for its name.
func (r Report) Foreign(other Report) bool {
	return !r.Agrees(other) || r.ClusterID != "" && other.ClusterID != "" && other.ClusterID != r.ClusterID
}

// ListsName reports whether the node knows a member of that name.
func (r Report) ListsName(name string) bool {
	return slices.ContainsFunc(r.Members, func(member Listed) bool { return member.Name == name })
}
