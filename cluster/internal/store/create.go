package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store/folder"
	"tally/cluster/internal/store/identity"
	"tally/cluster/internal/store/ledgerdb"
	"tally/cluster/internal/store/release1"
	"tally/cluster/internal/store/segments"
	"tally/cluster/internal/store/snapshots"
	"tally/cluster/internal/store/votes"
	"tally/internal/disk"
)

const (
	stagedSuffix = ".next" // ends the name of a file that create has yet to move into place
	// minSeedIndex keeps raft from taking a joiner's empty log for one that entries alone can bring up to date.
	minSeedIndex = 2
)

// stagedFiles lists what create may stage in either format, in the order of the moves.
func stagedFiles() []string {
	return []string{snapshots.File, release1.File, segments.File, votes.File, identity.File}
}

// A Seed is the state from which a new cluster of one starts.
type Seed struct {
	Index  uint64                // the last log index that the state covers
	Write  func(io.Writer) error // writes the state but for its ledger, as a snapshot stream
	Ledger *ledgerdb.Checkpoint  // in this directory's files; nil if it is empty
}

// Restore makes path, which must be missing or empty, the directory of a new
// cluster of one. load is given an empty ledger in it. It leaves a whole directory or nothing. segmentBytes is as in Options.
func Restore(path string, load func(*ledgerdb.Store) (Seed, error), segmentBytes int64) error {
	_, missing := os.Stat(path)
	if err := (disk.Real{}).MakeDir(path); err != nil {
		return folder.Unusable(path, err)
	}
	f, err := folder.Open(disk.Real{}, path, func(error) {})
	if err != nil {
		return err
	}
	defer f.Close()
	empty, err := survey(f)
	if err != nil {
		return err
	}
	if !empty {
		return fmt.Errorf("data directory %s is not empty; move it aside, or choose an empty one with --data", path)
	}
	if err = createFrom(f, load, segmentBytes); err != nil && missing != nil {
		_ = os.Remove(path)
	}
	return err
}

func createFrom(f *folder.Folder, load func(*ledgerdb.Store) (Seed, error), segmentBytes int64) error {
	f.RemoveIf(ledgerdb.IsTable) // those of a restore that was killed
	tables := ledgerdb.New(f, 0)
	defer tables.Close()
	ledger := tables.NewStore()
	seed, err := load(ledger)
	ledger.Close()
	if err == nil {
		err = create(f, restoredIdentity(), &seed, segmentBytes)
	}
	if names, unlisted := f.Names(); err != nil && unlisted == nil && !slices.ContainsFunc(names, isIdentity) {
		f.RemoveIf(ledgerdb.IsTable)
	}
	return err
}

func isIdentity(name string) bool { return name == identity.File || name == identity.File+stagedSuffix }

// Recover closes the directory and replaces its content with that of a new
// cluster of one. A crash leaves all of the old or all of the new.
func (d *Dir) Recover(seed Seed) error {
	if !d.folder.Stop() {
		return d.folder.Err()
	}
	defer d.folder.Close()
	if err := d.closeFiles(); err != nil {
		return err
	}
	if err := create(d.folder, restoredIdentity(), &seed, 0); err != nil {
		return err
	}
	d.folder.RemoveIf(func(name string) bool {
		return segments.IsSegment(name) || name == release1.File || ledgerdb.IsTable(name) && !seed.Ledger.Lists(name)
	})
	return nil
}

func restoredIdentity() Identity {
	return Identity{NodeID: NewID(), ClusterID: NewID(), Restored: true}
}

// create writes a whole new set of files beside whatever is there, and then
// moves them into place. The staged identity comes last and decides: before it
// exists the others are leftovers, and after that any opener finishes the moves.
func create(f *folder.Folder, self Identity, seed *Seed, segmentBytes int64) error {
	f.RemoveIf(isUnfinished)
	err := stage(f, self.NodeID, seed, segmentBytes)
	if err == nil {
		err = identity.Write(f, identity.File+stagedSuffix, self)
	}
	if err == nil {
		return finishCreating(f)
	}
	if names, unlisted := f.Names(); unlisted == nil && !slices.Contains(names, identity.File+stagedSuffix) {
		f.RemoveIf(isUnfinished)
	}
	return f.Unwritable(err)
}

func stage(f *folder.Folder, nodeID string, seed *Seed, segmentBytes int64) error {
	// A leftover that stayed would be moved into place with the rest.
	if names, err := f.Names(); err != nil || slices.ContainsFunc(names, isUnfinished) {
		return errors.Join(errors.New("an unfinished file can't be removed"), err)
	}
	var meta raft.SnapshotMeta
	if seed != nil {
		meta.Index, meta.Term = max(seed.Index, minSeedIndex), 1
		meta.ConfigurationIndex = meta.Index
		meta.Configuration.Servers = []raft.Server{{Suffrage: raft.Voter, ID: raft.ServerID(nodeID), Address: raft.ServerAddress(nodeID)}}
		if err := snapshots.Create(f, snapshots.File+stagedSuffix, meta, seed.Ledger, seed.Write); err != nil {
			return err
		}
	}
	owner := folder.Owner(nodeID)
	if err := votes.Create(f, votes.File+stagedSuffix, votes.State{Owner: owner, Term: meta.Term}); err != nil {
		return err
	}
	return segments.Create(f, segments.File+stagedSuffix, owner, segmentBytes, meta.Index+1, meta.Index) // which syncs the directory
}

func finishCreating(f *folder.Folder) error {
	err := f.Sync() // the deciding rename may be a killed process's
	for _, name := range stagedFiles() {
		if err == nil {
			err = f.Replace(name+stagedSuffix, name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil // moved before the crash, or never staged
		}
	}
	if err != nil {
		return f.Unwritable(err)
	}
	return nil
}

// OpenLedger gives a store that starts as the snapshot's ledger, for Replay.
func (d *Dir) OpenLedger() (*ledgerdb.Store, error) { return d.ledger.Open(d.SnapshotLedger()) }

// Replay reads the node's state: the snapshot's stream, if there is one, and then each
// command behind it, committed or not. It returns the last entry's index and
// term, 0 if the node holds nothing.
func (d *Dir) Replay(restore func(io.Reader) error, apply func(index uint64, command []byte) error) (last, term uint64, err error) {
	newest := d.snapshots.Newest()
	if newest.Index > 0 {
		_, opened, err := d.snapshots.OpenParts(newest.ID)
		if err != nil {
			return 0, 0, err
		}
		defer opened.Close()
		if err := restore(opened.Memory); err != nil {
			return 0, 0, opened.Explain(fmt.Errorf("loading the snapshot: %w", err))
		}
	}
	entry := raft.Log{Index: newest.Index, Term: newest.Term}
	for index := newest.Index + 1; index < d.entries.Next(); index++ {
		if err := d.entries.GetLog(index, &entry); err != nil {
			return 0, 0, err
		}
		if entry.Type != raft.LogCommand {
			continue
		}
		if err := apply(index, entry.Data); err != nil {
			return 0, 0, fmt.Errorf("replaying entry %d: %w", index, err)
		}
	}
	return entry.Index, entry.Term, nil
}
