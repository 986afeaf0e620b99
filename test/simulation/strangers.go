package simulation

import (
	"slices"
	"time"

	"tally/cluster"
	"tally/test/simulation/network"
)

// secondStrangerDelay leaves the first stranger empty and alone for a while, which is when it is most easily taken in.
const secondStrangerDelay = 500 * time.Millisecond

// strangers are a second cluster of two nodes, of which one has taken the address of a node that is down.
type strangers struct {
	secondHost *network.Host
	displaced  *machine // nil while there are none
	machines   []*machine
	arrival    *fault
	arrivedAt  time.Time
}

func (w *world) admitStrangers(f *fault, m *machine) {
	// An empty node that has the address in its --join would be right to enter their cluster.
	empty := func(other *machine) bool { return other.status.ClusterID == "" }
	if w.strangers.displaced != nil || !m.inUse || slices.ContainsFunc(w.inUse(), empty) {
		return
	}
	m.kill(false)
	w.impose(f, m, nil, func(c *condition) { c.down, c.displaced = true, true })
	s := &w.strangers
	s.displaced, s.arrival, s.arrivedAt = m, f, time.Now()
	s.machines = []*machine{w.newMachine("x1", m.host.Load()), w.newMachine("x2", s.secondHost)}
	w.startStranger(s.machines[0])
}

func (w *world) startStranger(m *machine) {
	config := m.config(w.scenario)
	config.BootstrapExpect = len(w.strangers.machines)
	for _, other := range w.strangers.machines {
		config.Join = append(config.Join, other.host.Load().Addr(gossipPort))
	}
	if config.ClusterName != "" {
		config.ClusterName += "-copy"
	}
	startProcess(m, config, w.journal, nil)
}

// dismissStrangers frees the address once the fault has ended.
func (w *world) dismissStrangers() {
	if s := &w.strangers; s.displaced != nil && !s.displaced.condition.Load().displaced {
		for _, m := range s.machines {
			m.kill(false)
		}
		s.displaced, s.machines = nil, nil
	}
}

func (w *world) checkStrangers() {
	for _, m := range w.strangers.machines {
		if m.process.Load() == nil && time.Since(w.strangers.arrivedAt) >= secondStrangerDelay {
			w.startStranger(m)
		}
		if !m.running() {
			continue
		}
		w.strangers.arrival.strike()
		status := m.node().Status()
		listed := func(member cluster.MemberStatus) bool { return member.ID == status.ID }
		if status.ClusterID == w.clusterID || w.leader != nil && slices.ContainsFunc(w.leader.status.Members, listed) {
			w.violate("%s has entered a cluster that its --join does not lead to", m)
		}
	}
}
