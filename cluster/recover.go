package cluster

import (
	"fmt"

	"tally/cluster/internal/store"
	"tally/fsm"
)

// Recover makes the stopped node in dataDir a new cluster of one, under new
// node and cluster IDs, so that its former peers can't disturb it. It keeps all
// of the node's log, including entries that were never committed; writes that
// had not reached this node are lost. A crash leaves the directory either as it
// was or recovered.
func Recover(dataDir string) (Refounding, error) {
	dir, machine, term, err := replayDirectory(dataDir)
	if err != nil {
		return Refounding{}, err
	}
	if err := dir.Recover(refoundingSeed(machine)); err != nil {
		return Refounding{}, err
	}
	return describeRefounding(machine, term), nil
}

// PreviewRecover tells what Recover would keep, and changes nothing.
func PreviewRecover(dataDir string) (Refounding, error) {
	dir, machine, term, err := replayDirectory(dataDir)
	if err != nil {
		return Refounding{}, err
	}
	return describeRefounding(machine, term), dir.Close()
}

// replayDirectory returns the open directory and the state and term at the end of its log.
func replayDirectory(dataDir string) (*store.Dir, *fsm.Machine, uint64, error) {
	dir, err := store.OpenExisting(dataDir)
	if err != nil {
		return nil, nil, 0, err
	}
	machine := fsm.New()
	last, term, err := dir.Replay(machine.Restore, func(index uint64, command []byte) error {
		_, err := machine.Apply(index, command)
		return err
	})
	if err == nil && last == 0 {
		err = fmt.Errorf("data directory %s holds no data: its node never joined a cluster", dataDir)
	}
	if err != nil {
		_ = dir.Close()
		return nil, nil, 0, err
	}
	return dir, machine, term, nil
}
