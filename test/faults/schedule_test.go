//go:build linux

package faults

import (
	"math/rand/v2"
	"slices"
	"time"
)

// A fault strikes at once and lasts until it is healed. Faults of different families can overlap.
type fault func(*world) (heal func())

// A scenario is one step of a schedule. It begins on a cluster that serves.
type scenario func(*world)

// staged are the scenarios that need a certain moment, or a cluster that is otherwise whole.
var staged = []scenario{
	crashInSnapshot, crashInCompaction, crashInInstall, killInReplacement, killInDemotion, startCopy, readThroughDeposedLeader,
	replayOldRequests,
}

var families = [][]fault{processFaults, networkFaults, diskFaults, requestFaults}

// tour is a schedule that holds every kind of fault.
func tour() []scenario {
	steps := slices.Clone(staged)
	for i, target := range targets {
		steps = append(steps, damage(target, i%2 == 0))
	}
	for i := range networkFaults { // the largest family
		var faults []fault
		for _, family := range slices.Backward(families) {
			faults = append(faults, family[i%len(family)])
		}
		steps = append(steps, together(faults...))
	}
	return steps
}

func oneOf[T any](w *world, choices []T) T { return choices[w.random.IntN(len(choices))] }

// anything is one step of a random schedule.
func anything(w *world) {
	switch w.random.IntN(20) {
	case 0, 1, 2:
		oneOf(w, staged)(w)
		return
	case 3:
		damage(oneOf(w, targets), w.random.IntN(2) == 0)(w)
		return
	}
	var faults []fault
	for _, family := range w.random.Perm(len(families))[:1+w.random.IntN(len(families))] {
		faults = append(faults, oneOf(w, families[family]))
	}
	together(faults...)(w)
}

// together overlaps faults, at times for longer than a request may wait, and heals them in any order.
func together(faults ...fault) scenario {
	return func(w *world) {
		var heals []func()
		for _, inject := range faults {
			heals = append(heals, inject(w))
			w.linger(0, 200*time.Millisecond)
		}
		switch {
		case w.random.IntN(6) != 0:
			w.linger(400*time.Millisecond, 2*time.Second) // a silent leader is replaced after a second or more
		case w.random.IntN(8) != 0:
			w.linger(2500*time.Millisecond, 3500*time.Millisecond)
		default: // long enough for gossip to declare a node dead
			w.linger(15*time.Second, 20*time.Second)
		}
		for _, at := range w.random.Perm(len(heals)) {
			heals[at]()
			w.linger(0, 200*time.Millisecond)
		}
	}
}

func repeat(times int, steps ...scenario) []scenario { return slices.Repeat(steps, times) }

// follow founds the cluster and takes the steps. Each draws from a source of its own, so that
// timing in one does not change the next.
func (w *world) follow(seed uint64, steps []scenario) {
	for i, step := range slices.Concat([]scenario{crashInBootstrap}, steps) {
		w.random = rand.New(rand.NewPCG(seed, uint64(i)))
		for _, m := range w.machines {
			w.load.SetReadOnly(m.Node, m.index > 0 && w.random.IntN(4) == 0)
		}
		w.note("step %d", i)
		step(w)
		for _, m := range w.machines {
			w.load.SetReadOnly(m.Node, false)
		}
		w.note("the faults have ended")
		w.awaitService()
	}
}
