// Package simulation runs whole nodes inside testing/synctest, on a simulated network, disk and wall clock.
// It takes them through a scenario under load, and checks Tally's promises. See docs/testing.md.
package simulation

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing/synctest"
	"time"

	"tally/test/internal/workload"
	"tally/test/simulation/network"
	"tally/test/simulation/scenario"
)

const (
	observeEvery   = 100 * time.Millisecond
	clientsPerNode = 2
)

// A world is one cluster under load, and the means to harm it. One goroutine, the director, plays the scenario
// and owns the world. The goroutines of nodes and clients touch only what is atomic or never changes.
type world struct {
	scenario  scenario.Scenario
	journal   *journal
	random    *rand.Rand
	machines  []*machine
	clients   *network.Process
	load      *workload.Workload
	followers []*follower
	shelf     *shelf

	scheduleTime time.Duration // stands still while a step waits
	effects      []effect
	selected     []*machine // by the step before
	expectedTerm uint64     // of the leader that a step last expected
	strangers    strangers
	proposer     *machine    // of the configuration that a step last waited for
	askedAt      time.Time   // when an operator last asked for a change
	shrinking    atomic.Bool // an operator waits for a removal or a demotion
	resting      atomic.Bool // the probes write no more

	knowledge
	invariants
	observedAt time.Time
}

func newWorld(s scenario.Scenario, j *journal) *world {
	seed := uint64(s.Seed)
	w := &world{scenario: s, journal: j, random: rand.New(rand.NewPCG(seed, 1)), knowledge: newKnowledge(), invariants: newInvariants()}
	w.shelf = &shelf{journal: j, backups: map[string]bool{}}
	net := network.New(seed, s.Latency)
	host := func(subnet, number int) *network.Host {
		return net.AddHost(netip.AddrFrom4([4]byte{127, 0, byte(subnet), byte(number)}))
	}
	w.clients, w.strangers.secondHost = host(2, 1).Start(), host(3, 1)
	for i := range scenario.MaxNodes {
		m := w.newMachine(scenario.NodeName(i), host(1, i+1))
		if m.index, m.inUse = i, int64(i) < s.Nodes; m.inUse {
			m.bootstrapExpect = int(s.Nodes)
		}
		w.machines = append(w.machines, m)
	}
	w.load = workload.Start(seed, w.machines, workload.Pace{ClientsPerNode: clientsPerNode, MaxPause: s.ClientPause})
	for _, m := range w.machines {
		go w.probe(m)
	}
	go w.revoke()
	w.startFollowers()
	return w
}

// play returns at the first violation, or once the history is complete.
func (w *world) play() {
	w.reconcile()
	for i, step := range w.scenario.Steps {
		if w.advance(step.After); w.over() {
			break
		}
		// Each step has its own random numbers, so that it draws the same ones whatever came of those before.
		w.random = rand.New(rand.NewPCG(uint64(w.scenario.Seed), uint64(i+2)))
		w.perform(step)
		w.reconcile()
	}
	w.conclude()
}

func (w *world) over() bool { return w.journal.violated() || w.lostMajority }

// advance lets the schedule run on, and ends each effect when it is due.
func (w *world) advance(by time.Duration) {
	for target := w.scheduleTime + by; w.scheduleTime < target && !w.over(); {
		next := target
		for _, e := range w.effects {
			next = min(next, e.ends)
		}
		w.await(next-w.scheduleTime, func() bool { return false })
		w.scheduleTime = next
		w.heal(func(e effect) bool { return e.ends <= next })
	}
}

// await lets time pass until a condition holds, and reports whether it did. Meanwhile it
// restarts nodes as a supervisor would, and checks the invariants.
func (w *world) await(limit time.Duration, condition func() bool) bool {
	deadline := time.Now().Add(limit)
	for !w.over() {
		if condition() {
			return true
		} else if !time.Now().Before(deadline) {
			break
		}
		select {
		case <-w.journal.news:
			w.observe()
		case <-time.After(min(time.Until(deadline), time.Until(w.observedAt.Add(observeEvery)))):
			if time.Since(w.observedAt) >= observeEvery {
				w.observe()
			}
		}
		w.supervise()
	}
	return false
}

// observe reads every node's status at one instant, and checks it.
func (w *world) observe() {
	synctest.Wait()
	w.observedAt = time.Now()
	w.journal.progress.Add(1)
	running := w.where((*machine).running)
	for _, m := range running {
		before := m.status
		m.status = m.node().Status()
		w.checkProgress(m, before)
		w.checkAgreement(m)
		m.observed = m.process.Load()
		if m.status.FreeDiskBytes < minFreeDiskBytes {
			m.condition.Load().spaceFaults.strike()
		}
	}
	w.learn(running)
	w.checkPromises(running)
	w.checkStrangers()
	w.compareStates(running)
}

func (w *world) where(matches func(*machine) bool) []*machine {
	return slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return !matches(m) })
}

func (w *world) inUse() []*machine { return w.where(func(m *machine) bool { return m.inUse }) }

func (w *world) shuffled(machines []*machine) []*machine {
	w.random.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
	return machines
}

func (w *world) violate(format string, args ...any) { w.journal.violate(fmt.Sprintf(format, args...)) }
