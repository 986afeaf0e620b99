// Package remedy is hashicorp/raft with its faults mended. Each file is named for one fault, and holds a small
// wrapper around raft's transport or stores, or a filter for the requests that arrive. Start puts them together.
package remedy

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"tally/cluster/internal/link"
	"tally/cluster/internal/timing"
)

// Transport is all that raft can use of one. A wrapper that embedded raft.Transport would lose pre-vote and Close.
type Transport interface {
	raft.Transport
	raft.WithPreVote
	raft.WithClose
}

// Link is the connections under the transport.
type Link interface {
	Call(ctx context.Context, nodeID string, method link.Method, payload []byte) ([]byte, error)
	Handle(method link.Method, handler link.Handler)
	Connected(nodeID string) bool
	Refuses(ctx context.Context, nodeID string) bool
	HangUps() <-chan struct{}
	HangUp(except ...string)
	Drop(nodeID string)
}

// Config is what Start needs. The stores report their own failures, which stop the node.
type Config struct {
	Settings  *raft.Config
	FSM       raft.FSM
	Log       raft.LogStore
	Stable    raft.StableStore
	Snapshots raft.SnapshotStore
	Transport Transport // made by NewTransport, and perhaps wrapped
	Link      Link

	Stalled     func() bool             // the disk has been busy with one write for too long
	Accept      func(bytes int64) error // whether to take so many bytes from the leader
	MayCampaign func() bool

	AppendBytes, PieceBytes int
	Timing                  timing.Timing
	Logger                  *slog.Logger
}

// Raft is the library's. Its futures can hang, so wait for them with Await.
// Use Bootstrap and HandOver in place of BootstrapCluster and LeadershipTransfer; ReloadConfig fails.
type Raft struct {
	*raft.Raft
	inbox *inbox
	heir  *lateTimeoutNow
}

// shared is what all remedies know.
type shared struct {
	Config
	ctx     context.Context
	started chan struct{} // closed once running is set
	running atomic.Pointer[raft.Raft]
}

// raft waits for NewRaft to return: raft's goroutines call the wrappers before it does.
func (s *shared) raft() *raft.Raft {
	if r := s.running.Load(); r != nil {
		return r
	}
	<-s.started
	return s.running.Load()
}

func (s *shared) id() string { return string(s.Settings.LocalID) }

// header is that of a request from this node.
func (s *shared) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(s.id()), Addr: []byte(s.id())}
}

// voters are those of the latest configuration.
func (s *shared) voters() (ids []string) {
	for _, server := range s.raft().GetConfiguration().Configuration().Servers {
		if server.Suffrage == raft.Voter {
			ids = append(ids, string(server.ID))
		}
	}
	return ids
}

// snapshotEnd is the last entry that the stored snapshot covers, or zero.
func (s *shared) snapshotEnd() (index, term uint64) {
	if stored, _ := s.Snapshots.List(); len(stored) > 0 {
		return stored[0].Index, stored[0].Term
	}
	return 0, 0
}

// note logs that a rare path was taken.
func (s *shared) note(event string) { s.Logger.Debug("raft took a rare path", "event", event) }

// pooledConns is how many connections are kept for each peer: one for entries and one for heartbeats.
const pooledConns = 2

// NewTransport returns raft's transport over a stream layer.
func NewTransport(stream raft.StreamLayer, t timing.Timing, logger hclog.Logger) Transport {
	return raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: slowLink{stream}, Logger: logger, MaxPool: pooledConns, Timeout: t.RPC, MsgpackUseNewTimeFormat: true,
		// Pipelining can deadlock after a rejected append (hashicorp/raft#612).
		MaxRPCsInFlight: 1,
	})
}

// Start runs raft until it is shut down, and the remedies until ctx ends.
func Start(ctx context.Context, config Config) (*Raft, error) {
	s := &shared{Config: config, ctx: ctx, started: make(chan struct{})}
	in := newInbox(s)
	leader := &leaderWatch{shared: s, since: time.Now()}
	tail := &staleTail{LogStore: exitingLog{config.Log}, shared: s, inbox: in}
	heir := newLateTimeoutNow(s, in)

	// Requests go out through these wrappers, from the last to the first.
	conns := &hangUp{Transport: deadConns{config.Transport}, link: config.Link}
	var out Transport = hungDisk{conns, s}
	out = &lostAppends{Transport: out, shared: s, conns: conns}
	out = longBackoff{out, s}
	out = largeAppend{out, s}
	votes := &splitVote{Transport: out, shared: s, inbox: in, leader: leader}
	out = racingHeartbeat{votes, in}
	out = shortLease{out, config.Settings, config.Timing.Lease}

	r, err := newRaft(config.Settings, config.FSM, tail, exitingVotes{config.Stable}, config.Snapshots, out)
	if err != nil {
		return nil, err
	}
	s.running.Store(r)
	close(s.started)
	conns.onSteppingDown(r)
	campaigns := newCampaigner(s, in, votes, leader)
	go campaigns.run()

	// Requests come in through these filters, from the first to the last.
	go in.run(config.Transport.Consumer(),
		joinPieces, leader.filter, heir.filter,
		votes.filter, campaigns.filter, s.outdatedConfiguration,
		s.compactedPrefix, in.staleSnapshot, s.fullDisk, s.stuckSnapshot, tail.filter,
	)
	return &Raft{Raft: r, inbox: in, heir: heir}, nil
}

// Await waits for a future until ctx ends. Some never resolve, as after Shutdown.
func Await(ctx context.Context, wait func() error) error {
	done := make(chan error, 1)
	go func() { done <- wait() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
