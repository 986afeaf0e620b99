package simulation

import (
	"errors"
	"slices"
	"strings"
	"time"

	"tally/cluster"
	"tally/test/simulation/network"
	"tally/test/simulation/scenario"
)

// restartDelay follows an exit that no step asked for.
const restartDelay = 200 * time.Millisecond

// supervise judges the processes that have ended, and starts a new one on each machine that no fault keeps down.
func (w *world) supervise() {
	for _, m := range w.machines {
		p := m.process.Load()
		if p != nil && p.repairing.Load() && !m.damaged() {
			p.kill(false) // the disk has been mended
		}
		if p != nil && w.joinIsOutdated(m, p) {
			p.kill(false) // an operator corrects the flag, as the node's log asks
		}
		if p != nil && p.dead.Load() {
			m.process.Store(nil)
			if err := p.exitErr.Load(); err != nil {
				w.judgeExit(m, p, *err)
			}
		}
		w.noteFailure(m)
		c := m.condition.Load()
		if m.inUse && m.process.Load() == nil && !c.down && !time.Now().Before(m.restartAt) {
			w.start(m)
		}
		if p := m.process.Load(); p != nil {
			p.metFullDisk = p.metFullDisk || c.diskFull
			p.metStranger = p.metStranger || w.strangers.displaced != nil
		}
	}
}

// joinIsOutdated reports whether a node is empty, and every member has moved away from its --join addresses.
func (w *world) joinIsOutdated(m *machine, p *process) bool {
	if m.status.ClusterID != "" {
		return false
	}
	members := w.where(func(other *machine) bool {
		return other.inUse && other.status.ClusterID != "" && other != w.strangers.displaced
	})
	listed := func(member *machine) bool { return slices.Contains(p.join, member.host.Load().Addr(gossipPort)) }
	return len(members) > 0 && !slices.ContainsFunc(members, listed)
}

func (w *world) judgeExit(m *machine, p *process, err error) {
	w.journal.note("%s exits: %v", m, err)
	m.restartAt = time.Now().Add(restartDelay)
	switch {
	case errors.Is(err, cluster.ErrRemoved) && w.dismissed[m.status.ID]:
		w.erase(m)
		m.inUse = false
	case p.metFullDisk && strings.Contains(err.Error(), "no space left"):
	case p.metDamage.Load() && isBeyondRepair(err):
	case p.metStranger && strings.Contains(err.Error(), "another cluster"):
	default:
		w.violate("%s stopped without cause: %v", m, err)
	}
}

// erase gives a machine an empty disk, and so its next node a new ID.
func (w *world) erase(m *machine) {
	m.kill(false)
	m.disk.Wipe()
	m.mayBeNew.Store(false)
	w.lostAt[m.status.ID] = time.Now()
	m.status, m.bootstrapExpect = cluster.Status{}, 0
}

func (w *world) start(m *machine) {
	config := m.config(w.scenario)
	config.Backups = w.shelf.plan()
	for _, other := range w.inUse() {
		// An empty node may enter whichever cluster its --join leads to.
		if other != w.strangers.displaced || m.status.ClusterID != "" {
			config.Join = append(config.Join, other.host.Load().Addr(gossipPort))
		}
	}
	var wrap func(*network.Process) cluster.Network
	if slices.ContainsFunc(w.scenario.Steps, func(s scenario.Step) bool { return s.Verb.TouchesRequests() }) {
		wrap = func(sockets *network.Process) cluster.Network {
			return relayedNetwork{Process: sockets, lateSender: m.host.Load().Start(), from: m, machines: w.machines}
		}
	}
	w.journal.note("%s starts at %s", m, config.PeerListen)
	startProcess(m, config, w.journal, wrap)
}
