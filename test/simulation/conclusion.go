package simulation

import (
	"slices"
	"sync/atomic"
	"time"

	"tally/fsm"
	"tally/test/simulation/scenario"
)

// auditBound is past the audit's own patience, which gives the better message.
const auditBound = 5 * time.Minute

// conclude heals everything, requires service through every node, and has the cluster account for all the load.
func (w *world) conclude() {
	if !w.over() {
		w.journal.note("healing everything")
		w.heal(func(effect) bool { return true })
		w.expectMajority(&fault{Step: scenario.Step{Verb: scenario.ExpectMajority}})
		w.expectService(w.inUse(), expectBound)
	}
	switch {
	case w.journal.violated():
		return
	case w.lostMajority:
		w.load.Stop()
		w.load.Abandon()
	default:
		w.audit()
		w.concludeFollowers()
		w.expect("a recent backup", expectBound, w.backupIsRecent)
		w.resting.Store(true) // followers learn of a commit late, so under steady writes they need never be level
		w.expect("all replicas at one index", expectBound, w.compareAll)
	}
	if err := w.load.Surprise(); err != nil {
		w.violate("a reply that no fault explains: %v", err)
	}
}

// staying lists the machines that won't stop. If an operator has asked to remove every one, some of that was refused.
func (w *world) staying() []*machine {
	if unasked := w.where(func(m *machine) bool { return m.inUse && !w.dismissed[m.status.ID] }); len(unasked) > 0 {
		return unasked
	}
	w.expect("an answer to the operator", expectBound, func() bool { return !w.shrinking.Load() })
	w.observe()
	return w.where(func(m *machine) bool {
		role, isMember := w.wantedRole(m)
		return m.inUse && isMember && role != fsm.RoleLeaving
	})
}

func (w *world) audit() {
	through := w.shuffled(w.staying())
	if len(through) == 0 {
		w.violate("no member stays")
		return
	}
	var done atomic.Bool
	go func() {
		defer done.Store(true)
		w.load.Stop()
		if err := w.load.Audit(through[0]); err != nil {
			w.violate("the audit through %s failed: %v", through[0], err)
		}
	}()
	if !w.await(auditBound, done.Load) && !w.over() {
		w.violate("the audit did not end")
	}
}

// compareAll compares the states of all replicas, and reports whether it could, as they are at one index.
func (w *world) compareAll() bool {
	var states []state
	for _, m := range w.inUse() {
		if !m.running() {
			return false
		}
		current := state{m, m.node().LocalSnapshot()}
		defer current.snapshot.Close()
		states = append(states, current)
	}
	if slices.ContainsFunc(states, func(s state) bool { return s.snapshot.Index() != states[0].snapshot.Index() }) {
		return false
	}
	for _, other := range states[1:] {
		if !w.requireEqual(states[0], other) {
			return false
		}
	}
	return true
}
