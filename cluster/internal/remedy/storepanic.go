package remedy

import (
	"errors"
	"runtime"

	"github.com/hashicorp/raft"
)

// Raft panics when it can't read an entry or store a term. The store has reported the failure by then, and the node is
// about to stop with one clear line. So these wrappers end the calling goroutine in place of returning the error.

// ErrStore means that a store failed while raft was starting.
var ErrStore = errors.New("the data directory failed")

type exitingLog struct{ raft.LogStore }

func (l exitingLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.LogStore.GetLog(index, entry)
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		runtime.Goexit()
	}
	return err
}

type exitingVotes struct{ raft.StableStore }

func (v exitingVotes) SetUint64(key []byte, value uint64) error {
	if v.StableStore.SetUint64(key, value) != nil {
		runtime.Goexit()
	}
	return nil
}

// newRaft calls NewRaft on a goroutine of its own, since the stores may end it.
func newRaft(settings *raft.Config, fsm raft.FSM, log raft.LogStore, votes raft.StableStore, snapshots raft.SnapshotStore, t Transport) (r *raft.Raft, err error) {
	err = ErrStore
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		r, err = raft.NewRaft(settings, fsm, log, votes, snapshots, t)
	}()
	<-ended
	return r, err
}
