// Package members holds the decisions about membership, as pure functions from what a node
// observes to what it does next.
package members

import "slices"

// A Report is what a node says of itself when it is probed. It is part of the peer protocol.
type Report struct {
	NodeID     string `json:"node_id"`
	ProcessID  string `json:"process_id"` // random at each start
	Boot       uint64 `json:"boot"`       // the number of its latest registration
	StartedMs  int64  `json:"started_ms"`
	Name       string `json:"name"`
	Version    string `json:"version"`
	PeerAddr   string `json:"peer_addr"`
	GossipAddr string `json:"gossip_addr"`
	ClientAddr string `json:"client_addr"`
	Joins      bool   `json:"joins"`  // runs with --join
	Expect     int    `json:"expect"` // --bootstrap-expect

	ClusterID string   `json:"cluster_id"` // empty until it founds or joins one
	Founders  []string `json:"founders"`   // empty unless it is one of them
	Refounded bool     `json:"refounded"`  // by restore or recover
	Sees      []string `json:"sees"`       // while it has no cluster: whom it would found one with
	Members   []Listed `json:"members"`

	Running  bool   `json:"running"` // it has passed its checks and may vote
	Leader   string `json:"leader"`
	Term     uint64 `json:"term"`
	Index    uint64 `json:"index"` // of the last entry applied
	Lag      uint64 `json:"lag"`
	CaughtUp bool   `json:"caught_up"`
	Serving  bool   `json:"serving"`
	DiskLow  bool   `json:"disk_low"`
	WallMs   int64  `json:"wall_ms"`
	SteadyMs int64  `json:"steady_ms"`

	AskerRemoved bool `json:"asker_removed"` // the node that probed it was removed from its cluster
}

// Listed is a row of the member table.
type Listed struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	PeerAddr string `json:"peer_addr"`
	Boot     uint64 `json:"boot"`
}

// A Peer is a live node.
type Peer struct {
	Report
	Addr     string // where it answered
	Gossiped bool   // gossip led to it, not just an old address or its own probe
}

// Leads reports whether the node takes itself for the leader.
func (r Report) Leads() bool { return r.Leader == r.NodeID }

// Fellow reports whether other is another node of r's cluster.
func (r Report) Fellow(other Report) bool {
	return r.ClusterID != "" && other.ClusterID == r.ClusterID && other.NodeID != r.NodeID
}

func (r Report) listsName(name string) bool {
	return slices.ContainsFunc(r.Members, func(member Listed) bool { return member.Name == name })
}
