package formation

import (
	"errors"
	"fmt"
	"slices"

	"tally/cluster/internal/members"
)

var errNameTaken = errors.New("the name is taken")

// objection returns the reason why a node must stop, given the live nodes that it can see.
func objection(self members.Report, peers []members.Peer) error {
	// The node is in the right place if it finds a member, or a stranger that has only taken a member's address.
	// One that was restored or recovered under that member's name too has replaced the cluster.
	familiar := slices.ContainsFunc(peers, func(other members.Peer) bool {
		return self.SameCluster(other.Report) || slices.ContainsFunc(self.Members, func(m members.Listed) bool {
			return m.PeerAddr == other.PeerAddr && (!other.Restored || m.Name != other.Name)
		})
	})
	for _, other := range peers {
		var err error
		switch {
		case other.NodeID == self.NodeID:
			err = twinObjection(self, other)
		case self.SameCluster(other.Report):
			err = memberObjection(self, other)
		case self.ClusterID == "":
			err = newcomerObjection(self, other)
		case other.ClusterID == self.ClusterID && yields(self, other.Report):
			err = otherName(self, other)
		case other.ClusterID != "" && other.ClusterID != self.ClusterID && !self.Restored:
			err = foreignObjection(self, other, familiar)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// yields says which of two nodes gives way. Two that are both starting both do.
func yields(self, other members.Report) bool {
	if !self.Running || !other.Running {
		return !self.Running
	}
	return self.StartedMs > other.StartedMs || self.StartedMs == other.StartedMs && self.ProcessID > other.ProcessID
}

func twinObjection(self members.Report, twin members.Peer) error {
	if !yields(self, twin.Report) {
		return nil
	}
	return fmt.Errorf("the data directory is a copy of that of %q, which is running at %s; start this node with an empty data directory and --join", twin.Name, twin.Addr)
}

func memberObjection(self members.Report, member members.Peer) error {
	if member.AskerRemoved {
		return members.ErrRemoved
	}
	for _, listed := range member.Members {
		if listed.ID == self.NodeID && listed.Boot > self.Boot {
			return members.ErrOldCopy
		}
	}
	if member.Name == self.Name && yields(self, member.Report) {
		return nameTaken(member)
	}
	return nil
}

func newcomerObjection(self members.Report, other members.Peer) error {
	switch {
	case !self.Agrees(other.Report):
	case alone(self) && other.ListsName(self.Name):
		return secondCluster(self, other)
	case other.Name != self.Name:
	case other.ClusterID != "" && other.Seed != "", other.ClusterID == "" && yields(self, other.Report):
		return nameTaken(other)
	}
	return nil
}

func foreignObjection(self members.Report, stranger members.Peer, familiar bool) error {
	if looksWiped(self, stranger.Report) {
		return secondCluster(self, stranger)
	}
	// A node that is running already only warns: its --join led to its own cluster, or to none, when it started.
	if !self.Running && stranger.Seed != "" && stranger.Leader != "" && !familiar && !looksWiped(stranger.Report, self) {
		return fmt.Errorf("the data directory belongs to another cluster than %q at %s; correct --data or --join, or join that cluster with an empty data directory", stranger.Name, stranger.Addr)
	}
	return nil
}

// looksWiped reports whether node bootstrapped a cluster by itself although other's larger one has a place for it.
func looksWiped(node, other members.Report) bool {
	return (alone(node) || node.Expect == 1) && len(node.Founders) == 1 && node.Agrees(other) &&
		other.ListsName(node.Name) && len(other.Members) > max(1, len(node.Members))
}

func secondCluster(self members.Report, other members.Peer) error {
	return fmt.Errorf("another cluster, that of %q, lists the name %q, and this node would be a second one; start it with an empty data directory and --join %s", other.Name, self.Name, other.GossipAddr)
}

func nameTaken(holder members.Peer) error {
	return fmt.Errorf("%w: %q is held by the live node at %s; choose another with --name", errNameTaken, holder.Name, holder.Addr)
}

func otherName(self members.Report, other members.Peer) error {
	return fmt.Errorf("%q at %s has the --cluster-name %q and this node has %q, so they refuse each other", other.Name, other.Addr, other.ClusterName, self.ClusterName)
}
