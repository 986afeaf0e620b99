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
	"tally/cluster/internal/leadership"
	"tally/cluster/internal/link"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

const (
	// commitTimeout frees a call whose sender has long given up.
	commitTimeout = time.Minute
	// stuckChecks is how many seconds a leader may keep its quorum and fail to commit.
	stuckChecks = 30
)

var (
	// A follower can apply the entry that raises the level before the leader does, so the sender tries again.
	errLevelNotReached = fmt.Errorf("%w: the leader has not reached the proposal's feature level", link.ErrNotDone)
	errStuck           = errors.New("this node has led for 30 s without being able to commit, and stops so that another can; check its disk and start it again")
)

// LeaderConfig is what a Leader needs.
type LeaderConfig struct {
	NodeID         string
	Raft           *consensus.Raft
	Leadership     *leadership.Leadership
	Machine        *fsm.Machine
	Clock          *clock.Clock
	Caller         Caller
	MaxMemoryBytes uint64
	DiskLow        func() bool // the cluster refuses growing writes
	Live           func(nodeID string) bool
	Registered     func(context.Context) error // is called after a registration is applied, and before it is answered
	Fail           func(error)
	Timing         timing.Timing
}

// A Leader stamps and commits proposals while this node leads.
type Leader struct {
	config  LeaderConfig
	favored atomic.Uint32 // which voter to ask first to confirm a read
}

// NewLeader returns a leader that refuses every call until Lead has established it.
func NewLeader(config LeaderConfig) *Leader { return &Leader{config: config} }

// Established reports whether this node leads and is ready to: its
// state holds all that earlier leaders committed, and its clock has been checked.
func (l *Leader) Established() bool {
	_, established := l.term()
	return established
}

func (l *Leader) term() (term uint64, established bool) {
	current := l.config.Leadership.Current()
	return current.Term, current.Established() && l.config.Raft.Leads(current.Term)
}

// Lead does a leader's work until its term ends.
func (l *Leader) Lead(term *leadership.LeaderTerm) {
	ctx, t := term.Ctx, l.config.Timing
	go l.stopIfStuck(ctx)
	for !l.config.Clock.Checked() || l.config.Raft.Barrier(ctx) != nil || !l.config.Raft.Leads(term.Term) {
		if !timing.Sleep(ctx, t.Retry) {
			return
		}
	}
	l.config.Clock.Resume(l.config.Machine.Stats().ClockMs)
	term.Establish()
	// A tick collects dead keys. It also gives the voters of an idle cluster something to store, which shows that they can.
	var index uint64
	var movedAt time.Time
	for wait := time.Duration(0); timing.Sleep(ctx, wait); {
		if applied := l.config.Machine.Index(); applied != index {
			index, movedAt = applied, time.Now()
		}
		wait = t.Probe / 2
		if time.Since(movedAt) >= t.IdleTick-wait || l.config.Machine.Due(l.config.Clock.NowMs()) {
			if _, err := l.Propose(ctx, fsm.Tick()); err == nil {
				wait = t.Retry
			}
		}
	}
}

// stopIfStuck stops a leader that keeps its place but gets nothing done, unless that is
// for lack of disk, which no other would cure. It counts checks, not time, so that being frozen doesn't count.
func (l *Leader) stopIfStuck(ctx context.Context) {
	var index uint64
	for stuck := 0; timing.Sleep(ctx, time.Second); {
		before := index
		if index = l.config.Machine.Index(); index != before || l.config.DiskLow() {
			stuck = 0
		} else if stuck++; stuck == stuckChecks {
			l.config.Fail(errStuck)
		}
	}
}

// Propose is the handler of link.MethodPropose. It returns the entry's result.
func (l *Leader) Propose(ctx context.Context, proposal []byte) ([]byte, error) {
	applied, err := l.commit(ctx, proposal, false)
	if err == nil && fsm.IsRegistration(proposal) {
		err = l.config.Registered(ctx)
	}
	return applied.Result, err
}

// Mark is the handler of link.MethodMark. With a payload, replicas keep their state at the mark.
func (l *Leader) Mark(ctx context.Context, keep []byte) ([]byte, error) {
	applied, err := l.commit(ctx, fsm.Tick(), len(keep) > 0)
	return binary.AppendUvarint(nil, applied.Index), err
}

func (l *Leader) commit(ctx context.Context, proposal []byte, keep bool) (consensus.Applied, error) {
	if !l.Established() {
		return consensus.Applied{}, link.ErrNotLeading
	}
	if err := fsm.CheckProposal(proposal); err != nil {
		return consensus.Applied{}, fmt.Errorf("%w: %w", link.ErrRefused, err)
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
	return l.config.Raft.Commit(ctx, stamp.Entry(proposal), keep)
}
