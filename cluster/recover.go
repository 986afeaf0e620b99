package cluster

import (
	"fmt"
	"io"

	"tally/cluster/internal/store"
	"tally/cluster/internal/store/ledgerdb"
	"tally/fsm"
)

// Recover makes the stopped node in dataDir a new cluster of one, under new
// node and cluster IDs, so that its former peers can't disturb it. It keeps all
// of the node's log, including entries that were never committed; writes that
// had not reached this node are lost. A crash leaves the directory either as it
// was or recovered.
func Recover(dataDir string) (Refounding, error) {
	r, err := replayDirectory(dataDir)
	if err != nil {
		return Refounding{}, err
	}
	seed, err := refoundingSeed(r.machine, r.ledger, "recover")
	if err != nil {
		_ = r.close()
		return Refounding{}, err
	}
	if err := r.dir.Recover(seed); err != nil {
		return Refounding{}, err
	}
	return describeRefounding(r.machine, r.term), nil
}

// PreviewRecover tells what Recover would keep, and changes nothing.
func PreviewRecover(dataDir string) (Refounding, error) {
	r, err := replayDirectory(dataDir)
	if err != nil {
		return Refounding{}, err
	}
	return describeRefounding(r.machine, r.term), r.close()
}

// replayed is an open directory, and the state and term at the end of its log.
type replayed struct {
	dir     *store.Dir
	ledger  *ledgerdb.Store
	machine *fsm.Machine
	term    uint64
}

// close removes the tables that replaying has made.
func (r replayed) close() error {
	if r.ledger != nil {
		r.ledger.Close()
	}
	return r.dir.Close()
}

func replayDirectory(dataDir string) (r replayed, err error) {
	if r.dir, err = store.OpenExisting(dataDir); err != nil {
		return r, err
	}
	var last uint64
	if r.ledger, err = r.dir.OpenLedger(); err == nil {
		r.machine = fsm.NewWithLedger(r.ledger)
		restore := func(stream io.Reader) error { return r.machine.RestoreBeside(stream, r.ledger) }
		last, r.term, err = r.dir.Replay(restore, func(index uint64, command []byte) error {
			_, err := r.machine.Apply(index, command)
			return err
		})
	}
	if err == nil && last == 0 {
		err = fmt.Errorf("data directory %s holds no data: its node never joined a cluster", dataDir)
	}
	if err != nil {
		_ = r.close()
	}
	return r, err
}
