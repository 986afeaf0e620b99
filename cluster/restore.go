package cluster

import (
	"fmt"
	"io"

	"tally/cluster/internal/consensus"
	"tally/cluster/internal/store"
	"tally/cluster/internal/store/ledgerdb"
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
// cluster of one that holds the backup's data. It leaves a whole directory or nothing.
func Restore(backup io.Reader, dataDir string) (Refounding, error) {
	machine := fsm.New()
	err := store.Restore(dataDir, func(ledger *ledgerdb.Store) (store.Seed, error) {
		if err := machine.RestoreInto(backup, ledger); err != nil {
			return store.Seed{}, fmt.Errorf("reading the backup: %w", err)
		}
		return refoundingSeed(machine, ledger, "restore")
	}, 0)
	if err != nil {
		return Refounding{}, err
	}
	return describeRefounding(machine, 0), nil
}

func refoundingSeed(machine *fsm.Machine, ledger *ledgerdb.Store, action string) (store.Seed, error) {
	if err := auditRefounding(machine, action); err != nil {
		return store.Seed{}, err
	}
	checkpoint, err := ledger.Checkpoint()
	return store.Seed{Index: machine.Index(), Write: consensus.FreezeMemory(machine).WithoutMembers().WriteMemory, Ledger: checkpoint}, err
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
