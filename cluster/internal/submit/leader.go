package submit

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"tally/cluster/internal/clock"
	"tally/cluster/internal/consensus"
	"tally/cluster/internal/peer"
	"tally/fsm"
)

const (
	// commitTimeout frees a call whose sender has long given up.
	commitTimeout = time.Minute
	tickEvery     = 100 * time.Millisecond
	// stuckChecks is how many seconds a leader may keep its quorum and fail to commit.
	stuckChecks = 30
)

var (
	// ErrNotLeading answers a call that only the leader serves.
	ErrNotLeading = fmt.Errorf("%w: this node is not the leader", peer.ErrNotDone)
	// A follower can apply the entry that raises the level before the leader does, so the sender tries again.
	errLevelNotReached = fmt.Errorf("%w: the leader has not reached the proposal's feature level", peer.ErrNotDone)
	errStuck           = errors.New("this node has led for 30 s without being able to commit, and stops so that another can; check its disk and start it again")
)

// LeaderConfig is what a Leader needs.
type LeaderConfig struct {
	NodeID         string
	Raft           *consensus.Raft
	Machine        *fsm.Machine
	Clock          *clock.Clock
	Caller         Caller
	MaxMemoryBytes uint64
	DiskLow        func() bool
	Live           func(nodeID string) bool
	Fail           func(error)
}

// A Leader stamps and commits proposals while this node leads.
type Leader struct {
	config LeaderConfig
	// term is the term in which this node is established, or 0: its state holds all that earlier
	// leaders committed, and its clock has been checked.
	term    atomic.Uint64
	failing atomic.Bool   // the last attempt to commit failed
	favored atomic.Uint32 // where in the configuration to start asking for witnesses
}

// NewLeader returns a leader that refuses every call until Lead has established it.
func NewLeader(config LeaderConfig) *Leader { return &Leader{config: config} }

// Established reports whether this node leads and is ready to.
func (l *Leader) Established() bool {
	term := l.term.Load()
	return term != 0 && l.config.Raft.Leads(term)
}

// Lead does a leader's work for one term, until ctx ends.
func (l *Leader) Lead(ctx context.Context, term uint64) {
	l.failing.Store(true)
	go l.watch(ctx)
	for !l.config.Clock.Checked() || l.config.Raft.Barrier(ctx) != nil || !l.config.Raft.Leads(term) {
		if !pause(ctx, resendPause) {
			return
		}
	}
	l.config.Clock.Resume(l.config.Machine.Stats().ClockMs)
	l.term.Store(term)
	defer l.term.CompareAndSwap(term, 0)
	l.failing.Store(false)
	for wait := tickEvery; pause(ctx, wait); {
		// A tick collects dead keys, and after a failure it shows the watchdog that all is well.
		wait = tickEvery
		if l.failing.Load() || l.config.Machine.Due(l.config.Clock.NowMs()) {
			if _, err := l.Propose(ctx, fsm.Tick()); err == nil {
				wait = tickEvery / 10
			}
		}
	}
}

// watch stops a leader that keeps its place but gets nothing done (hashicorp/raft#696).
// It counts checks, not time, so that being frozen doesn't count.
func (l *Leader) watch(ctx context.Context) {
	var index uint64
	for stuck := 0; pause(ctx, time.Second); {
		before := index
		if index = l.config.Machine.Index(); index != before || !l.failing.Load() {
			stuck = 0
		} else if stuck++; stuck == stuckChecks {
			l.config.Fail(errStuck)
		}
	}
}

// Propose is the handler of peer.MethodPropose. It returns the entry's result.
func (l *Leader) Propose(ctx context.Context, proposal []byte) ([]byte, error) {
	applied, err := l.commit(ctx, proposal, false)
	return applied.Result, err
}

// Mark is the handler of peer.MethodMark. With a payload, replicas keep their state at the mark.
func (l *Leader) Mark(ctx context.Context, keep []byte) ([]byte, error) {
	applied, err := l.commit(ctx, fsm.Tick(), len(keep) > 0)
	return binary.AppendUvarint(nil, applied.Index), err
}

func (l *Leader) commit(ctx context.Context, proposal []byte, keep bool) (consensus.Applied, error) {
	if !l.Established() {
		return consensus.Applied{}, ErrNotLeading
	}
	if err := fsm.CheckProposal(proposal); err != nil {
		return consensus.Applied{}, fmt.Errorf("%w: %w", peer.ErrRefused, err)
	}
	if fsm.ProposalLevel(proposal) > l.config.Machine.Level() {
		return consensus.Applied{}, errLevelNotReached
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, commitTimeout)
		defer cancel()
	}
	stamp := fsm.Stamp{TimeMs: l.config.Clock.NowMs(), MaxMemoryBytes: l.config.MaxMemoryBytes, DiskLow: l.config.DiskLow()}
	applied, err := l.config.Raft.Commit(ctx, stamp.Entry(proposal), keep)
	l.failing.Store(err != nil)
	return applied, err
}

// pause waits, and reports whether ctx outlasted the wait.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
