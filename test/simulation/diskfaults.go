package simulation

import (
	"math/rand/v2"
	"strings"

	"tally/internal/simdisk"
	"tally/test/simulation/scenario"
)

// trapOdds makes a trap pass over some operations, so that it springs at any point of a sequence.
const trapOdds = 3

func (w *world) slowDisk(f *fault, m *machine) {
	w.impose(f, m, nil, func(c *condition) {
		c.syncTime = max(c.syncTime, f.Amount)
		c.syncFaults = append(c.syncFaults, f)
	})
}

func (w *world) hangDisk(f *fault, m *machine) {
	w.impose(f, m, nil, func(c *condition) {
		c.diskHung = true
		c.hangFaults = append(c.hangFaults, f)
	})
}

// shrinkDisk leaves no room at all, or less than --min-free-disk. Only the first may stop a node.
func (w *world) shrinkDisk(f *fault, m *machine) {
	full, capacity := f.Verb == scenario.FillDisk, m.disk.UsedBytes()
	if !full {
		capacity += diskHeadroomBytes + w.random.Int64N(minFreeDiskBytes-diskHeadroomBytes)
	}
	w.impose(f, m, nil, func(c *condition) {
		c.capacityBytes, c.diskFull = min(c.capacityBytes, capacity), c.diskFull || full
		c.spaceFaults = append(c.spaceFaults, f)
	})
}

// setTrap has a machine crash or lose power in the midst of a certain kind of work, if that comes while the step lasts.
func (w *world) setTrap(f *fault, m *machine) {
	w.impose(f, m, nil, func(c *condition) { c.traps = append(c.traps, f) })
}

// beforeDiskOp runs on the node's goroutine.
func (m *machine) beforeDiskOp(op simdisk.Op) {
	c := m.condition.Load()
	if c.hangFaults.strike(); op.Kind == simdisk.Sync {
		c.syncFaults.strike()
	}
	// A snapshot that sets the node back may undo less than has been applied since the director last looked.
	if p := m.process.Load(); p != nil && op.Kind == simdisk.Create && momentOf(op) == scenario.MomentSnapshot {
		if node := p.node.Load(); node != nil {
			snapshot := node.LocalSnapshot()
			p.applied.Store(snapshot.Index())
			snapshot.Close()
		}
	}
	for _, trap := range c.traps {
		if !trap.struck.Load() && momentOf(op) == trap.Word && rand.IntN(trapOdds) == 0 && m.kill(trap.Verb == scenario.PowerLossAt) {
			trap.journal.note("%v springs on %s before it can %s %s", trap.Step, m, op.Kind, op.Name)
			trap.strike()
		}
	}
}

func momentOf(op simdisk.Op) string {
	switch {
	case strings.HasPrefix(op.Name, "damaged."):
		return scenario.MomentRepair
	case strings.HasPrefix(op.Name, "snapshot"), strings.HasPrefix(op.Name, "ledger-"):
		return scenario.MomentSnapshot
	case strings.HasPrefix(op.Name, "vote"):
		return scenario.MomentVote
	case strings.HasPrefix(op.Name, "identity"):
		return scenario.MomentIdentity
	case strings.HasPrefix(op.Name, "log-") && (op.Kind == simdisk.Write || op.Kind == simdisk.Sync):
		return scenario.MomentAppend
	}
	return scenario.MomentCompaction // segments come and go, and the directory is synced
}
