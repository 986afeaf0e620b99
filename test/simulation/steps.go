package simulation

import (
	"cmp"
	"slices"

	"tally/test/simulation/scenario"
)

// perform carries out one step. A step that finds nothing to act on does nothing, and is not counted.
func (w *world) perform(step scenario.Step) {
	f := &fault{Step: step, journal: w.journal}
	f.nodes = w.resolve(step.Nodes, nil)
	f.others = w.resolve(step.Others, f.nodes)
	if step.Nodes != "" {
		w.selected = f.nodes
	}
	w.journal.note("%v: %v %v", step, f.nodes, f.others)
	if act := w.onEachMachine(step.Verb); act != nil {
		w.observe() // a node that is about to be killed may be the only one to know something
		for _, m := range f.nodes {
			act(f, m)
		}
		return
	}
	switch limit := cmp.Or(step.For, expectBound); step.Verb {
	case scenario.Heal:
		w.heal(func(e effect) bool { return slices.Contains(f.nodes, e.on) || slices.Contains(f.nodes, e.peer) })
	case scenario.AwaitChange:
		w.awaitChange()
	case scenario.ExpectMajority, scenario.ExpectMajorityAlone:
		w.expectMajority(f)
	case scenario.ExpectMajorityWithout:
		if len(f.nodes) > 0 {
			w.expectMajority(f)
		}
	case scenario.ExpectService:
		w.expectService(f.nodes, limit)
	case scenario.ExpectLeader:
		w.expect(step.String(), limit, func() bool { return slices.Contains(f.nodes, w.leader) && w.leader.status.Serving })
		w.expectedTerm = w.leaderTerm
	case scenario.ExpectNoElection:
		w.expect(step.String(), 0, func() bool { return w.leaderTerm == w.expectedTerm })
	case scenario.ExpectVoters:
		w.expect(step.String(), limit, func() bool { return int64(len(w.committed.Voters)) == step.Count })
	case scenario.ExpectEvent:
		w.expect(step.String(), limit, func() bool { return w.journal.hasSeen(step.Word) })
	default:
		w.harmLinks(f)
	}
}

// onEachMachine returns what a verb does to one machine, or nil if it is not of that kind.
func (w *world) onEachMachine(verb scenario.Verb) func(*fault, *machine) {
	return map[scenario.Verb]func(*fault, *machine){
		scenario.Crash:       w.crash,
		scenario.PowerLoss:   w.crash,
		scenario.Stop:        w.stop,
		scenario.Pause:       w.pause,
		scenario.Wipe:        w.wipe,
		scenario.JumpClock:   w.jumpClock,
		scenario.Move:        w.move,
		scenario.Swap:        w.move,
		scenario.Stranger:    w.admitStrangers,
		scenario.CrashAt:     w.setTrap,
		scenario.PowerLossAt: w.setTrap,
		scenario.SlowDisk:    w.slowDisk,
		scenario.HangDisk:    w.hangDisk,
		scenario.LowDisk:     w.shrinkDisk,
		scenario.FillDisk:    w.shrinkDisk,
		scenario.Damage:      w.damage,
		scenario.Join:        w.join,
		scenario.Remove:      w.withdraw,
		scenario.Demote:      w.withdraw,
		scenario.Promote:     w.promote,
		scenario.Transfer:    w.transfer,
		scenario.ReadOnly:    func(f *fault, m *machine) { w.impose(f, m, nil, func(c *condition) { c.readOnly = true }) },
	}[verb]
}

// resolve returns the machines that a selector names. first are those of the step's first selector.
func (w *world) resolve(selector scenario.Selector, first []*machine) (chosen []*machine) {
	for _, word := range selector.Words() {
		switch word {
		case scenario.All:
			return w.inUse()
		case scenario.Others:
			return w.where(func(m *machine) bool { return !slices.Contains(first, m) })
		case scenario.Same:
			chosen = append(chosen, w.selected...)
			continue
		}
		candidates := w.where(func(m *machine) bool {
			return w.fits(m, word) && !slices.Contains(chosen, m) && !slices.Contains(first, m)
		})
		if len(candidates) > 0 {
			chosen = append(chosen, candidates[w.random.IntN(len(candidates))])
		}
	}
	return chosen
}

func (w *world) fits(m *machine, word string) bool {
	switch word {
	case scenario.Leader:
		return m == w.leader && m.alive()
	case scenario.Proposer:
		return m == w.proposer
	case scenario.Follower:
		return m.inUse && m != w.leader
	case scenario.NonVoter:
		return slices.Contains(w.committed.NonVoters, m.status.ID)
	case scenario.Any:
		return m.inUse
	case scenario.Spare:
		return !m.inUse && int64(len(w.inUse())) < max(w.scenario.Nodes, 3)+2
	}
	return m.name == word
}
