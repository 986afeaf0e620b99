package simulation

import (
	"slices"
	"time"

	"tally/test/simulation/scenario"
)

// nearJump is the most by which the clocks of a majority may be wrong without ending a long window.
const nearJump = time.Minute

func (w *world) keepDown(f *fault, m *machine) {
	w.impose(f, m, nil, func(c *condition) { c.down = true })
}

func (w *world) crash(f *fault, m *machine) {
	if m.kill(f.Verb == scenario.PowerLoss) {
		f.strike()
	}
	w.keepDown(f, m)
}

func (w *world) stop(f *fault, m *machine) {
	if m.running() {
		m.process.Load().terminate()
		f.strike()
		w.keepDown(f, m)
	}
}

// pause holds all that a process does at its seams. Its timers still fire.
func (w *world) pause(f *fault, m *machine) {
	if m.alive() {
		if !m.condition.Load().paused {
			f.strike()
		}
		w.impose(f, m, nil, func(c *condition) { c.paused = true })
	}
}

// wipe replaces a node with an empty one, but only where the voters that are left are sure to be a majority.
func (w *world) wipe(f *fault, m *machine) {
	if m.status.ClusterID != "" && len(w.committed.Voters) >= 3 && !w.changeUnderWay() && !w.hasLostMember() {
		w.erase(m)
		f.strike()
		w.keepDown(f, m)
	}
}

func (w *world) jumpClock(f *fault, m *machine) {
	// In a smaller cluster, one clock can be a majority of those that count.
	if f.Amount.Abs() > nearJump && (len(w.committed.Voters) < 3 || w.changeUnderWay()) {
		return
	}
	w.impose(f, m, nil, func(c *condition) {
		c.clockOffset += f.Amount
		c.clockFaults = append(c.clockFaults, f)
	})
}

// move restarts a node at the address of a spare machine, or swaps its address with another node's.
func (w *world) move(f *fault, m *machine) {
	partners := f.others
	if f.Verb == scenario.Move {
		partners = w.shuffled(w.where(func(other *machine) bool { return !other.inUse }))
	}
	if len(partners) == 0 || !m.inUse {
		return
	}
	pair := []*machine{m, partners[0]}
	if slices.Contains(pair, w.strangers.displaced) {
		return
	}
	for _, moved := range pair {
		moved.kill(false)
		w.keepDown(f, moved)
	}
	m.host.Store(partners[0].host.Swap(m.host.Load()))
	f.strike()
}
