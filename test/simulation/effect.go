package simulation

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"tally/test/internal/requests"
	"tally/test/simulation/network"
	"tally/test/simulation/scenario"
)

const roomyDiskBytes = 1 << 40

// A fault is a step that is under way. It counts once, and only when it has struck something.
type fault struct {
	scenario.Step
	nodes, others []*machine // that its selectors name

	journal *journal
	struck  atomic.Bool
}

func (f *fault) strike() {
	if !f.struck.Swap(true) {
		f.journal.countFault(f.Verb)
	}
}

type faults []*fault

func (fs faults) strike() {
	for _, f := range fs {
		f.strike()
	}
}

// An effect is what a fault does to one machine, or to its link to a peer, for a time. Healing deletes
// effects, and each machine's condition follows from those that are left. So faults can overlap freely.
type effect struct {
	on, peer *machine
	ends     time.Duration // in the schedule's time
	apply    func(*condition)
}

// A condition is the sum of the effects on a machine. It never changes once the machine has it.
type condition struct {
	down, paused, readOnly bool
	displaced              bool // by a stranger
	clockOffset            time.Duration
	clockFaults            faults

	syncTime               time.Duration
	diskHung, diskFull     bool
	capacityBytes          int64
	syncFaults, hangFaults faults
	spaceFaults            faults
	traps                  faults
	damageFaults           faults

	links [scenario.MaxNodes]linkCondition
}

type linkCondition struct {
	network.Link
	cutBy, harmedBy, requestFaults faults
}

// impose adds an effect that lasts as long as the fault's step says. The peer is nil unless it is on a link.
func (w *world) impose(f *fault, on, peer *machine, apply func(*condition)) {
	ends := time.Duration(math.MaxInt64)
	if f.For > 0 {
		ends = w.scheduleTime + f.For
	}
	w.effects = append(w.effects, effect{on, peer, ends, apply})
}

func (w *world) heal(healed func(effect) bool) {
	before := len(w.effects)
	if w.effects = slices.DeleteFunc(w.effects, healed); len(w.effects) < before {
		w.reconcile()
	}
}

// reconcile brings the network, the disks and the processes in line with the effects.
func (w *world) reconcile() {
	for _, m := range w.machines {
		c := &condition{syncTime: w.scenario.SyncTime, capacityBytes: roomyDiskBytes}
		for _, e := range w.effects {
			if e.on == m {
				e.apply(c)
			}
		}
		m.condition.Store(c)
		m.disk.SetSyncDelay(c.syncTime/2, c.syncTime)
		m.disk.SetHung(c.diskHung || c.paused)
		m.disk.SetCapacity(c.capacityBytes)
		if !m.damaged() {
			m.disk.Mend()
		}
		m.host.Load().SetPaused(c.paused)
		w.load.SetReadOnly(m, c.readOnly)
		for i, link := range c.links {
			link.install(m, w.machines[i])
		}
	}
	w.dismissStrangers()
	w.supervise()
}

func (l linkCondition) install(from, to *machine) {
	if l.Hit = l.harmedBy.strike; l.Cut {
		l.Hit = l.cutBy[0].strike // the others add nothing while it lasts
	}
	from.host.Load().SetLink(to.host.Load(), l.Link)
	var rule requests.Rule
	if len(l.requestFaults) > 0 {
		rule = l.requestFaults.fateOf
	}
	from.relays[to.index].Set(rule)
}
