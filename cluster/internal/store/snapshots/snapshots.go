// Package snapshots is raft's snapshot store. It keeps one snapshot, in one file
// that a rename replaces. An older one would be of no use, since the log behind it is gone.
//
// The file holds the part of the state that is in memory, and lists the ledger's tables at the same entry.
// Another node is sent the same, with the tables' content behind the listing.
package snapshots

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store/folder"
	"tally/cluster/internal/store/ledgerdb"
	"tally/internal/disk"
)

// File is the name of the snapshot's file.
const File = "snapshot"

// IsDraft reports whether name is that of an unfinished snapshot.
func IsDraft(name string) bool {
	return strings.HasPrefix(name, File+"-") && strings.HasSuffix(name, folder.TempSuffix)
}

// A Store is a raft.SnapshotStore for streams of package snapshot.
type Store struct {
	folder *folder.Folder
	tables *ledgerdb.Files
	stored func(index, term uint64) error

	replacing folder.Lock            // held while the file and newest may disagree
	newest    atomic.Pointer[Stored] // zero if there is none; its index never falls
}

// Stored describes a snapshot. Its Size is what another node would be sent.
type Stored struct {
	raft.SnapshotMeta
	MemoryBytes int64                // the size of its stream
	Ledger      *ledgerdb.Checkpoint // held until the snapshot is replaced
}

func describe(c contents, ledger *ledgerdb.Checkpoint) *Stored {
	c.meta.Size = c.listing.Bytes + ledger.TableBytes() + c.streamBytes
	return &Stored{c.meta, c.streamBytes, ledger}
}

// Open checks the snapshot, if there is one. stored is called with the last entry of each new one, once that is on disk.
func Open(f *folder.Folder, tables *ledgerdb.Files, stored func(index, term uint64) error) (*Store, error) {
	var found contents
	file, err := f.Open(File)
	if err == nil {
		defer file.Close()
		found, err = check(file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // the log knows whether there should be one
		return nil, f.Unreadable(File, err)
	}
	ledger, err := tables.Load(found.listing)
	if err != nil {
		return nil, err
	}
	s := &Store{folder: f, tables: tables, stored: stored, replacing: folder.NewLock()}
	s.newest.Store(describe(found, ledger))
	return s, nil
}

// Newest describes the snapshot, or is zero if there is none.
func (s *Store) Newest() Stored { return *s.newest.Load() }

// List gives the snapshot, if there is one.
func (s *Store) List() ([]*raft.SnapshotMeta, error) {
	newest := s.Newest().SnapshotMeta
	if newest.ID == "" {
		return nil, nil
	}
	newest.Configuration = newest.Configuration.Clone()
	return []*raft.SnapshotMeta{&newest}, nil
}

// An Opened is a snapshot that stays readable until it is closed. Read gives what another node is sent.
type Opened struct {
	io.Reader
	Memory io.Reader // its stream alone
	Ledger *ledgerdb.Checkpoint
	close  func() error
	check  func() (contents, error)
}

// Explain gives the cause of an error in reading the snapshot: the file's damage, if it has gone bad since it was opened.
func (o *Opened) Explain(err error) error {
	_, damage := o.check()
	return cmp.Or(damage, err)
}

// Close may be called more than once.
func (o *Opened) Close() error { return o.close() }

// Open gives an *Opened. It checks all of the file before it hands out a byte, and each table as it is read.
func (s *Store) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, opened, err := s.OpenParts(id)
	if err != nil {
		return nil, nil, err
	}
	return meta, opened, nil
}

// OpenParts is Open for this node's own use.
func (s *Store) OpenParts(id string) (*raft.SnapshotMeta, *Opened, error) {
	file, ledger, err := s.hold(id)
	if err != nil {
		return nil, nil, err
	}
	opened := &Opened{Ledger: ledger, close: sync.OnceValue(func() error {
		ledger.Release()
		return file.Close()
	})}
	opened.check = func() (contents, error) { return s.checkStored(file, id) }
	c, err := opened.check()
	if err != nil {
		_ = opened.Close()
		return nil, nil, err
	}
	opened.Memory = io.NewSectionReader(file, c.streamOffset, c.streamBytes)
	opened.Reader = io.MultiReader(io.NewSectionReader(file, c.streamOffset-c.listing.Bytes, c.listing.Bytes),
		ledger.Tables(), io.NewSectionReader(file, c.streamOffset, c.streamBytes))
	return &describe(c, ledger).SnapshotMeta, opened, nil
}

// checkStored stops the node unless file is the snapshot of that ID, and whole.
func (s *Store) checkStored(file io.ReaderAt, id string) (contents, error) {
	c, err := check(file)
	if err == nil && c.meta.ID != id {
		err = errors.New("it is not the one that was stored")
	}
	if err != nil {
		return c, s.folder.Fail(s.folder.Unreadable(File, err))
	}
	return c, nil
}

func (s *Store) hold(id string) (disk.File, *ledgerdb.Checkpoint, error) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	newest := s.Newest()
	if newest.ID != id {
		return nil, nil, fmt.Errorf("snapshot %s has been replaced", id)
	}
	file, err := s.folder.Open(File)
	if errors.Is(err, fs.ErrNotExist) {
		err = s.folder.Fail(s.folder.Unreadable(File, err))
	}
	if err != nil {
		return nil, nil, err
	}
	newest.Ledger.Hold()
	return file, newest.Ledger, nil
}

// Create begins a snapshot, which replaces the stored one when the sink is closed.
func (s *Store) Create(_ raft.SnapshotVersion, index, term uint64, configuration raft.Configuration,
	configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	if err := s.folder.Err(); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s-%016x%s", File, rand.Uint64(), folder.TempSuffix)
	draft, err := newDraft(s.folder, name, raft.SnapshotMeta{Index: index, Term: term, Configuration: configuration, ConfigurationIndex: configurationIndex})
	if err != nil {
		return nil, s.folder.FailWrite(err)
	}
	return &Sink{store: s, draft: draft, name: name, id: idOf(index, term)}, nil
}

// keep makes a finished draft the snapshot. A bad or outdated one is only refused: what is stored is still sound.
func (s *Store) keep(d *draft, name string, ledger *ledgerdb.Checkpoint) error {
	err := d.Sync()
	if err == nil && ledger != nil {
		err = s.folder.Sync() // the tables' names must be on disk before a snapshot lists them
	}
	if err != nil {
		return s.folder.FailWrite(err)
	}
	c, err := check(d)
	if err != nil {
		return fmt.Errorf("refusing a new snapshot: %w", err)
	}
	replaced, err := s.replace(name, describe(c, ledger))
	replaced.Release()
	return err
}

// replace returns the checkpoint that the store has no more use for.
func (s *Store) replace(name string, next *Stored) (*ledgerdb.Checkpoint, error) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if err := s.folder.Err(); err != nil {
		return nil, err
	}
	newest := s.Newest()
	if newest.Index > next.Index {
		return nil, fmt.Errorf("refusing the snapshot at index %d: the stored one reaches %d", next.Index, newest.Index)
	}
	if err := s.folder.Replace(name, File); err != nil {
		return nil, s.folder.FailWrite(err)
	}
	next.Ledger.Hold()
	defer s.newest.Store(next) // whoever sees it may compact the log, which must know of it by then
	return newest.Ledger, s.stored(next.Index, next.Term)
}
