package cluster

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"tally/cluster/internal/backups"
	"tally/cluster/internal/clock"
	"tally/cluster/internal/consensus"
	"tally/cluster/internal/formation"
	"tally/cluster/internal/gossip"
	"tally/cluster/internal/health"
	"tally/cluster/internal/leadership"
	"tally/cluster/internal/link"
	"tally/cluster/internal/marks"
	"tally/cluster/internal/master"
	"tally/cluster/internal/members"
	"tally/cluster/internal/membership"
	"tally/cluster/internal/peers"
	"tally/cluster/internal/reads"
	"tally/cluster/internal/reserve"
	"tally/cluster/internal/store"
	"tally/cluster/internal/submit"
	"tally/cluster/internal/timing"
	"tally/cluster/internal/turns"
	"tally/fsm"
)

// startup holds what a node's parts need of each other, and the node itself has no use for later.
type startup struct {
	*Node
	ctx     context.Context // ends with the node
	metrics metrics
	dir     *store.Dir
	link    *link.Link
	peers   *peers.Peers
	clock   *clock.Clock
	turns   *turns.Turns
	backups *backups.Backups
	setBack atomic.Bool
}

func (n *Node) start(starting, ctx context.Context) error {
	s := &startup{Node: n, ctx: ctx, clock: clock.New(n.config.Host.WallMs), turns: turns.New(n.timing)}
	if err := s.connect(starting, s.openDir); err != nil {
		return err
	}
	if err := n.formation.Admit(s.peers.Survey(starting)); err != nil {
		return err
	}
	if err := s.startRaft(); err != nil {
		return err
	}
	s.serve()
	s.observe()
	return nil
}

func (s *startup) report(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

// fail stops the node for a reason that may hold for good.
func (s *startup) fail(err error) {
	if err != nil && s.ctx.Err() == nil {
		s.formation.NoteFailure(err)
		s.report(err)
	}
}

// An opener opens the data directory. It gives the node's identity, and the ID under which the link takes calls.
type opener func(store.Options) (_ formation.Store, linkID string, _ error)

func (s *startup) openDir(options store.Options) (_ formation.Store, linkID string, err error) {
	if s.dir, err = store.Open(s.config.DataDir, s.report, options); err != nil {
		return nil, "", err
	}
	s.closers = append(s.closers, s.dir.Close, s.awaitLoops)
	return s.dir, s.dir.Identity().NodeID, nil
}

// connect binds the ports, opens the directory and starts to talk to other nodes.
func (s *startup) connect(starting context.Context, open opener) error {
	c := s.config
	keys, err := link.DeriveKeys(c.Secret, c.SecondSecret)
	if err != nil {
		return err
	}
	bound, err := bind(starting, c, s.timing)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() error { bound.close(); return nil })
	identity, linkID, err := open(store.Options{Disk: c.Host.Disk, SegmentBytes: c.Sizes.SegmentBytes, MemtableBytes: c.Sizes.MemtableBytes})
	if err != nil {
		return err
	}
	s.link = link.New(link.Config{
		NodeID: linkID, Network: c.Host.Network, Listener: bound.peers, MaxHandshakes: c.MaxHandshakes, Keys: keys, Logger: c.Logger,
	})
	s.closers = append(s.closers, func() error { _ = s.link.Close(); return nil })
	self := members.Report{
		ProcessID: store.NewID(), StartedMs: c.Host.WallMs(), Name: c.Name, ClusterName: c.ClusterName, Version: c.Version, Level: fsm.Level,
		PeerAddr: bound.peerAddr, GossipAddr: bound.gossipAddr, ClientAddr: bound.clientAddr, Joins: len(c.Join) > 0, Expect: c.BootstrapExpect,
	}
	if s.formation, err = formation.New(formation.Config{Self: self, Store: identity, Enter: s.link.Enter, Timing: s.timing, Logger: c.Logger}); err != nil {
		return err
	}
	rumors, err := gossip.Start(gossip.Config{
		Self:    gossip.Node{ProcessID: self.ProcessID, GossipAddr: self.GossipAddr, PeerAddr: self.PeerAddr},
		Network: c.Host.Network, Listener: bound.gossip, Packets: bound.packets, MaxHandshakes: c.MaxHandshakes, Keys: keys.Gossip, Logger: c.Logger,
	})
	if err != nil {
		return fmt.Errorf("cannot gossip as %s: %w", self.GossipAddr, err)
	}
	s.closers = append(s.closers, func() error { rumors.Close(); return nil })
	s.peers = peers.New(s.ctx, peers.Config{
		Self: s.formation.Self, Join: c.Join, Link: s.link, Gossip: rumors, Network: c.Host.Network, Timing: s.timing, Logger: c.Logger,
	})
	return nil
}

func (s *startup) startRaft() (err error) {
	c := s.config
	s.metrics = newMetrics(c.Metrics)
	s.dir.ObserveSyncs(func(took time.Duration) { s.metrics.logSync.Observe(took.Seconds()) })
	s.ledger = s.dir.Ledger()
	empty := s.ledger.NewStore()
	s.machine = fsm.NewWithLedger(empty)
	s.reserve = reserve.New(reserve.Config{
		Disk: s.dir, Ledger: s.ledger, MinFreeBytes: int64(min(c.MinFreeDiskBytes, 1<<62)), HeadroomBytes: c.Sizes.DiskHeadroomBytes,
		SnapshotBytes: func() int64 { return int64(s.machine.Stats().MemoryBytes) },
	})
	s.ledger.AskForRoom(s.reserve.MeasuredRoom)
	s.raft, err = consensus.Start(consensus.Config{
		Dir: s.dir, Link: s.link, Machine: s.machine, Ledger: empty, Reserve: s.reserve, Turns: s.turns,
		SetBack: s.setBack.Load, Fail: s.report, Snapshotted: s.metrics.snapshots.Inc,
		SnapshotAfterBytes: c.Sizes.SnapshotAfterBytes, TrailingEntries: uint64(c.Sizes.TrailingEntries),
		AppendBytes: int(c.Sizes.AppendBytes), PieceBytes: int(c.Sizes.PieceBytes),
		Timing: s.timing, Logger: c.Logger,
	})
	if err == nil {
		s.closers = append(s.closers, s.raft.Close)
	}
	return err
}

// serve starts the parts that take requests to the leader, and that do a leader's work.
func (s *startup) serve() {
	c, nodeID := s.config, s.dir.Identity().NodeID
	s.leadership, s.master = leadership.New(s.ctx), master.New(s.timing)
	s.router = submit.NewRouter(s.ctx, s.link, s.leadership, c.Logger)
	s.batcher = submit.NewBatcher(submit.BatcherConfig{
		Router: s.router, Register: s.formation.Register, Level: s.machine.Level, DiskLow: s.reserve.RefusesWrites, Fail: s.fail,
		Repeat: s.machine.Repeat, Timing: s.timing, Log: c.Logger,
		Confirm: func() submit.ReadConfirmation { return submit.ReadConfirmation{NodeID: nodeID, Term: s.raft.Term()} },
		Sent:    func(commands int) { s.metrics.batchCommands.Observe(float64(commands)) },
	})
	s.backups = s.newBackups()
	hashing := new(marks.Hashing)
	s.health = health.New(health.Config{
		Self: s.formation.Self, Parts: []health.Describer{s.formation, s.clock, s.reserve, s.master, s.turns, s.raft, hashing, s.backups}, Peers: s.peers, Raft: s.raft,
		Machine: s.machine, Leadership: s.leadership, Registered: s.batcher.Registered, Timing: s.timing,
	})
	leader := submit.NewLeader(submit.LeaderConfig{
		NodeID: nodeID, Raft: s.raft, Leadership: s.leadership, Machine: s.machine, Clock: s.clock, Caller: s.link,
		MaxMemoryBytes: c.MaxMemoryBytes, DiskLow: s.reserve.RefusesWrites, Live: s.health.Live, Fail: s.fail, Timing: s.timing,
		Registered: func(ctx context.Context) error { return s.membership.RaiseLevel(ctx) },
	})
	s.membership = membership.NewChanger(membership.Config{Raft: s.raft, Leader: leader, View: s.health.View, Machine: s.machine, Timing: s.timing, Logger: c.Logger})
	s.marks = marks.Marks{Router: s.router, Caller: s.link, Machine: s.machine, Kept: s.raft.Kept, Accept: s.reserve.Accept, Hashing: hashing, Timing: s.timing}
	s.reads = reads.New(s.ctx, reads.Config{Machine: s.machine, Execute: s.batcher.Execute, Fail: s.fail, Timing: s.timing})

	s.peers.Answer(s.health.Report)
	s.link.Handle(link.MethodPropose, leader.Propose)
	s.link.Handle(link.MethodRead, leader.Read)
	s.link.Handle(link.MethodTerm, leader.Term)
	s.link.Handle(link.MethodMark, leader.Mark)
	s.link.Handle(link.MethodDigest, s.marks.HandleDigest)
	s.link.Handle(link.MethodChange, s.membership.Handle)
	s.running.Go(func() { s.batcher.Run(s.ctx) })
	s.running.Go(func() { s.leadership.WhileLeading(nodeID, leader.Lead) })
	s.running.Go(func() {
		s.leadership.WhileLeading(nodeID, func(term *leadership.LeaderTerm) { s.membership.Run(term.Ctx) })
	})
}

// observe starts the loops that keep the parts up to date. Each that may wait for the disk or the network has its own.
func (s *startup) observe() {
	every := func(interval time.Duration, job func()) { s.running.Go(func() { timing.Every(s.ctx, interval, job) }) }
	every(s.timing.Round, func() {
		view := s.health.Observe()
		self, _ := view.Find(view.Self.NodeID)
		s.setBack.Store(self.SetBack)
		s.peers.Watch(view.Self, view.Peers)
		s.clock.Observe(view)
		s.reserve.Observe(view)
		s.master.Observe(view)
		s.turns.Observe(view)
		s.raft.Observe(view)
	})
	every(s.timing.Round, func() {
		view := s.health.Latest()
		if s.machine.Removed(view.Self.NodeID) {
			s.fail(ErrRemoved)
		} else if err := s.formation.Check(view); err != nil {
			s.fail(err)
		} else {
			s.fail(s.formation.Advance(s.ctx, view, s.raft.Bootstrap))
		}
	})
	every(s.timing.Probe, s.reserve.Measure)
	every(s.timing.Rejoin, s.peers.Rejoin)
	every(s.timing.Probe, func() { s.backups.TakeIfDue(s.ctx, s.health.Latest()) })
	every(s.timing.Probe, s.recordBackup)
	every(s.timing.Probe, s.followUpRepair)
	s.running.Go(func() { s.ledger.Scrub(s.ctx) })
	s.running.Go(func() {
		s.leadership.Run(s.raft, s.health.Latest, s.timing.Round, func(leader string, term uint64) {
			s.metrics.leaderChanges.Inc()
			s.config.Logger.Info("new leader", "leader", s.health.Latest().NameOf(leader), "term", term)
		})
	})
}
