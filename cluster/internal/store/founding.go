package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/hashicorp/raft"
)

// A Seed is the state from which a new cluster of one starts.
type Seed struct {
	Index uint64                // the last log index that the state covers
	Write func(io.Writer) error // writes the state as a snapshot stream
}

// minSeedIndex keeps raft from taking a joiner's empty log for one that entries alone can bring up to date.
const minSeedIndex = 2

// Found makes path, which must be missing or empty, the directory of a new
// cluster of one. It leaves a whole directory or nothing.
func Found(path string, seed Seed) error {
	_, missing := os.Stat(path)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return unusable(path, err)
	}
	f, err := lockFolder(path)
	if err != nil {
		return err
	}
	defer f.handle.Close()
	empty, err := f.survey()
	if err != nil {
		return err
	}
	if !empty {
		return fmt.Errorf("data directory %s is not empty; move it aside, or choose an empty one with --data", path)
	}
	if err = f.found(refoundedIdentity(), &seed); err != nil && missing != nil {
		_ = os.Remove(path)
	}
	return err
}

// Refound replaces the directory's content with that of a new cluster of one,
// and closes it. A crash leaves all of the old or all of the new.
func (d *Dir) Refound(seed Seed) error {
	return errors.Join(d.folder.found(refoundedIdentity(), &seed), d.Close())
}

func refoundedIdentity() Identity {
	return Identity{NodeID: NewID(), ClusterID: NewID(), Refounded: true}
}

// found writes a whole new set of files beside whatever is there, and then
// moves them into place. The staged identity comes last and decides: before it
// exists the others are leftovers, and after that any opener finishes the moves.
func (f *folder) found(identity Identity, seed *Seed) error {
	f.tidy()
	err := f.stage(identity.NodeID, seed)
	if err == nil {
		err = f.writeIdentity(identityFile+stagedSuffix, identity)
	}
	if err == nil {
		return f.finishFounding()
	}
	if _, absent := os.Stat(f.file(identityFile + stagedSuffix)); errors.Is(absent, fs.ErrNotExist) {
		_ = os.Remove(f.file(logFile + stagedSuffix))
		_ = os.Remove(f.file(snapshotFile + stagedSuffix))
	}
	return unwritable(f.path, err)
}

func (f *folder) stage(nodeID string, seed *Seed) error {
	first := head{Owner: ownerOf(nodeID)}
	if seed != nil {
		first.Term, first.Snapshot = 1, position{Index: max(seed.Index, minSeedIndex), Term: 1}
		if err := f.stageSnapshot(nodeID, first.Snapshot, seed.Write); err != nil {
			return err
		}
	}
	if err := createBolt(f.file(logFile+stagedSuffix), first); err != nil {
		return err
	}
	return errors.Join(f.handle.Sync(), f.syncAncestors())
}

func (f *folder) stageSnapshot(nodeID string, at position, write func(io.Writer) error) error {
	alone := raft.Configuration{Servers: []raft.Server{
		{Suffrage: raft.Voter, ID: raft.ServerID(nodeID), Address: raft.ServerAddress(nodeID)},
	}}
	draft, err := newDraft(f.file(snapshotFile+stagedSuffix), newSnapshotHeader(at, alone, at.Index))
	if err != nil {
		return err
	}
	defer draft.file.Close()
	if err := write(draft); err != nil {
		return err
	}
	if err := draft.file.Sync(); err != nil {
		return err
	}
	_, err = checkSnapshot(draft.file)
	return err
}

func (f *folder) finishFounding() error {
	err := f.handle.Sync() // the deciding rename may be a killed process's
	for _, name := range []string{snapshotFile, logFile, identityFile} {
		if err == nil {
			err = f.rename(name+stagedSuffix, name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil // moved before the crash, or a new node's, which has no snapshot
		}
	}
	if err != nil {
		return unwritable(f.path, err)
	}
	return nil
}

// Replay reads the node's state: the snapshot, if there is one, and then each
// command behind it, committed or not. It returns the last entry's index and
// term, 0 if the node holds nothing.
func (d *Dir) Replay(restore func(io.Reader) error, apply func(index uint64, command []byte) error) (last, term uint64, err error) {
	h := d.log.current()
	term = h.Snapshot.Term
	if h.Snapshot.Index > 0 {
		_, stream, err := d.snapshots.Open(h.Snapshot.id())
		if err != nil {
			return 0, 0, err
		}
		defer stream.Close()
		if err := restore(stream); err != nil {
			return 0, 0, fmt.Errorf("loading the snapshot: %w", err)
		}
	}
	for index := h.Snapshot.Index + 1; index <= h.Last; index++ {
		var entry raft.Log
		if err := d.log.file.get(index, &entry); err != nil {
			return 0, 0, unreadable(d.folder.path, logFile, err)
		}
		if term = entry.Term; entry.Type != raft.LogCommand {
			continue
		}
		if err := apply(index, entry.Data); err != nil {
			return 0, 0, fmt.Errorf("replaying entry %d: %w", index, err)
		}
	}
	return h.next() - 1, term, nil
}
