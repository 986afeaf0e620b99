package cluster

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"sync"

	"tally/fsm"
)

// markAttempts bounds how often Verify starts over for a member that skipped the mark.
const markAttempts = 3

// A Digest is one member's answer to Verify.
type Digest struct {
	Name string
	Sum  string // SHA-256 of its state, in hex
	Err  error  // why there is no Sum
	// ConfigurationDiffers means that it has applied other members' latest configuration and holds another.
	ConfigurationDiffers bool
}

// Snapshot returns one point in time that holds every write acknowledged before the call, labelled with this cluster.
// Close it when done.
func (n *Node) Snapshot(ctx context.Context) (*fsm.Snapshot, error) {
	if _, err := n.marks.CatchUp(ctx); err != nil {
		return nil, err
	}
	snapshot, self := n.LocalSnapshot(), n.formation.Self()
	snapshot.Label(fsm.Source{ClusterID: self.ClusterID, ClusterName: self.ClusterName})
	return snapshot, nil
}

// LocalSnapshot returns this replica as it is, which may be out of date. Close it when done.
func (n *Node) LocalSnapshot() *fsm.Snapshot { return n.machine.Snapshot() }

// Verify has every member hash its state at one log position, while writes go on. It compares their configurations too.
func (n *Node) Verify(ctx context.Context) (index uint64, digests []Digest, err error) {
	for range markAttempts {
		if index, err = n.marks.Keep(ctx); err != nil {
			return 0, nil, err
		}
		digests = n.collectDigests(ctx, index)
		if !slices.ContainsFunc(digests, func(d Digest) bool { return errors.Is(d.Err, ErrRefused) }) {
			break
		}
	}
	return index, digests, nil
}

func (n *Node) collectDigests(ctx context.Context, index uint64) []Digest {
	view := n.health.View()
	digests := make([]Digest, len(view.Members))
	var calls sync.WaitGroup
	for i, member := range view.Members {
		digests[i] = Digest{Name: view.NameOf(member.ID), Err: errors.New("unreachable"), ConfigurationDiffers: member.SetBack}
		if member.Live {
			calls.Go(func() {
				sum, err := n.marks.Digest(ctx, member.ID, index)
				digests[i].Sum, digests[i].Err = hex.EncodeToString(sum), err
			})
		}
	}
	calls.Wait()
	return digests
}
