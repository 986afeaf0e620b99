package fsm

import (
	"fmt"
	"slices"
	"sync"

	"tally/fsm/internal/command"
	"tally/fsm/internal/keyspace"
	"tally/internal/ledger"
)

// How many dead keys, fields, seals and IDs an entry collects. These decide results through memory use.
const (
	collectedPerEntry  = 256
	collectedPerChange = 2 // so that collecting outruns any load
	collectedPerTick   = 20_000
)

// state is all that is replicated.
type state struct {
	index      uint64
	rules      *Rules // of the cluster's feature level
	seeded     bool   // the first registration has set the keyspace's seed
	roster     roster
	keyspace   *keyspace.Keyspace
	scripts    command.ScriptCache
	users      Users
	lastBackup Backup

	diskLow bool   // by the last entry's stamp; not in snapshots, and only for Due
	source  Source // of the stream that it was restored from; not in snapshots either
}

// Machine is one replica of the state. It is safe for concurrent use.
type Machine struct {
	mu sync.Mutex
	state
	runner   batchRunner
	proposal proposal // kept for the room in its slices
	// expiredEarlier counts the keys that expired in states that Restore has replaced.
	expiredEarlier uint64

	// The summary has a lock of its own, so that a slow entry does not hold up health checks.
	summaryMu sync.Mutex
	summary   summary
	moved     chan struct{} // nil unless somebody waits; see Progress
}

// summary describes the state after the last entry.
type summary struct {
	stats          Stats
	roster         roster
	watching       [maxMembers]bool // for each of the roster's members, whether it holds a watch
	nextDeadlineMs int64
	movingOnceIDs  bool
}

// New gives a machine that has applied nothing, and keeps its ledger in memory.
func New() *Machine { return NewWithLedger(ledger.NewMemory()) }

// NewWithLedger is New with an empty store for the ledger. The store stays the caller's to close.
func NewWithLedger(store ledger.Store) *Machine {
	m := &Machine{
		state:  state{rules: command.RulesAt(1), keyspace: keyspace.New()},
		runner: batchRunner{executor: command.NewExecutor()},
	}
	m.keyspace.SetLedger(ledger.NewGuard(store))
	m.summarize()
	return m
}

// Apply applies a log entry and gives its encoded Result, which must not be changed. After an error the
// node cannot go on. Either the entry is malformed or the error wraps ErrNewer, and nothing has changed; or the ledger
// has failed, now or earlier, and the state is void.
func (m *Machine) Apply(index uint64, entry []byte) (result []byte, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.release()
	p := &m.proposal
	stamp, err := p.decodeEntry(entry)
	if err == nil && p.kind == proposalRaiseLevel && p.level > Level && m.mayRaiseTo(p.level) {
		err = fmt.Errorf("feature level %d is %w", p.level, ErrNewer)
	}
	if err != nil {
		return nil, fmt.Errorf("log entry %d: %w", index, err)
	}
	m.index = index
	result = m.apply(p, stamp)
	m.settleOnceIDs(stamp, p.kind == proposalTick)
	if err := m.commit(); err != nil {
		return nil, fmt.Errorf("log entry %d: %w", index, err)
	}
	m.summarize()
	return result, nil
}

func (m *Machine) apply(p *proposal, stamp Stamp) (result []byte) {
	m.keyspace.Advance(stamp.TimeMs)
	m.keyspace.Collect(collectedPerEntry)
	switch {
	case p.kind.level() > m.rules.Level():
		return Result{Outcome: OutcomeRefused}.encode()
	case p.kind.isBatch():
		return m.applyBatch(p, stamp)
	}
	return Result{Outcome: m.applyControl(p)}.encode()
}

func (m *Machine) release() {
	m.proposal.release()
	m.runner.release()
}

func (m *Machine) applyBatch(p *proposal, stamp Stamp) []byte {
	at := m.roster.indexOfOrigin(p.batch.Origin)
	if at < 0 {
		return Result{Outcome: OutcomeUnknownOrigin}.encode()
	}
	origin := &m.roster.origins[at]
	switch {
	case p.batch.Sequence < origin.sequence:
		return Result{Outcome: OutcomeSuperseded}.encode()
	case p.batch.Sequence == origin.sequence && len(origin.result) > 0:
		return origin.result
	}
	for _, watch := range p.batch.Released {
		m.keyspace.EndWatch(keyspace.WatchID{Origin: origin.id, Number: watch}, 0)
	}
	changesBefore := m.keyspace.Changes()
	origin.sequence, origin.result = p.batch.Sequence, m.runner.run(m.entry(stamp), origin.id, p.requests)
	m.record(m.runner.executor.Audited()...)
	m.keyspace.Collect(collectedPerChange * int(m.keyspace.Changes()-changesBefore))
	return origin.result
}

func (s *state) entry(stamp Stamp) command.Entry {
	return command.Entry{
		Keyspace: s.keyspace, Scripts: &s.scripts, Users: &s.users, Index: s.index, Rules: s.rules,
		MaxMemoryBytes: stamp.MaxMemoryBytes, DiskLow: stamp.DiskLow,
	}
}

// Read answers an encoded Batch of Timeless requests from the state as it is, ignoring the batch's origin
// and sequence and changing nothing. ok is false, and the batch must go through the log, if it holds
// anything else or meets a deadline that has passed by nowMs or by the state's clock.
// So it is if the ledger fails, and then the next Apply reports that.
func (m *Machine) Read(batch []byte, nowMs int64) (result []byte, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.release()
	p := &m.proposal
	if p.decode(batch) != nil || !p.kind.isBatch() || p.kind.level() > m.rules.Level() ||
		len(p.batch.Released) > 0 || !m.runner.timeless(m.rules, p.requests) {
		return nil, false
	}
	earliestMs := m.keyspace.Observe(func() { result = m.runner.run(m.entry(Stamp{}), 0, p.requests) })
	if keyspace.Passed(earliestMs, max(nowMs, m.keyspace.NowMs())) || m.keyspace.Ledger().Err() != nil {
		return nil, false
	}
	return result, true
}

// Members lists the members in the order of their first registration.
func (m *Machine) Members() []Member { return slices.Clone(m.summarized().roster.members) }

// Watchers lists the IDs of the members whose clients hold watches. It does not wait for an entry that is
// being applied.
func (m *Machine) Watchers() (ids []string) {
	s := m.summarized()
	for i, member := range s.roster.members {
		if s.watching[i] {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// Level is the cluster's feature level as of the last entry applied. It is cheap enough to ask for each batch.
func (m *Machine) Level() int {
	m.summaryMu.Lock()
	defer m.summaryMu.Unlock()
	return m.summary.stats.Level
}

// Removed reports whether id is among the last 1,024 that were removed.
func (m *Machine) Removed(id string) bool { return slices.Contains(m.summarized().roster.removed, id) }

// Index is that of the last entry applied.
func (m *Machine) Index() uint64 { return m.summarized().stats.Index }

// Due reports whether a Tick stamped nowMs would collect or move something.
func (m *Machine) Due(nowMs int64) bool {
	s := m.summarized()
	return s.movingOnceIDs || keyspace.Passed(s.nextDeadlineMs, max(nowMs, s.stats.ClockMs))
}

// Stats describes the state after the last entry. It does not wait for an entry that is being applied.
func (m *Machine) Stats() Stats { return m.summarized().stats }

func (m *Machine) summarized() summary {
	m.summaryMu.Lock()
	defer m.summaryMu.Unlock()
	return m.summary
}

func (m *Machine) summarize() {
	s := summary{
		stats: m.stats(), roster: roster{members: m.roster.members, removed: m.roster.removed},
		nextDeadlineMs: m.keyspace.NextDeadline(),
	}
	s.movingOnceIDs = m.movingOnceIDs(&s.stats)
	for i, origin := range m.roster.origins {
		s.watching[i] = m.keyspace.HasWatches(origin.id)
	}
	m.summaryMu.Lock()
	defer m.summaryMu.Unlock()
	m.summary = s
	m.announceProgress()
}
