// Package cluster is one node of a Tally cluster: raft and its stores, batching, forwarding and membership.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"log/slog"
	"sync"
	"time"

	"tally/cluster/internal/consensus"
	"tally/cluster/internal/members"
	"tally/cluster/internal/peer"
	"tally/cluster/internal/store"
	"tally/cluster/internal/submit"
	"tally/fsm"
)

// closeTimeout bounds the wait for a node's goroutines, which a hung disk can hold.
const closeTimeout = 2 * time.Second

// ErrRemoved is why a node stops once it has been removed from its cluster.
var ErrRemoved = members.ErrRemoved

// A Node is a running member of a cluster, or one that waits to become a member.
type Node struct {
	network  *ports
	identity *identity
	link     *peer.Link
	machine  *fsm.Machine
	raft     *consensus.Raft
	router   *submit.Router
	batcher  *submit.Batcher
	observer *observer
	steward  *steward

	failed  chan error
	stop    context.CancelFunc
	close   func() error
	running sync.WaitGroup
}

// Start binds the node's ports, opens its data directory and checks with its peers that it may run.
// It doesn't wait for a cluster or a leader. If it fails, an existing directory is as it was.
func Start(config Config) (*Node, error) { return StartContext(context.Background(), config) }

// StartContext is Start with a context, which ends the waits of starting and not the node.
func StartContext(_ context.Context, config Config) (*Node, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	ctx, stop := context.WithCancel(context.Background())
	n := &Node{machine: fsm.New(), failed: make(chan error, 1), stop: stop}
	n.close = sync.OnceValue(n.stopParts)
	if err := n.start(ctx, config); err != nil {
		_ = n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Node) start(ctx context.Context, config Config) (err error) {
	processID := store.NewID()
	if n.network, err = bind(config, processID); err != nil {
		return err
	}
	dir, err := store.Open(config.DataDir, n.fail, store.Options{Disk: config.Host.Disk, SegmentBytes: config.Sizes.SegmentBytes})
	if err != nil {
		return err
	}
	n.identity = newIdentity(dir)
	self := n.identity.get()
	if self.Removed {
		return ErrRemoved
	}
	if self.Outdated {
		return members.ErrOldCopy
	}
	n.link = peer.NewLink(n.network.listener, self.NodeID, n.network.keys, config.Logger)
	n.router = submit.NewRouter(ctx, n.link)
	n.observer = newObserver(ctx, n, config, processID)
	if err := n.observer.survey(ctx); err != nil {
		return err
	}
	n.link.Enter(self.ClusterID)
	metrics := newMetrics(config.Metrics)
	dir.ObserveSyncs(func(took time.Duration) { metrics.logSync.Observe(took.Seconds()) })
	n.raft, err = consensus.Start(consensus.Config{
		Dir: dir, Link: n.link, Machine: n.machine, Logger: config.Logger, Fail: n.fail, Snapshotted: metrics.snapshots.Inc,
	})
	if err != nil {
		return err
	}
	n.run(ctx, config, metrics)
	return nil
}

// run starts the parts that need raft.
func (n *Node) run(ctx context.Context, config Config, metrics metrics) {
	nodeID := n.identity.get().NodeID
	leader := submit.NewLeader(submit.LeaderConfig{
		NodeID: nodeID, Raft: n.raft, Machine: n.machine, Clock: n.observer.clock, Caller: n.link,
		MaxMemoryBytes: config.MaxMemoryBytes, DiskLow: n.observer.diskLow.Load, Live: n.observer.live, Fail: n.fail,
	})
	n.batcher = submit.NewBatcher(submit.BatcherConfig{
		Router: n.router, Register: n.registration, Level: n.machine.Level, Fail: n.fail,
		Witness: func() submit.Witness { return submit.Witness{NodeID: nodeID, Term: n.raft.Term()} },
		Sent:    func(commands int) { metrics.batchCommands.Observe(float64(commands)) },
		DiskLow: n.observer.diskLow.Load, Repeat: n.machine.Repeat, Log: config.Logger,
	})
	n.steward = &steward{raft: n.raft, leader: leader, view: n.observer.view, log: config.Logger, wake: make(chan struct{}, 1)}
	n.link.Handle(peer.MethodPropose, leader.Propose)
	n.link.Handle(peer.MethodRead, leader.Read)
	n.link.Handle(peer.MethodTerm, leader.Term)
	n.link.Handle(peer.MethodMark, leader.Mark)
	n.link.Handle(peer.MethodDigest, n.digest)
	n.link.Handle(peer.MethodChange, n.steward.change)
	n.observer.running.Store(true)
	n.running.Go(func() { n.observer.run(ctx) })
	n.running.Go(func() { n.batcher.Run(ctx) })
	n.running.Go(func() {
		n.observer.followLeader(ctx, metrics.leaderChanges, func(reign *submit.Reign) {
			go leader.Lead(reign.Ctx, reign.Term)
			go n.steward.run(reign.Ctx)
		})
	})
}

// registration draws a new origin. Its number is on disk first, so that none is used twice.
func (n *Node) registration() (fsm.Registration, error) {
	if err := n.identity.update(func(id *store.Identity) { id.Boot++ }); err != nil {
		return fsm.Registration{}, err
	}
	self := n.observer.identify()
	registration := fsm.Registration{Member: fsm.Member{
		ID: self.NodeID, Name: self.Name, PeerAddr: self.PeerAddr, GossipAddr: self.GossipAddr, ClientAddr: self.ClientAddr,
		Version: self.Version, Level: fsm.Level, Boot: self.Boot, Joins: self.Joins, Role: fsm.RoleVoter,
	}}
	var origin [8]byte
	_, _ = rand.Read(origin[:])
	_, _ = rand.Read(registration.Seed[:])
	registration.Origin = binary.BigEndian.Uint64(origin[:]) | 1
	return registration, nil
}

// Execute runs the first steps of a request, at least one, and returns by the deadline. The error
// fsm.ErrNotApplied means that no step was applied or ever will be; after any other, some may have been.
func (n *Node) Execute(request *fsm.Request, deadline time.Time) (fsm.Response, error) {
	return n.batcher.Execute(request, deadline)
}

// Release drops a watch that its connection has no more use for.
func (n *Node) Release(watch uint64) { n.batcher.Release(watch) }

// Failed gives the reason once the node can't go on. It should then be closed.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) fail(err error) {
	// These hold for good, though at the next start there may be nobody to tell it so.
	if removed, outdated := errors.Is(err, ErrRemoved), errors.Is(err, members.ErrOldCopy); removed || outdated {
		_ = n.identity.update(func(id *store.Identity) { id.Removed, id.Outdated = id.Removed || removed, id.Outdated || outdated })
	}
	select {
	case n.failed <- err:
	default:
	}
}

// HandOver prepares for Close: the node stops calling itself ready, and passes leadership on if it has it.
// It goes on executing requests.
func (n *Node) HandOver() {
	n.observer.draining.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	n.steward.resign(ctx)
}

// Close stops the node. Requests that still wait get an error.
func (n *Node) Close() error { return n.close() }

func (n *Node) stopParts() error {
	n.stop()
	var err error
	if n.raft != nil {
		err = n.raft.Close()
	}
	if n.link != nil {
		_ = n.link.Close()
	}
	if n.network != nil {
		n.network.close()
	}
	stopped := make(chan struct{})
	go func() { n.running.Wait(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(closeTimeout):
	}
	if n.identity != nil {
		err = errors.Join(err, n.identity.dir.Close())
	}
	return err
}
