// Package consensus is the replicated log as the rest of a node uses it: raft's settings,
// the state machine behind it, and when it takes snapshots.
package consensus

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	"tally/cluster/internal/link"
	"tally/cluster/internal/members"
	"tally/cluster/internal/remedy"
	"tally/cluster/internal/store"
	"tally/cluster/internal/store/ledgerdb"
	"tally/cluster/internal/timing"
	"tally/cluster/internal/turns"
	"tally/fsm"
)

const (
	// A write of large entries counts as stalled later, as if the disk were this slow.
	slowDiskBytesPerSecond = 4 << 20
	// Raft loads this many entries at once for a follower, and each may be 17 MiB.
	maxAppendEntries = 16
)

// Reserve says what the disk has room for.
type Reserve interface {
	Low() bool
	Room(bytes int64) error
	Accept(bytes int64) error
	Draft(bytes int64) error
	EndDraft()
}

// Config is what Start needs.
type Config struct {
	Dir         *store.Dir
	Link        *link.Link
	Machine     *fsm.Machine
	Ledger      *ledgerdb.Store // the machine's, still empty
	Reserve     Reserve
	Turns       *turns.Turns
	SetBack     func() bool // this node is known to hold an outdated configuration
	Fail        func(error) // stops the node
	Snapshotted func()

	SnapshotAfterBytes      int64
	TrailingEntries         uint64
	AppendBytes, PieceBytes int
	Timing                  timing.Timing
	Logger                  *slog.Logger
}

// Raft is a running member of a raft cluster. Every wait in it ends with its context.
type Raft struct {
	config        Config
	id            string
	raft          *remedy.Raft
	transport     remedy.Transport
	replica       *replica
	replication   *replication
	retention     retention
	transferLog   transferLog
	hints         chan struct{}
	inFlight      *semaphore.Weighted
	bytesInFlight atomic.Int64
	stop          context.CancelFunc
}

// Start loads the snapshot and starts raft.
func Start(config Config) (r *Raft, err error) {
	dir, identity := config.Dir, config.Dir.Identity()
	if len(identity.Founders) > 0 {
		if err := dir.Bootstrap(votersOf(identity.Founders)); err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	logger := libraryLogger(config.Logger)
	compactor := &compactor{Config: config}
	r = &Raft{
		config: config, id: identity.NodeID, hints: make(chan struct{}, 1), inFlight: semaphore.NewWeighted(maxBytesInFlight), stop: stop,
		transport: remedy.NewTransport(config.Link.RaftStream(), config.Timing, logger),
		replica:   &replica{machine: config.Machine, dir: dir, fail: config.Fail, pace: compactor.pace, worked: compactor.noteWork, kept: map[uint64]*fsm.Snapshot{}},
	}
	r.replica.configuration.Store(new(members.Configuration))
	r.replica.ledger.Store(config.Ledger)
	r.replication = &replication{Transport: r.transport, dir: dir, matched: map[string]position{}}
	r.raft, err = remedy.Start(ctx, remedy.Config{
		Settings: settings(r.id, config.Timing, logger), FSM: r.replica, Transport: r.replication, Link: config.Link,
		Log: overlappedLog{dir.Log(), r.replication}, Stable: dir.Stable(), Snapshots: dir.Snapshots(),
		Stalled: r.Stalled, Accept: config.Reserve.Accept, MayCampaign: r.mayCampaign,
		AppendBytes: config.AppendBytes, PieceBytes: config.PieceBytes, Timing: config.Timing, Logger: config.Logger,
	})
	if err != nil {
		stop()
		_ = r.transport.Close()
		return nil, cmp.Or(r.replica.failure(), fmt.Errorf("start raft: %w", err))
	}
	r.replication.raft.Store(r.raft.Raft)
	r.raft.RegisterObserver(raft.NewObserver(nil, false, r.hint))
	go compactor.run(ctx, r)
	return r, nil
}

func settings(id string, t timing.Timing, logger hclog.Logger) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger, c.NoLegacyTelemetry = raft.ServerID(id), logger, true
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = t.Election, t.Election, t.Election
	c.MaxAppendEntries, c.BatchApplyCh, c.ShutdownOnRemove = maxAppendEntries, false, false
	c.SnapshotThreshold, c.TrailingLogs = math.MaxUint64, math.MaxUint64 // see compactor
	return c
}

// libraryLogger passes raft's log on at debug level: it repeats each failure several times a second.
func libraryLogger(log *slog.Logger) hclog.Logger {
	if !log.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	output := slog.NewLogLogger(log.Handler(), slog.LevelDebug).Writer()
	return hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Debug, DisableTime: true, Output: output})
}

func votersOf(ids []string) raft.Configuration {
	var configuration raft.Configuration
	for _, id := range ids {
		configuration.Servers = append(configuration.Servers, raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return configuration
}

func (r *Raft) hint(o *raft.Observation) bool {
	if _, leaderChanged := o.Data.(raft.LeaderObservation); leaderChanged {
		select {
		case r.hints <- struct{}{}:
		default:
		}
	}
	return false
}

// mayCampaign keeps a node with a backlog of entries to apply out of elections: as leader it would serve nobody until that is done.
func (r *Raft) mayCampaign() bool {
	backlog := r.replica.applying.Load() && r.replication.commitIndex() > r.config.Machine.Index()+2
	return !backlog && !r.config.SetBack()
}

// Close stops raft, without waiting long for a hung disk.
func (r *Raft) Close() error {
	r.stop()
	stopped := r.raft.Shutdown()
	_ = r.transport.Close()
	ctx, cancel := context.WithTimeout(context.Background(), r.config.Timing.Stop)
	defer cancel()
	return remedy.Await(ctx, stopped.Error)
}

// Observe notes how far the other members are, and logs the progress of snapshots on their way.
func (r *Raft) Observe(view members.View) {
	r.retention.observe(view)
	r.transferLog.observe(view, r.config.Logger)
}

// Describe adds the snapshots that this node is sending to its report.
func (r *Raft) Describe(self *members.Report, _ []members.Peer) {
	self.Transfers = r.replication.transfers.list()
}

// Bootstrap gives a running node with an empty log its cluster's first entry.
func (r *Raft) Bootstrap(ctx context.Context, founders []string) error {
	return r.raft.Bootstrap(ctx, store.FirstEntry(votersOf(founders)))
}

// Role is "leader", "follower" or "candidate".
func (r *Raft) Role() string {
	switch r.raft.State() {
	case raft.Leader:
		return "leader"
	case raft.Candidate:
		return "candidate"
	default:
		return "follower"
	}
}

// Leader returns the ID of the leader, or "", and the current term.
func (r *Raft) Leader() (id string, term uint64) {
	term = r.raft.CurrentTerm()
	_, leader := r.raft.LeaderWithID()
	if term != r.raft.CurrentTerm() || string(leader) == r.id && r.Stalled() {
		return "", term
	}
	return string(leader), term
}

// Term returns the current term.
func (r *Raft) Term() uint64 { return r.raft.CurrentTerm() }

// Leads reports whether this node is the leader of that term.
func (r *Raft) Leads(term uint64) bool {
	return r.raft.CurrentTerm() == term && r.raft.State() == raft.Leader && r.raft.CurrentTerm() == term
}

// Hints signals that the leader may have changed. Signals can be lost.
func (r *Raft) Hints() <-chan struct{} { return r.hints }

// Stalled reports whether the disk has been busy with one write for too long.
func (r *Raft) Stalled() bool {
	since := r.config.Dir.WritingSince()
	return !since.IsZero() && time.Since(since) > r.config.Timing.Stall+time.Duration(r.bytesInFlight.Load())*time.Second/slowDiskBytesPerSecond
}

// Configuration returns the last one that this node has applied.
func (r *Raft) Configuration() members.Configuration { return *r.replica.configuration.Load() }

// LatestConfiguration returns the newest in the log, which may be uncommitted. Raft doesn't tell its index.
func (r *Raft) LatestConfiguration() members.Configuration {
	return configurationOf(r.raft.GetConfiguration().Configuration(), 0)
}

// Barrier waits until the state machine has applied all that was committed before this term.
func (r *Raft) Barrier(ctx context.Context) error {
	return remedy.Await(ctx, func() error { return r.raft.Barrier(enqueueTimeout).Error() })
}

// AddNonVoter adds a node without a vote. For a member, it commits the configuration again as it is.
func (r *Raft) AddNonVoter(ctx context.Context, id string) error {
	return remedy.Await(ctx, func() error {
		return r.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(id), 0, enqueueTimeout).Error()
	})
}

// AddVoter gives a member a vote, which counts towards the quorum at once.
func (r *Raft) AddVoter(ctx context.Context, id string) error {
	return remedy.Await(ctx, func() error {
		return r.raft.AddVoter(raft.ServerID(id), raft.ServerAddress(id), 0, enqueueTimeout).Error()
	})
}

// Demote takes a member's vote.
func (r *Raft) Demote(ctx context.Context, id string) error {
	return remedy.Await(ctx, func() error { return r.raft.DemoteVoter(raft.ServerID(id), 0, enqueueTimeout).Error() })
}

// Remove takes a member out of the configuration.
func (r *Raft) Remove(ctx context.Context, id string) error {
	return remedy.Await(ctx, func() error { return r.raft.RemoveServer(raft.ServerID(id), 0, enqueueTimeout).Error() })
}
