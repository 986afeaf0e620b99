package members

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// A Formation is what a node without a cluster does next.
type Formation struct {
	ClusterID string   // the cluster to enter; empty to go on waiting
	Founders  []string // set if the node founds that cluster, and doesn't just join it
	Waiting   string   // for what
}

// Alone reports whether the node's flags ask for a cluster of one.
func (r Report) Alone() bool { return !r.Joins && r.Expect <= 1 }

// Cofounders returns the sorted IDs of the nodes with which self would found a cluster, its own included.
func Cofounders(self Report, peers []Peer) []string {
	ids := []string{self.NodeID}
	for _, peer := range peers {
		if peer.ClusterID == "" && peer.Expect > 0 {
			ids = append(ids, peer.NodeID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Form decides for a node that has no cluster.
func Form(self Report, peers []Peer) Formation {
	if self.Alone() {
		return found([]string{self.NodeID})
	}
	var stateful []Peer
	for _, peer := range peers {
		if slices.Contains(peer.Founders, self.NodeID) {
			return found(peer.Founders)
		}
		if peer.ClusterID != "" {
			stateful = append(stateful, peer)
		}
	}
	switch {
	case len(stateful) > 0:
		return join(stateful)
	case self.Expect == 0:
		return Formation{Waiting: "no cluster answers at the --join addresses"}
	}
	return bootstrap(self, peers)
}

// join picks the one cluster that has a leader, since only a leader can take a node in.
func join(stateful []Peer) Formation {
	var led, refounded []string
	for _, peer := range stateful {
		if peer.Gossiped && peer.Leader != "" && !slices.Contains(led, peer.ClusterID) {
			led = append(led, peer.ClusterID)
		}
		if peer.Gossiped && peer.Refounded {
			refounded = append(refounded, peer.ClusterID)
		}
	}
	switch {
	case len(refounded) == 1 && slices.Contains(led, refounded[0]):
		return Formation{ClusterID: refounded[0]} // the others are what it was made to replace
	case len(led) == 1:
		return Formation{ClusterID: led[0]}
	case len(led) > 1:
		return Formation{Waiting: "nodes of several clusters answer; stop those that don't belong"}
	}
	return Formation{Waiting: fmt.Sprintf("%q is in a cluster already, and no leader of it can be joined", stateful[0].Name)}
}

func bootstrap(self Report, peers []Peer) Formation {
	founders := Cofounders(self, peers)
	if len(founders) != self.Expect {
		return Formation{Waiting: fmt.Sprintf("--bootstrap-expect needs exactly %d new nodes, and this one sees %d", self.Expect, len(founders))}
	}
	for _, peer := range peers {
		switch {
		case peer.Expect == 0:
		case peer.Expect != self.Expect:
			return Formation{Waiting: fmt.Sprintf("%q has --bootstrap-expect %d, and this node has %d", peer.Name, peer.Expect, self.Expect)}
		case !slices.Equal(peer.Sees, founders):
			return Formation{Waiting: "the new nodes don't all see each other yet"}
		}
	}
	return found(founders)
}

func found(founders []string) Formation {
	sum := sha256.Sum256([]byte(strings.Join(founders, ",")))
	return Formation{ClusterID: hex.EncodeToString(sum[:16]), Founders: founders}
}
