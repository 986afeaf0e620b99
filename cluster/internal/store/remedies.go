package store

import (
	"errors"
	"runtime"

	"github.com/hashicorp/raft"
)

// A remediedLog keeps raft from panicking over an entry that can't be read, and
// gives a follower a stand-in for the last entry of its snapshot, whose term it looks for in the log.
type remediedLog struct {
	raft.LogStore
	dir *Dir
}

func (l remediedLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.LogStore.GetLog(index, entry)
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		runtime.Goexit() // the failure has been reported
	}
	if newest := l.dir.snapshots.Newest(); err != nil && index == newest.Index && index >= minSeedIndex && l.dir.folder.Err() == nil {
		*entry, err = raft.Log{Index: index, Term: newest.Term, Type: raft.LogNoop}, nil
	}
	return err
}

// remediedVotes keeps raft from panicking over a term that can't be stored.
type remediedVotes struct{ raft.StableStore }

func (v remediedVotes) SetUint64(key []byte, value uint64) error {
	if v.StableStore.SetUint64(key, value) != nil {
		runtime.Goexit() // the failure has been reported
	}
	return nil
}

// adoptOrStop is d.log.Adopt, but stops the node if the snapshot replaces a tail that reaches it.
// Raft keeps the dropped tail's end in memory, and would ask for this snapshot again and again.
func (d *Dir) adoptOrStop(index, term uint64) error {
	before, _ := d.log.LastIndex()
	err := d.log.Adopt(index, term)
	if after, _ := d.log.LastIndex(); err == nil && before >= index && after == 0 {
		return d.folder.Fail(errors.New("the leader's snapshot has replaced entries that were never committed; nothing is lost: start the node again"))
	}
	return err
}
