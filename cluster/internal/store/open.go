package store

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"tally/cluster/internal/store/folder"
	"tally/cluster/internal/store/identity"
	"tally/cluster/internal/store/ledgerdb"
	"tally/cluster/internal/store/release1"
	"tally/cluster/internal/store/segments"
	"tally/cluster/internal/store/snapshots"
	"tally/cluster/internal/store/votes"
	"tally/internal/disk"
)

// Options are a directory's settings. Zero fields mean the defaults.
type Options struct {
	Disk          disk.Disk
	SegmentBytes  int64 // of a log that is made now; one that exists keeps its own
	MemtableBytes int64 // of the ledger
}

// Open creates or opens the directory at path, locks it, and reads and checks
// all of it. It converts one of format 1; any other opens on a full disk too.
// fail is called at most once, with the damage or write error that is found
// later; from then on nothing more is stored.
func Open(path string, fail func(error), options Options) (*Dir, error) {
	if options.Disk == nil {
		options.Disk = disk.Real{}
	}
	if err := options.Disk.MakeDir(path); err != nil {
		return nil, folder.Unusable(path, err)
	}
	opened := false // until then, a failure is returned
	d, err := open(options, path, func(err error) {
		if opened {
			fail(err)
		}
	}, func(f *folder.Folder) error { return create(f, Identity{NodeID: NewID()}, nil, options.SegmentBytes) })
	if err != nil {
		return nil, err
	}
	if old, ok := d.entries.(*release1.Log); ok {
		if err := d.convert(old, options.SegmentBytes); err != nil {
			_ = d.Close()
			return nil, err
		}
	}
	d.folder.RemoveIf(func(name string) bool {
		return isUnfinished(name) || d.log.Unlisted(name) || d.ledger.IsLeftover(name) || name == release1.File
	})
	opened = true
	return d, nil
}

// OpenExisting opens a directory that a node has used, in either format, for
// Replay and Recover. It changes nothing, except to finish a create or a repair that a crash interrupted.
func OpenExisting(path string) (*Dir, error) { return openExisting(disk.Real{}, path) }

func openExisting(on disk.Disk, path string) (*Dir, error) {
	return open(Options{Disk: on}, path, func(error) {}, func(*folder.Folder) error {
		return fmt.Errorf("data directory %s holds no data", path)
	})
}

func open(options Options, path string, fail func(error), ifEmpty func(*folder.Folder) error) (*Dir, error) {
	f, err := folder.Open(options.Disk, path, fail)
	if err != nil {
		return nil, err
	}
	d := &Dir{folder: f, ledger: ledgerdb.New(f, options.MemtableBytes), saving: folder.NewLock()}
	empty, err := survey(f)
	if err == nil && empty {
		err = ifEmpty(f)
	} else if err == nil {
		err = finishReplacing(f, options.SegmentBytes)
	}
	if err == nil {
		err = d.load()
	}
	if err != nil {
		_ = d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Dir) load() error {
	self, format, err := identity.Read(d.folder, identity.File)
	if err != nil {
		return err
	}
	d.identity.Store(&self)
	// What a killed process renamed may be only in the page cache, and the node is about to vouch for it.
	if err := d.folder.Sync(); err != nil {
		return d.folder.Unwritable(err)
	}
	if d.snapshots, err = snapshots.Open(d.folder, d.ledger, func(index, term uint64) error { return d.log.Adopt(index, term) }); err != nil {
		return err
	}
	if format == identity.Format {
		return d.openLogAndVotes()
	}
	old, err := release1.Open(d.folder, d.owner(), d.SnapshotIndex(), d.SnapshotTerm())
	if err == nil {
		d.entries = old
	}
	return err
}

func (d *Dir) owner() uint32 { return folder.Owner(d.identity.Load().NodeID) }

func (d *Dir) openLogAndVotes() (err error) {
	if d.log, err = segments.Open(d.folder, d.owner(), d.SnapshotIndex(), d.SnapshotTerm()); err != nil {
		return err
	}
	d.entries = d.log
	d.votes, err = votes.Open(d.folder, d.owner())
	return err
}

// survey reports whether the folder is free for a new node, and refuses one that is neither that nor a node's.
func survey(f *folder.Folder) (empty bool, err error) {
	names, err := f.Names()
	if err != nil {
		return false, folder.Unusable(f.Path, err)
	}
	if slices.Contains(names, identity.File+stagedSuffix) {
		if _, _, err := identity.Read(f, identity.File+stagedSuffix); err != nil {
			return false, err
		}
		return false, finishCreating(f)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return isUnfinished(name) || ledgerdb.IsTable(name) || name == "lost+found" })
	switch {
	case len(names) == 0:
		return true, nil
	case slices.Contains(names, identity.File):
		return false, nil
	case slices.Contains(names, votes.File) || slices.Contains(names, snapshots.File) || slices.Contains(names, release1.File):
		return false, f.Unreadable(identity.File, fs.ErrNotExist)
	}
	return false, fmt.Errorf("data directory %s is not empty and not Tally's (it holds %q); choose an empty one with --data", f.Path, slices.Min(names))
}

// isUnfinished reports whether name is that of a file that was never moved into place.
func isUnfinished(name string) bool {
	final := strings.TrimSuffix(strings.TrimSuffix(name, folder.TempSuffix), stagedSuffix)
	return snapshots.IsDraft(name) || final != name && slices.Contains(stagedFiles(), final)
}
