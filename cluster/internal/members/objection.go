package members

import (
	"errors"
	"fmt"
	"slices"
)

var (
	// ErrRemoved stops a node that is no longer a member.
	ErrRemoved = errors.New("this node was removed from its cluster; to add it again, start it with an empty data directory and --join")
	// ErrNameTaken stops a node whose name another live one has.
	ErrNameTaken = errors.New("the name is taken")
	// ErrOldCopy stops a node that may have forgotten votes and entries.
	ErrOldCopy = errors.New("the data directory is an old copy: the cluster has seen a later start of this node; start it with an empty data directory and --join")
)

// clashPatience is how many rounds in a row two members may share a name: 3 s of a node's.
const clashPatience = 60

// An Objector judges a running node, round after round.
type Objector struct{ clashes int }

// Round is Objection, but between members a clash of names counts only if it lasts: one
// that has been replaced may come back for a moment before it learns of that.
func (o *Objector) Round(self Report, peers []Peer) error {
	err := Objection(self, peers)
	if !errors.Is(err, ErrNameTaken) || self.ClusterID == "" {
		o.clashes = 0
	} else if o.clashes++; o.clashes < clashPatience {
		return nil
	}
	return err
}

// Objection returns the reason why a node must stop, given the live nodes that it can see.
func Objection(self Report, peers []Peer) error {
	accompanied := slices.ContainsFunc(peers, func(peer Peer) bool { return self.Fellow(peer.Report) })
	for _, peer := range peers {
		var err error
		switch {
		case peer.NodeID == self.NodeID:
			err = twinObjection(self, peer)
		case self.Fellow(peer.Report):
			err = fellowObjection(self, peer)
		case self.ClusterID == "":
			err = newcomerObjection(self, peer)
		case peer.ClusterID != "" && !self.Refounded:
			err = foreignObjection(self, peer, accompanied)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// yields says which of two nodes gives way. Two that are both starting both do.
func yields(self, other Report) bool {
	if !self.Running || !other.Running {
		return !self.Running
	}
	return self.StartedMs > other.StartedMs || self.StartedMs == other.StartedMs && self.ProcessID > other.ProcessID
}

func twinObjection(self Report, twin Peer) error {
	if !yields(self, twin.Report) {
		return nil
	}
	return fmt.Errorf("the data directory is a copy of that of %q, which is running at %s; start this node with an empty data directory and --join", twin.Name, twin.Addr)
}

func fellowObjection(self Report, fellow Peer) error {
	if fellow.AskerRemoved {
		return ErrRemoved
	}
	for _, listed := range fellow.Members {
		if listed.ID == self.NodeID && listed.Boot > self.Boot {
			return ErrOldCopy
		}
	}
	if fellow.Name == self.Name && yields(self, fellow.Report) {
		return nameTaken(fellow)
	}
	return nil
}

func newcomerObjection(self Report, peer Peer) error {
	switch {
	case self.Alone() && peer.listsName(self.Name):
		return secondCluster(self, peer)
	case peer.Gossiped && peer.Name == self.Name && (peer.ClusterID != "" || yields(self, peer.Report)):
		return nameTaken(peer)
	}
	return nil
}

func foreignObjection(self Report, stranger Peer, accompanied bool) error {
	if looksWiped(self, stranger.Report) {
		return secondCluster(self, stranger)
	}
	misplaced := self.Joins && stranger.Gossiped && stranger.Leader != "" && self.Leader == "" && !accompanied
	if misplaced && !looksWiped(stranger.Report, self) {
		return fmt.Errorf("the data directory belongs to another cluster than %q at %s; correct --data or --join, or join that cluster with an empty data directory", stranger.Name, stranger.Addr)
	}
	return nil
}

// looksWiped reports whether node founded a cluster by itself although other's larger one has a place for it.
func looksWiped(node, other Report) bool {
	return (node.Alone() || node.Expect == 1) && len(node.Founders) == 1 && other.listsName(node.Name) && len(other.Members) > max(1, len(node.Members))
}

func secondCluster(self Report, peer Peer) error {
	return fmt.Errorf("another cluster, that of %q, lists the name %q, and this node would be a second one; start it with an empty data directory and --join %s", peer.Name, self.Name, peer.GossipAddr)
}

func nameTaken(holder Peer) error {
	return fmt.Errorf("%w: %q is held by the live node at %s; choose another with --name", ErrNameTaken, holder.Name, holder.Addr)
}
