// Package backups has the cluster take one backup for each interval. The members' reports say whose turn it is,
// and a backup is named for its interval, so two members that both take a turn still leave one.
// It runs beside the path of writes, and shares nothing with it but a snapshot.
package backups

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

const (
	// After a failure a node rests for a quarter of the interval, up to this long. Meanwhile another has the turn.
	maxRest = time.Minute
	// An attempt that gets nowhere for an interval is given up, within these bounds.
	minStall, maxStall = 30 * time.Second, 30 * time.Minute
	// One that only trickles is given up too: it has this long, and the time that SizeHint takes at this rate.
	baseLimit, minBytesPerSecond = time.Hour, 1 << 20

	maxProblemRunes = 300
)

// A Plan says where backups go, and when.
type Plan struct {
	Store Store // nil for a node that takes none
	Every time.Duration
	Keep  int // how many; 0 for all
}

// Config is what Backups needs.
type Config struct {
	Plan
	Machine  *fsm.Machine
	Snapshot func(context.Context) (*fsm.Snapshot, error) // a current one
	SizeHint func() int64                                 // more than a backup will take
	Logger   *slog.Logger
}

// Backups is one node's share in the cluster's backups.
type Backups struct {
	config Config

	mu   sync.Mutex
	said members.Backups
}

// New returns a node that knows of no backup.
func New(config Config) *Backups {
	b := &Backups{config: config}
	if config.Store != nil {
		b.said = members.Backups{EveryMs: config.Every.Milliseconds(), Ready: true}
	}
	return b
}

// Describe adds the node's word on backups to its report. It takes the last good one from its replica or from any
// member, whichever is later: below level 2 the replica has none.
func (b *Backups) Describe(self *members.Report, peers []members.Peer) {
	replicated := b.config.Machine.Stats().LastBackup
	b.mu.Lock()
	defer b.mu.Unlock()
	b.learn(replicated)
	for _, other := range peers {
		if self.SameCluster(other.Report) {
			b.learn(fsm.Backup(other.Backups.Last))
		}
	}
	self.Backups = b.said
}

func (b *Backups) learn(backup fsm.Backup) {
	if backup.TimeMs > b.said.Last.TimeMs {
		b.said.Last = members.Backup(backup)
	}
}

// Unrecorded returns the proposal for a backup that the leader has heard of and the log has not, or nil.
func (b *Backups) Unrecorded(view members.View) []byte {
	last := fsm.Backup(view.Self.Backups.Last)
	if !view.Self.Leads() || !last.Follows(b.config.Machine.Stats().LastBackup) || view.Level < fsm.ProposalLevel(last.Encode()) {
		return nil
	}
	return last.Encode()
}

// TakeIfDue takes the interval's backup if there is none yet and it is this node's turn. It waits for the store.
func (b *Backups) TakeIfDue(ctx context.Context, view members.View) {
	self := view.Self
	if b.config.Store == nil || taker(view) != self.NodeID {
		return
	}
	beganMs := clusterMs(self, b.config.Machine.Stats().ClockMs)
	if !b.lacks(beganMs) {
		return
	}
	began := time.Now()
	nowMs := func() int64 { return beganMs + time.Since(began).Milliseconds() }
	b.change(func(said *members.Backups) { said.Busy = true })
	attempt, giveUp := context.WithCancel(ctx)
	defer giveUp()
	// A call to a hung file system may never return, so the turn is passed on from here.
	giveUpAfter := func(wait time.Duration, problem string) *time.Timer {
		return time.AfterFunc(wait, func() {
			if attempt.Err() == nil { // it fails once, though it may hang on
				b.fail(nowMs(), fmt.Errorf("%s %s", problem, wait))
				giveUp()
			}
		})
	}
	patience := min(max(b.config.Every, minStall), maxStall)
	limit := baseLimit + time.Duration(b.config.SizeHint()/minBytesPerSecond)*time.Second
	watchdog, deadline := giveUpAfter(patience, "the store has taken nothing for"), giveUpAfter(limit, "the store is too slow to finish in")
	err := b.take(attempt, self, func() { watchdog.Reset(patience) })
	watchdog.Stop()
	deadline.Stop()
	if err != nil && attempt.Err() == nil {
		b.fail(nowMs(), err)
	}
	if err != nil {
		timing.Sleep(ctx, min(b.config.Every/4, maxRest))
	}
	b.change(func(said *members.Backups) { said.Busy, said.Ready = false, true })
}

// clusterMs is the time by which backups are due and grow old. They bear the log's time, which stays ahead
// of the clocks for long after those were set back.
func clusterMs(self members.Report, logMs int64) int64 { return max(self.SteadyMs, logMs) }

// lacks reports whether the interval that holds a time has no backup yet.
func (b *Backups) lacks(timeMs int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.said.Last.TimeMs < b.intervalStart(timeMs)
}

func (b *Backups) intervalStart(timeMs int64) int64 {
	return timeMs - timeMs%b.config.Every.Milliseconds()
}

func (b *Backups) fail(atMs int64, cause error) {
	b.config.Logger.Warn("an automatic backup failed", "error", cause)
	b.change(func(said *members.Backups) {
		said.Busy, said.Ready, said.FailedMs, said.Problem = false, false, atMs, fmt.Sprintf("%.*s", maxProblemRunes, cause)
	})
}

func (b *Backups) change(do func(*members.Backups)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do(&b.said)
}

// taker returns the member whose turn it is, or "". That is one that is at it already, or else the one whose last
// failure is longest ago. Among equals a follower goes first, to spare the leader.
func taker(view members.View) string {
	candidates := slices.DeleteFunc(slices.Clone(view.Members), func(m members.Member) bool {
		return !m.Report.Backups.Busy && (!m.Report.Backups.Ready || !m.Report.Serving)
	})
	if len(candidates) == 0 {
		return ""
	}
	return slices.MinFunc(candidates, func(a, b members.Member) int {
		return cmp.Or(
			trueFirst(a.Report.Backups.Busy, b.Report.Backups.Busy), cmp.Compare(a.Report.Backups.FailedMs, b.Report.Backups.FailedMs),
			trueFirst(a.ID != view.Self.Leader, b.ID != view.Self.Leader), cmp.Compare(a.ID, b.ID),
		)
	}).ID
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
