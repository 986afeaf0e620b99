// Package consensus is hashicorp/raft as Tally runs it: its settings, the state machine behind it,
// when it takes snapshots, and the remedies for its faults.
package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	"tally/cluster/internal/peer"
	"tally/cluster/internal/store"
	"tally/fsm"
)

const (
	// Followers replace a dead leader after about two of these.
	heartbeatTimeout = 300 * time.Millisecond
	// A leader whose disk takes this long for one write lets the others replace it.
	stallAfter = time.Second
	// Large entries get longer, as if the disk were this slow.
	slowDiskBytesPerSecond = 4 << 20
	// Raft loads this many entries at once for a follower, and each may be 17 MiB.
	maxAppendEntries = 16
	shutdownTimeout  = 2 * time.Second
)

// Config is what Start needs.
type Config struct {
	Dir         *store.Dir
	Link        *peer.Link
	Machine     *fsm.Machine
	Logger      *slog.Logger
	Fail        func(error) // stops the node
	Snapshotted func()
}

// Raft is a running member of a raft cluster. Every wait in it ends with its context:
// the library's futures may never resolve.
type Raft struct {
	id            string
	raft          *raft.Raft
	dir           *store.Dir
	replica       *replica
	transport     *transport
	hints         chan raft.Observation
	inFlight      *semaphore.Weighted
	bytesInFlight atomic.Int64
	stop          context.CancelFunc
}

// Start loads the snapshot and starts raft.
func Start(config Config) (*Raft, error) {
	identity := config.Dir.Identity()
	if len(identity.Founders) > 0 {
		if err := config.Dir.Bootstrap(votersOf(identity.Founders)); err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Raft{
		id: identity.NodeID, dir: config.Dir, replica: newReplica(config.Machine, config.Fail),
		hints: make(chan raft.Observation, 1), inFlight: semaphore.NewWeighted(maxBytesInFlight), stop: stop,
	}
	logger := libraryLogger(config.Logger)
	r.transport = newTransport(ctx, config.Link, logger, r.Stalled)
	var err error
	options := settings(r.id, logger)
	r.raft, err = raft.NewRaft(options, r.replica, config.Dir.Log(), config.Dir.Stable(), config.Dir.Snapshots(), leaseSetter{r.transport, options})
	if err != nil {
		stop()
		return nil, cmp.Or(r.replica.failure(), fmt.Errorf("start raft: %w", err))
	}
	r.transport.raft.Store(r.raft)
	r.raft.RegisterObserver(raft.NewObserver(r.hints, false, func(o *raft.Observation) bool {
		_, leaderChanged := o.Data.(raft.LeaderObservation)
		return leaderChanged
	}))
	go r.compact(ctx, config.Logger, config.Snapshotted)
	return r, nil
}

func settings(id string, logger hclog.Logger) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger, c.NoLegacyTelemetry = raft.ServerID(id), logger, true
	c.HeartbeatTimeout, c.ElectionTimeout = heartbeatTimeout, heartbeatTimeout
	c.LeaderLeaseTimeout = heartbeatTimeout // until leaseSetter lengthens it
	c.MaxAppendEntries, c.BatchApplyCh = maxAppendEntries, false
	c.ShutdownOnRemove = false
	c.SnapshotThreshold, c.TrailingLogs = math.MaxUint64, math.MaxUint64 // see compact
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

// Close stops raft, without waiting long for a hung disk.
func (r *Raft) Close() error {
	r.stop()
	stopped := r.raft.Shutdown()
	_ = r.transport.Close()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	return await(ctx, stopped.Error)
}

// Found gives a running node with an empty log its cluster's first entry, the way that a leader would:
// BootstrapCluster would refuse the lease.
func (r *Raft) Found(ctx context.Context, founders []string) error {
	answer := make(chan raft.RPCResponse, 1)
	request := raft.RPC{RespChan: answer, Command: &raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: 1,
		Entries: []*raft.Log{store.FirstEntry(votersOf(founders))},
	}}
	return await(ctx, func() error {
		r.transport.received <- request
		if response, ok := (<-answer).Response.(*raft.AppendEntriesResponse); !ok || !response.Success {
			return errors.New("the cluster's first entry could not be stored")
		}
		return nil
	})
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
	if string(leader) == r.id && r.Stalled() {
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
func (r *Raft) Hints() <-chan raft.Observation { return r.hints }

// Stalled reports whether the disk has been busy with one write for too long.
func (r *Raft) Stalled() bool {
	since := r.dir.WritingSince()
	return !since.IsZero() && time.Since(since) > stallAfter+time.Duration(r.bytesInFlight.Load())*time.Second/slowDiskBytesPerSecond
}

// Servers returns the latest configuration, which may be uncommitted. The caller must not change it.
func (r *Raft) Servers() []raft.Server { return r.raft.GetConfiguration().Configuration().Servers }

// Barrier waits until the state machine has applied all that was committed before this term.
func (r *Raft) Barrier(ctx context.Context) error {
	return await(ctx, func() error { return r.raft.Barrier(enqueueTimeout).Error() })
}

// AddNonVoter gives a node a seat without a vote.
func (r *Raft) AddNonVoter(ctx context.Context, id string) error {
	return await(ctx, func() error {
		return r.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(id), 0, enqueueTimeout).Error()
	})
}

// Promote gives a member a vote, which counts towards the quorum at once.
func (r *Raft) Promote(ctx context.Context, id string) error {
	return await(ctx, func() error {
		return r.raft.AddVoter(raft.ServerID(id), raft.ServerAddress(id), 0, enqueueTimeout).Error()
	})
}

// Demote takes a member's vote.
func (r *Raft) Demote(ctx context.Context, id string) error {
	return await(ctx, func() error { return r.raft.DemoteVoter(raft.ServerID(id), 0, enqueueTimeout).Error() })
}

// Remove takes a member's seat.
func (r *Raft) Remove(ctx context.Context, id string) error {
	return await(ctx, func() error { return r.raft.RemoveServer(raft.ServerID(id), 0, enqueueTimeout).Error() })
}

// Transfer hands leadership to a voter, which should have caught up: a transfer
// that times out can leave raft refusing entries for good.
func (r *Raft) Transfer(ctx context.Context, id string) error {
	return await(ctx, func() error {
		return r.raft.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(id)).Error()
	})
}

func await(ctx context.Context, wait func() error) error {
	done := make(chan error, 1)
	go func() { done <- wait() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
