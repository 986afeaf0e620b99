// Package store is a node's data directory: its identity, raft's log and vote, one snapshot, and the ledger's
// tables. All of it is checksummed and survives a power loss at any moment, and all but the
// tables' content is checked when it is opened. Each of the five has a package below this one.
package store

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store/folder"
	"tally/cluster/internal/store/identity"
	"tally/cluster/internal/store/ledgerdb"
	"tally/cluster/internal/store/segments"
	"tally/cluster/internal/store/snapshots"
	"tally/cluster/internal/store/votes"
)

const closeTimeout = 2 * time.Second

// Identity is what a node knows of itself apart from raft.
type Identity = identity.Identity

// NewID returns 32 random hex digits.
func NewID() string { return identity.NewID() }

// entries is a log as far as reading goes, in either directory format.
type entries interface {
	Next() uint64
	GetLog(index uint64, entry *raft.Log) error
	io.Closer
}

// A Dir is an open, locked data directory. It is safe for concurrent use.
type Dir struct {
	folder    *folder.Folder
	snapshots *snapshots.Store
	ledger    *ledgerdb.Files
	entries   entries
	log       *segments.Log // the same as entries; nil, as votes is, if OpenExisting found format 1
	votes     *votes.Store

	saving   folder.Lock // orders SaveIdentity calls
	identity atomic.Pointer[Identity]
}

// Identity returns a copy of the identity last saved.
func (d *Dir) Identity() Identity { return d.identity.Load().Clone() }

// SaveIdentity replaces the identity, atomically and durably.
func (d *Dir) SaveIdentity(changed Identity) error {
	d.saving.Lock()
	defer d.saving.Unlock()
	if err := d.folder.Err(); err != nil {
		return err
	}
	if changed.NodeID != d.identity.Load().NodeID {
		return errors.New("a node's ID can't change")
	}
	if err := identity.Write(d.folder, identity.File, changed); err != nil {
		return d.folder.FailWrite(err)
	}
	d.identity.Store(new(changed.Clone()))
	return nil
}

// Log returns raft's log. It has its own cache.
func (d *Dir) Log() raft.LogStore { return d.log }

// Stable returns the store for raft's term and vote. It takes no other keys.
func (d *Dir) Stable() raft.StableStore { return d.votes }

// Snapshots returns the store for the one snapshot, which must be a stream of package snapshot.
func (d *Dir) Snapshots() raft.SnapshotStore { return d.snapshots }

// SnapshotIndex returns the index of the last entry that the snapshot covers, or 0.
func (d *Dir) SnapshotIndex() uint64 { return d.snapshots.Newest().Index }

// SnapshotTerm returns the term of the last entry that the snapshot covers, or 0.
func (d *Dir) SnapshotTerm() uint64 { return d.snapshots.Newest().Term }

// SnapshotBytes returns the size of the snapshot without its ledger, or 0.
func (d *Dir) SnapshotBytes() int64 { return d.snapshots.Newest().MemoryBytes }

// SnapshotLedger returns the snapshot's checkpoint, to be measured. It may be released at any time.
func (d *Dir) SnapshotLedger() *ledgerdb.Checkpoint { return d.snapshots.Newest().Ledger }

// Ledger returns the ledger's files.
func (d *Dir) Ledger() *ledgerdb.Files { return d.ledger }

// AppendedBytes only rises. It starts at the space that the entries after the snapshot take, and counts padding.
func (d *Dir) AppendedBytes() int64 { return d.log.AppendedBytes() }

// AppendUnsynced returns once entries are readable and their write has been started. It first waits
// for the append before, and every other write of the log or the vote waits for this one.
func (d *Dir) AppendUnsynced(entries []*raft.Log) error { return d.log.AppendUnsynced(entries) }

// AwaitSynced returns once all appended entries up to index are on disk.
func (d *Dir) AwaitSynced(index uint64) error { return d.log.AwaitSynced(index) }

// FirstEntry returns the entry with which each node that bootstraps a cluster begins its log.
func FirstEntry(configuration raft.Configuration) *raft.Log {
	return &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(configuration)}
}

// Bootstrap stores a cluster's first configuration, before raft is started, and
// does nothing if there is a log or a snapshot. It stands in for
// raft.BootstrapCluster, which can't be repeated after a crash between its two writes.
func (d *Dir) Bootstrap(configuration raft.Configuration) error {
	if d.log.Next() > 1 {
		return nil
	}
	if err := d.votes.RaiseTerm(1); err != nil {
		return err
	}
	return d.log.StoreLog(FirstEntry(configuration))
}

// FreeBytes returns the space left on the directory's file system.
func (d *Dir) FreeBytes() (uint64, error) { return d.folder.FreeBytes() }

// WritingSince returns the start of the append or vote write under way, or zero if there is none.
func (d *Dir) WritingSince() time.Time { return d.folder.WritingSince() }

// ObserveSyncs has observe called after each append with the time it took.
func (d *Dir) ObserveSyncs(observe func(time.Duration)) { d.log.ObserveSyncs(observe) }

// Close waits for the writes under way and releases the directory. It doesn't
// wait long for a hung disk: the directory is then released once the disk answers.
func (d *Dir) Close() error {
	if !d.folder.Stop() {
		return nil
	}
	closed := make(chan error, 1)
	go func() { closed <- errors.Join(d.closeFiles(), d.folder.Close()) }()
	select {
	case err := <-closed:
		return err
	case <-time.After(closeTimeout):
		return errors.New("the log did not close in time")
	}
}

func (d *Dir) closeFiles() (err error) {
	d.saving.Lock()
	defer d.saving.Unlock()
	d.ledger.Close()
	if d.entries != nil {
		err = d.entries.Close() // which waits for a vote's write too
	}
	if d.votes != nil {
		err = errors.Join(err, d.votes.Close())
	}
	return err
}
