// Package store is a node's data directory: its identity, raft's log and vote,
// and one snapshot. All of it is checksummed, checked when it is opened, and
// survives a power loss at any moment.
//
// Raft panics when it can't read an entry or store a term. So after reporting
// such a failure, GetLog and SetUint64 end the calling goroutine in place of
// returning. Leave both to raft.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sys/unix"

	"tally/internal/disk"
)

const (
	identityFile = "identity"
	logFile      = "raft.db"
	snapshotFile = "snapshot"
)

// A Dir is an open, locked data directory. It is safe for concurrent use.
type Dir struct {
	folder    *folder
	health    *health
	log       *logStore
	snapshots *snapshotStore

	saving   sync.Mutex // orders SaveIdentity calls, so that mu is never held over a sync
	mu       sync.Mutex
	identity Identity
}

// Options are a directory's settings. Zero fields mean the defaults.
type Options struct {
	Disk         disk.Disk
	SegmentBytes int64
}

// Open creates or opens the directory at path, locks it, and reads and checks
// all of it. It writes nothing to an existing one, except to finish a founding
// that a crash interrupted. fail is called at most once, with the damage or
// write error that is found later; from then on nothing more is stored.
func Open(path string, fail func(error), _ Options) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, unusable(path, err)
	}
	return open(path, fail, func(f *folder) error { return f.found(Identity{NodeID: NewID()}, nil) })
}

// OpenExisting opens a directory that a node has used, for offline work.
func OpenExisting(path string) (*Dir, error) {
	return open(path, func(error) {}, func(*folder) error {
		return fmt.Errorf("data directory %s holds no data", path)
	})
}

func open(path string, fail func(error), ifEmpty func(*folder) error) (*Dir, error) {
	f, err := lockFolder(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{folder: f, health: &health{path: path, report: fail}}
	empty, err := f.survey()
	if err == nil && empty {
		err = ifEmpty(f)
	}
	if err == nil {
		err = d.load()
	}
	if err != nil {
		_ = f.handle.Close()
		return nil, err
	}
	return d, nil
}

func (d *Dir) load() (err error) {
	if d.identity, err = d.folder.readIdentity(identityFile); err != nil {
		return err
	}
	// What a killed process left may be only in the page cache, and the node is about to vouch for it.
	if err := errors.Join(syncPath(d.folder.file(logFile)), d.folder.handle.Sync()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unwritable(d.folder.path, err)
	}
	d.snapshots = &snapshotStore{folder: d.folder, health: d.health}
	newest, err := d.snapshots.load()
	if err != nil {
		return unreadable(d.folder.path, snapshotFile, err)
	}
	if d.log, err = openLog(d.folder.file(logFile), d.identity.NodeID, newest, d.health); err != nil {
		return unreadable(d.folder.path, logFile, err)
	}
	d.snapshots.log = d.log
	return nil
}

// Log returns raft's log. It has its own cache.
func (d *Dir) Log() raft.LogStore { return d.log }

// Stable returns the store for raft's term and vote. It takes no other keys.
func (d *Dir) Stable() raft.StableStore { return &d.log.votes }

// Snapshots returns the store for the one snapshot, which must be a stream of package snapshot.
func (d *Dir) Snapshots() raft.SnapshotStore { return d.snapshots }

// SnapshotIndex returns the index of the last entry that the snapshot covers, or 0.
func (d *Dir) SnapshotIndex() uint64 { return d.log.current().Snapshot.Index }

// SnapshotTerm returns the term of the last entry that the snapshot covers, or 0.
func (d *Dir) SnapshotTerm() uint64 { return d.log.current().Snapshot.Term }

// SnapshotBytes returns the size of the snapshot's stream, or 0.
func (d *Dir) SnapshotBytes() int64 {
	if newest := d.snapshots.newest.Load(); newest != nil {
		return newest.streamBytes
	}
	return 0
}

// LogBytes returns the log's size on disk.
func (d *Dir) LogBytes() int64 {
	info, err := os.Stat(d.folder.file(logFile))
	if err != nil {
		return 0
	}
	return info.Size()
}

// AppendedBytes counts what the log held when it was opened and all appends since. It only rises.
func (d *Dir) AppendedBytes() int64 { return d.log.appended.Load() }

// AppendUnsynced appends entries, which AwaitSynced then waits for.
func (d *Dir) AppendUnsynced(entries []*raft.Log) error { return d.log.StoreLogs(entries) }

// AwaitSynced returns once all appended entries up to index are on disk, as this log's always are.
func (d *Dir) AwaitSynced(uint64) error { return nil }

// Bootstrap stores a cluster's first configuration, before raft is started, and
// does nothing if there is a log or a snapshot. It stands in for
// raft.BootstrapCluster, whose two writes a crash can part for good.
func (d *Dir) Bootstrap(configuration raft.Configuration) error {
	return d.log.bootstrap(configuration)
}

// FreeBytes returns the space left on the directory's file system.
func (d *Dir) FreeBytes() (uint64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(d.folder.path, &stat); err != nil {
		return 0, fmt.Errorf("free space of %s: %w", d.folder.path, err)
	}
	return stat.Bavail * uint64(stat.Bsize), nil
}

// WritingSince returns the start of the log or vote write under way, or zero if there is none.
func (d *Dir) WritingSince() time.Time {
	if since := d.log.writingSince.Load(); since != nil {
		return *since
	}
	return time.Time{}
}

// ObserveSyncs has observe called after each append with the time it took.
func (d *Dir) ObserveSyncs(observe func(time.Duration)) { d.log.observe.Store(&observe) }

// Close releases the directory. It doesn't wait long for a hung disk.
func (d *Dir) Close() error {
	if d.health.closed.Swap(true) {
		return nil
	}
	return errors.Join(d.log.file.close(), d.folder.handle.Close())
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
