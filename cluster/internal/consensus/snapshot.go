package consensus

import (
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store/ledgerdb"
	"tally/cluster/internal/store/snapshots"
	"tally/fsm"
)

// FreezeMemory gives a snapshot that is good for WriteMemory only, and needs no closing.
func FreezeMemory(machine *fsm.Machine) *fsm.Snapshot {
	snapshot := machine.Snapshot()
	snapshot.Close()
	return snapshot
}

// Snapshot runs between two entries, so the memory and the ledger are frozen at the same one.
func (r *replica) Snapshot() (raft.FSMSnapshot, error) {
	if err := r.failure(); err != nil {
		return nil, err
	}
	checkpoint, err := r.ledger.Load().Checkpoint()
	if err != nil {
		return nil, err
	}
	return persister{r, FreezeMemory(r.machine), checkpoint}, nil
}

// persister writes one snapshot, beside the apply goroutine.
type persister struct {
	replica *replica
	memory  *fsm.Snapshot
	ledger  *ledgerdb.Checkpoint
}

func (p persister) Persist(sink raft.SnapshotSink) error {
	out := p.replica.pace(sink)
	if err := sink.(*snapshots.Sink).SetLedger(p.ledger, out); err != nil {
		return err
	}
	return p.memory.WriteMemory(out)
}

func (p persister) Release() { p.ledger.Release() }

func (r *replica) Restore(source io.ReadCloser) error {
	// The configuration comes first: it may be ahead of the state, and never behind.
	if stored, _ := r.dir.Snapshots().List(); len(stored) > 0 {
		r.configuration.Store(new(configurationOf(stored[0].Configuration, stored[0].ConfigurationIndex)))
	}
	snapshot := source.(raft.ReadCloserWrapper).WrappedReadCloser().(*snapshots.Opened)
	if err := r.load(snapshot); err != nil {
		return r.breakDown(snapshot.Explain(fmt.Errorf("cannot load the snapshot: %w", err)))
	}
	return nil
}

func (r *replica) load(snapshot *snapshots.Opened) error {
	ledger, err := r.dir.Ledger().Open(snapshot.Ledger)
	if err != nil {
		return err
	}
	if err = r.machine.RestoreBeside(snapshot.Memory, ledger); err == nil {
		ledger = r.ledger.Swap(ledger)
	}
	go ledger.Close() // whichever the machine doesn't use; removing its tables takes a while
	return err
}
