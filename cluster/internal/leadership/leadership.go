// Package leadership knows who leads, in which term, and since when.
package leadership

import (
	"context"
	"sync/atomic"
	"time"

	"tally/cluster/internal/members"
)

// A LeaderTerm is a stretch of time for which this node takes one node for the leader of one term.
// One term can have several: a leader is not taken for one while its disk stalls.
type LeaderTerm struct {
	Leader string // an ID; empty if there is none
	Term   uint64
	Since  time.Time
	Ctx    context.Context // ends when the stretch does

	end         context.CancelFunc
	established atomic.Bool
}

// Establish notes that this node, as the leader, has applied all that earlier leaders committed.
func (t *LeaderTerm) Establish() { t.established.Store(true) }

// Established reports whether Establish has been called.
func (t *LeaderTerm) Established() bool { return t.established.Load() }

// Leadership holds the current LeaderTerm.
type Leadership struct {
	ctx     context.Context
	current atomic.Pointer[LeaderTerm]
}

// New knows no leader. Every LeaderTerm ends with ctx.
func New(ctx context.Context) *Leadership {
	l := &Leadership{ctx: ctx}
	l.begin("", 0)
	return l
}

func (l *Leadership) begin(leader string, term uint64) {
	ctx, end := context.WithCancel(l.ctx)
	l.current.Store(&LeaderTerm{Leader: leader, Term: term, Since: time.Now(), Ctx: ctx, end: end})
}

// Current returns the present LeaderTerm.
func (l *Leadership) Current() *LeaderTerm { return l.current.Load() }

// WithoutLeaderFor is 0 while there is a leader.
func (l *Leadership) WithoutLeaderFor() time.Duration {
	if current := l.Current(); current.Leader == "" {
		return max(time.Since(current.Since), 1)
	}
	return 0
}

// Follow records who leads. Only one goroutine may call it.
func (l *Leadership) Follow(leader string, term uint64) {
	if old := l.Current(); old.Leader != leader || old.Term != term && leader != "" {
		l.begin(leader, term)
		old.end()
	}
}

// Raft is this node's own knowledge of the leader.
type Raft interface {
	Leader() (id string, term uint64)
	// Hints signals that the leader may have changed. Signals can be lost.
	Hints() <-chan struct{}
}

// Run follows the leader until the context ends, and calls elected once for each term that has one.
func (l *Leadership) Run(raft Raft, view func() members.View, interval time.Duration, elected func(leader string, term uint64)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for latest := uint64(0); l.ctx.Err() == nil; {
		leader, term := raft.Leader()
		// A node that is still joining, or whose disk is stalled, has only its peers' word.
		seen := view()
		for _, other := range seen.Peers {
			if seen.Self.SameCluster(other.Report) && other.Leads() && (other.Term > term || other.Term == term && leader == "") {
				leader, term = other.NodeID, other.Term
			}
		}
		if l.Follow(leader, term); leader != "" && term > latest {
			latest = term
			elected(leader, term)
		}
		select {
		case <-raft.Hints():
		case <-ticker.C:
		case <-l.ctx.Done():
		}
	}
}

// WhileLeading runs a job for each LeaderTerm of this node, one after the other. The job ends with the term's context.
func (l *Leadership) WhileLeading(nodeID string, job func(*LeaderTerm)) {
	for l.ctx.Err() == nil {
		current := l.Current()
		if current.Leader == nodeID {
			job(current)
		}
		<-current.Ctx.Done()
	}
}
