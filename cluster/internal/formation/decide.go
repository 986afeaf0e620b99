package formation

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"tally/cluster/internal/members"
)

// A decision is what a node without a cluster does next.
type decision struct {
	clusterID, clusterName string   // the cluster to enter; no ID to go on waiting
	founders               []string // set if the node bootstraps that cluster, and doesn't just join it
	waiting                string   // for what
}

func wait(format string, words ...any) decision {
	return decision{waiting: fmt.Sprintf(format, words...)}
}

// alone reports whether the node's flags ask for a cluster of one.
func alone(r members.Report) bool { return !r.Joins && r.Expect <= 1 }

func filter(peers []members.Peer, keep func(members.Peer) bool) []members.Peer {
	return slices.DeleteFunc(slices.Clone(peers), func(other members.Peer) bool { return !keep(other) })
}

// joinable returns the members of clusters that the node's own --join leads to. Others may have found
// it only because it has an address that was once their member's.
func joinable(self members.Report, peers []members.Peer) []members.Peer {
	return filter(peers, func(other members.Peer) bool {
		return other.Seed != "" && other.ClusterID != "" && self.Agrees(other.Report)
	})
}

// cofounders returns the other empty nodes that are ready to bootstrap a cluster with this one.
func cofounders(self members.Report, peers []members.Peer) []members.Peer {
	return filter(peers, func(other members.Peer) bool {
		return other.ClusterID == "" && other.Expect > 0 && len(other.Sees) > 0 && self.Agrees(other.Report)
	})
}

// sees returns the sorted IDs of those with which the node would bootstrap a cluster, its own included, and
// the others' addresses. It returns none if the node has a cluster to join.
func sees(self members.Report, peers []members.Peer) (ids, addrs []string) {
	if len(joinable(self, peers)) > 0 {
		return nil, nil
	}
	ids = []string{self.NodeID}
	for _, other := range cofounders(self, peers) {
		ids, addrs = append(ids, other.NodeID), append(addrs, other.Addr)
	}
	slices.Sort(ids)
	return slices.Compact(ids), addrs
}

func decide(self members.Report, peers []members.Peer) decision {
	if alone(self) {
		return bootstrap([]string{self.NodeID}, self.ClusterName)
	}
	for _, other := range peers {
		if slices.Contains(other.Founders, self.NodeID) {
			return bootstrap(other.Founders, other.ClusterName)
		}
	}
	if seeds := joinable(self, peers); len(seeds) > 0 {
		return join(seeds)
	}
	d := wait("no cluster answers at the --join addresses")
	if self.Expect > 0 {
		d = gather(self, peers)
	}
	if d.clusterID == "" {
		d.waiting += hint(self, peers)
	}
	return d
}

// hint names a node that answers and that this one won't go with.
func hint(self members.Report, peers []members.Peer) string {
	for _, other := range peers {
		switch {
		case !self.Agrees(other.Report):
			return "; " + otherName(self, other).Error()
		case other.ClusterID != "" && other.ListsName(self.Name):
			return fmt.Sprintf("; the cluster of %q lists this node's name, and to enter it this node needs --join %s", other.Name, other.GossipAddr)
		}
	}
	return ""
}

// join picks the one cluster that has a leader, since only a leader can take a node in.
func join(seeds []members.Peer) decision {
	led := filter(seeds, func(other members.Peer) bool { return other.Leader != "" })
	if restored := filter(led, func(other members.Peer) bool { return other.Restored }); len(restored) == 1 {
		led = restored // the others are what it was made to replace
	}
	switch {
	case len(led) == 0:
		return wait("%q is in a cluster already, and no leader of it can be joined", seeds[0].Name)
	case slices.ContainsFunc(led, func(other members.Peer) bool { return other.ClusterID != led[0].ClusterID }):
		return wait("nodes of several clusters answer at the --join addresses; correct --join, or give each cluster a --cluster-name")
	}
	return decision{clusterID: led[0].ClusterID, clusterName: nameAmong(led)}
}

// gather bootstraps once exactly the expected nodes agree on who they are.
func gather(self members.Report, peers []members.Peer) decision {
	founders, _ := sees(self, peers)
	if len(founders) != self.Expect {
		return wait("--bootstrap-expect needs exactly %d new nodes, and this one sees %d", self.Expect, len(founders))
	}
	others := cofounders(self, peers)
	for _, other := range others {
		switch {
		case other.Expect != self.Expect:
			return wait("%q has --bootstrap-expect %d, and this node has %d", other.Name, other.Expect, self.Expect)
		case !slices.Equal(other.Sees, founders):
			return wait("the new nodes don't all see each other yet")
		}
	}
	return bootstrap(founders, nameAmong(others))
}

func bootstrap(founders []string, name string) decision {
	sum := sha256.Sum256([]byte(strings.Join(founders, ",")))
	return decision{clusterID: hex.EncodeToString(sum[:16]), clusterName: name, founders: founders}
}

func nameAmong(peers []members.Peer) (name string) {
	for _, other := range peers {
		name = max(name, other.ClusterName)
	}
	return name
}
