package simulation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"tally/cluster"
)

// damage garbles a byte of a file for as long as the step lasts. A node that has not replaced its files by then
// starts on them again, so whatever it did to them while it waited would show.
func (w *world) damage(f *fault, m *machine) {
	if m.status.ClusterID == "" {
		return
	}
	if p := m.process.Load(); p != nil {
		p.metDamage.Store(true)
	}
	if name := m.disk.Damage(dataDir, f.Word); name != "" {
		w.journal.note("%s of %s is damaged", name, m)
		w.impose(f, m, nil, func(c *condition) { c.damageFaults = append(c.damageFaults, f) })
	}
}

func (m *machine) damaged() bool { return len(m.condition.Load().damageFaults) > 0 }

// serveAndRepair is `tally serve --replace-damaged`, but for damage that no fault explains.
func (p *process) serveAndRepair(signal context.Context, m *machine, config cluster.Config) error {
	for {
		err := p.serve(signal, config)
		damage, found := errors.AsType[*cluster.Damage](err)
		if !found || !p.metDamage.Load() || p.dead.Load() {
			return err
		}
		m.condition.Load().damageFaults.strike()
		m.mayBeNew.Store(true)
		p.repairing.Store(true)
		if err := cluster.Repair(signal, config, damage); err != nil {
			return err
		}
		p.repairing.Store(false)
		p.applied.Store(0)
	}
}

// isBeyondRepair reports whether an exit is one of those that the manual lists for a damaged node.
func isBeyondRepair(err error) bool {
	damage, found := errors.AsType[*cluster.Damage](err)
	return found && (strings.HasPrefix(damage.File, "identity") || strings.Contains(err.Error(), "so change the disk"))
}

// noteRepair reports whether a machine's node has given way to a new one. The voters must have been able to spare it.
func (w *world) noteRepair(m *machine, before cluster.Status) bool {
	if !m.mayBeNew.Swap(false) || before.ID == "" || m.status.ID == before.ID {
		return false
	}
	w.lostAt[before.ID] = time.Now()
	voters := w.committed.Voters
	if !m.status.Repaired || m.status.ClusterID != before.ClusterID {
		w.violate("%s came out of its repair in another cluster, or with no record of it", m)
	} else if left := slices.DeleteFunc(slices.Clone(voters), w.isLost); slices.Contains(voters, before.ID) && len(left) < quorum(len(voters)) {
		w.violate("%s gave up its files, and only %v of %d voters still have theirs", m, w.names(left), len(voters))
	}
	return true
}
