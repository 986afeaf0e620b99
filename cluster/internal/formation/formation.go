// Package formation decides which cluster a node belongs to. An empty node bootstraps one, joins one or waits.
// A node that has a cluster stops if it turns out to be removed, a copy or in the wrong place.
package formation

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/store"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

// Store keeps the node's identity.
type Store interface {
	Identity() store.Identity
	SaveIdentity(store.Identity) error
}

// Config is what a Formation needs.
type Config struct {
	Self   members.Report // what the flags and the process say
	Store  Store
	Enter  func(clusterID, clusterName string) // lets the cluster's traffic in
	Timing timing.Timing
	Logger *slog.Logger
}

// A Formation owns the node's stored identity.
type Formation struct {
	config  Config
	started time.Time
	saving  chan struct{} // a lock that is held over the disk
	waiting atomic.Pointer[string]
	clashAt time.Time // since when a member has had this node's name; belongs to Check
}

// New refuses an identity that must not run again, or not under this cluster name.
func New(config Config) (*Formation, error) {
	switch id := config.Store.Identity(); {
	case id.Removed:
		return nil, members.ErrRemoved
	case id.Outdated:
		return nil, members.ErrOldCopy
	case !members.NamesAgree(id.ClusterName, config.Self.ClusterName):
		return nil, fmt.Errorf("the data directory belongs to the cluster %q, not %q; correct --cluster-name or --data", id.ClusterName, config.Self.ClusterName)
	}
	f := &Formation{config: config, started: time.Now(), saving: make(chan struct{}, 1)}
	f.waiting.Store(new("it has just started"))
	return f, nil
}

// Self returns the part of this node's report that says who it is.
func (f *Formation) Self() members.Report {
	self, id := f.config.Self, f.config.Store.Identity()
	self.NodeID, self.Boot, self.Members = id.NodeID, id.Boot, id.Members
	self.ClusterID, self.Founders, self.Restored, self.Repair = id.ClusterID, id.Founders, id.Restored, id.Repair
	self.ClusterName = cmp.Or(id.ClusterName, self.ClusterName)
	return self
}

// Describe adds what the node makes of those that are not of its cluster.
func (f *Formation) Describe(self *members.Report, peers []members.Peer) {
	if self.ClusterID == "" {
		self.Sees, self.SeesAt = sees(*self, peers)
	}
	for _, other := range peers {
		if other.Seed != "" && self.Foreign(other.Report) && !slices.Contains(self.ForeignJoins, other.Seed) {
			self.ForeignJoins = append(self.ForeignJoins, other.Seed)
		}
	}
}

// Waiting says why the node has no cluster yet.
func (f *Formation) Waiting() string { return *f.waiting.Load() }

// Admit decides, before the node may vote, whether it may run beside the nodes that it has found.
func (f *Formation) Admit(peers []members.Peer) error {
	self := f.Self()
	if err := objection(self, peers); err != nil {
		return err
	}
	f.config.Enter(self.ClusterID, self.ClusterName)
	return nil
}

// Check returns the reason why a running node must stop. Between members a clash of names counts only
// if it lasts: one that has been replaced may come back for a moment before it learns of that.
func (f *Formation) Check(view members.View) error {
	err := objection(view.Self, view.Peers)
	if !errors.Is(err, errNameTaken) || view.Self.ClusterID == "" {
		f.clashAt = time.Time{}
	} else if f.clashAt = cmp.Or(f.clashAt, time.Now()); time.Since(f.clashAt) < f.config.Timing.Gone {
		return nil
	}
	return err
}

// Advance enters a cluster when the time has come, and from then on keeps the identity up to date. It may wait for the disk.
func (f *Formation) Advance(ctx context.Context, view members.View, bootstrap func(ctx context.Context, founders []string) error) error {
	id := f.config.Store.Identity()
	if id.ClusterID != "" {
		return f.remember(view.Self, id)
	}
	d := decide(view.Self, view.Peers)
	if d.clusterID == "" && *f.waiting.Swap(&d.waiting) != d.waiting {
		f.config.Logger.Info("waiting for a cluster", "reason", d.waiting)
	}
	if d.clusterID == "" || len(d.founders) > 0 && time.Since(f.started) < f.config.Timing.Bootstrap {
		return nil
	}
	// The decision is stored before anything follows from it, so that a node can never be in two clusters.
	name := cmp.Or(view.Self.ClusterName, d.clusterName)
	err := f.update(func(id *store.Identity) { id.ClusterID, id.ClusterName, id.Founders = d.clusterID, name, d.founders })
	if err == nil && len(d.founders) > 0 {
		err = bootstrap(ctx, d.founders)
	}
	if err != nil {
		return err
	}
	f.config.Enter(d.clusterID, name)
	f.config.Logger.Info("entered a cluster", "cluster", d.clusterID, "founders", len(d.founders))
	return nil
}

// remember stores the member table, which after a restart is known only once there is a leader. A cluster
// that had no name gets the one in the flags, now that the other members have put up with it.
func (f *Formation) remember(self members.Report, id store.Identity) error {
	if !self.CaughtUp || slices.Equal(self.Members, id.Members) && self.ClusterName == id.ClusterName {
		return nil
	}
	return f.update(func(id *store.Identity) { id.Members, id.ClusterName = self.Members, self.ClusterName })
}

// Register draws a new origin. Its number is on disk first, so that none is used twice.
func (f *Formation) Register() (fsm.Registration, error) {
	if err := f.update(func(id *store.Identity) { id.Boot++ }); err != nil {
		return fsm.Registration{}, err
	}
	self := f.Self()
	registration := fsm.Registration{Member: fsm.Member{
		ID: self.NodeID, Name: self.Name, PeerAddr: self.PeerAddr, GossipAddr: self.GossipAddr, ClientAddr: self.ClientAddr,
		Version: self.Version, Level: self.Level, Boot: self.Boot, Joins: self.Joins, Role: fsm.RoleVoter,
	}}
	var origin [8]byte
	_, _ = rand.Read(origin[:])
	_, _ = rand.Read(registration.Seed[:])
	registration.Origin = binary.BigEndian.Uint64(origin[:]) | 1
	return registration, nil
}

// Settle notes that the node has caught up after its repair.
func (f *Formation) Settle() error { return f.update(func(id *store.Identity) { id.Unsettled = 0 }) }

// NoteFailure stores a reason to stop that holds for good: at the next start there may be nobody to give it.
func (f *Formation) NoteFailure(err error) {
	if removed, outdated := errors.Is(err, members.ErrRemoved), errors.Is(err, members.ErrOldCopy); removed || outdated {
		_ = f.update(func(id *store.Identity) { id.Removed, id.Outdated = id.Removed || removed, id.Outdated || outdated })
	}
}

func (f *Formation) update(change func(*store.Identity)) error {
	f.saving <- struct{}{}
	defer func() { <-f.saving }()
	id := f.config.Store.Identity()
	change(&id)
	return f.config.Store.SaveIdentity(id)
}
