package simulation

import (
	"cmp"
	"slices"
	"time"

	"tally/test/simulation/scenario"
)

const (
	// serviceBound is how soon a majority that can talk must serve. It covers a
	// restart, requests that were lost before the healing, and some elections.
	serviceBound = 15 * time.Second
	// expectBound is for all that a scenario waits for besides.
	expectBound = 30 * time.Second
)

func (w *world) expect(what string, limit time.Duration, condition func() bool) {
	if !w.await(limit, condition) && !w.over() {
		w.violate("not met after %v: %s", limit, what)
	}
}

func (m *machine) servedSince(at time.Time) bool { return m.servedAt.Load() >= at.UnixNano() }

// expectService waits until each of the machines serves, unless it has been removed meanwhile.
func (w *world) expectService(machines []*machine, limit time.Duration) {
	began := time.Now()
	silent := func() []*machine {
		return slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return !m.inUse || m.servedSince(began) })
	}
	if !w.await(limit, func() bool { return len(silent()) == 0 }) && !w.over() {
		w.violate("no service through %v for %v", silent(), limit)
	}
}

// expectMajority heals a majority of the voters and the links between them, leaves the rest broken, and requires
// service. If a node that comes back has a newer configuration, a majority of that is healed too, and the wait starts anew.
func (w *world) expectMajority(f *fault) {
	w.observe()
	order := w.shuffled(w.inUse())
	if w.random.IntN(3) > 0 {
		order = w.hardestFirst(order)
	}
	order = append(slices.DeleteFunc(order, func(m *machine) bool { return slices.Contains(f.nodes, m) }), f.nodes...)
	var healed []*machine
	var healedAt time.Time
	cutOff := &fault{Step: scenario.Step{Verb: scenario.Cut, For: time.Nanosecond}, journal: w.journal}
	served := func() bool {
		if needed := w.majority(healed, order); len(needed) > len(healed) {
			healed, healedAt = needed, time.Now()
			w.journal.note("healing %v", healed)
			if f.Verb != scenario.ExpectMajority {
				cutOff.nodes, cutOff.others = healed, w.resolve(scenario.Others, healed)
				w.harmLinks(cutOff)
			}
			w.effects = slices.DeleteFunc(w.effects, func(e effect) bool {
				return slices.Contains(healed, e.on) && (e.peer == nil || slices.Contains(healed, e.peer))
			})
			w.reconcile()
		}
		return slices.ContainsFunc(w.machines, func(m *machine) bool { return m.servedSince(healedAt) })
	}
	for served(); !w.await(time.Until(healedAt.Add(serviceBound)), served); {
		if w.over() {
			return
		} else if time.Since(healedAt) >= serviceBound {
			w.violate("no service for %v, though %v can talk and the voters are %v", serviceBound, healed, w.names(w.committed.Voters))
		}
	}
	w.journal.countRecovery(time.Since(healedAt))
}

// hardestFirst orders machines so that a majority has little in common: the voter that
// is furthest behind, then those that have joined since, and the leader last of all.
func (w *world) hardestFirst(order []*machine) []*machine {
	voters := w.where(func(m *machine) bool { return slices.Contains(w.committed.Voters, m.status.ID) })
	if len(voters) == 0 {
		return order
	}
	byProgress := func(a, b *machine) int { return cmp.Compare(a.status.AppliedIndex, b.status.AppliedIndex) }
	behind := slices.MinFunc(voters, byProgress)
	rank := func(m *machine) int {
		return slices.Index([]bool{m == behind, !slices.Contains(behind.status.LatestConfiguration.Voters, m.status.ID), m != w.leader, true}, true)
	}
	slices.SortStableFunc(order, func(a, b *machine) int { return cmp.Or(rank(a)-rank(b), byProgress(a, b)) })
	return order
}

// majority adds machines to those chosen, in the order given, until they are a majority of each set of voters.
func (w *world) majority(chosen, order []*machine) []*machine {
	chosen = slices.Clone(chosen)
	for _, voters := range w.voterSets() {
		living := slices.DeleteFunc(slices.Clone(voters), w.isLost)
		if len(voters) > 0 && len(living) < quorum(len(voters)) {
			w.lostMajority = true
		}
		// During the bootstrap the voters, or their machines, are not known yet.
		unknown := len(voters) == 0 || slices.ContainsFunc(living, func(id string) bool { return w.machineOf(id) == nil })
		votes := func(m *machine) bool { return slices.Contains(voters, m.status.ID) }
		for _, m := range order {
			have := w.where(func(other *machine) bool { return slices.Contains(chosen, other) && votes(other) })
			if !slices.Contains(chosen, m) && (unknown || votes(m) && len(have) < quorum(len(voters))) {
				chosen = append(chosen, m)
			}
		}
	}
	return chosen
}
