package cluster

import (
	"fmt"
	"io"

	"tally/cluster/internal/store"
	"tally/fsm"
)

// Refounding describes the state from which Restore or Recover starts a new cluster of one.
type Refounding struct {
	ClockMs       int64    // the state's clock: no later write is in it
	Keys          int      // in all databases
	Index         uint64   // the last log entry that the state holds
	Term          uint64   // of the log's last entry, which ranks survivors before Index does; 0 for a backup
	FormerMembers []string // by name; the new cluster has none of them
}

// Restore makes dataDir, which must be missing or empty, the directory of a new
// cluster of one that holds the backup's data. It decodes all of the backup
// before it writes, and leaves a whole directory or nothing.
func Restore(backup io.Reader, dataDir string) (Refounding, error) {
	machine := fsm.New()
	if err := machine.Restore(backup); err != nil {
		return Refounding{}, fmt.Errorf("reading the backup: %w", err)
	}
	if err := store.Restore(dataDir, refoundingSeed(machine), 0); err != nil {
		return Refounding{}, err
	}
	return describeRefounding(machine, 0), nil
}

func refoundingSeed(machine *fsm.Machine) store.Seed {
	return store.Seed{Index: machine.Index(), Write: machine.Snapshot().WithoutMembers().Write}
}

func describeRefounding(machine *fsm.Machine, term uint64) Refounding {
	stats := machine.Stats()
	refounding := Refounding{ClockMs: stats.ClockMs, Index: stats.Index, Term: term}
	for _, database := range stats.Databases {
		refounding.Keys += database.Keys
	}
	for _, member := range machine.Members() {
		refounding.FormerMembers = append(refounding.FormerMembers, member.Name)
	}
	return refounding
}
