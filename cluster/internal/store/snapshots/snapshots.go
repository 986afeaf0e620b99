// Package snapshots is raft's snapshot store. It keeps one snapshot, in one file
// that a rename replaces. An older one would be of no use, since the log behind it is gone.
package snapshots

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store/folder"
	"tally/internal/disk"
)

// File is the name of the snapshot's file.
const File = "snapshot"

var errCanceled = errors.New("the snapshot was canceled")

// IsDraft reports whether name is that of an unfinished snapshot.
func IsDraft(name string) bool {
	return strings.HasPrefix(name, File+"-") && strings.HasSuffix(name, folder.TempSuffix)
}

// A Store is a raft.SnapshotStore for streams of package snapshot.
type Store struct {
	folder *folder.Folder
	stored func(index, term uint64) error

	replacing folder.Lock                       // held while the file and newest may disagree
	newest    atomic.Pointer[raft.SnapshotMeta] // zero if there is none; its index never falls
}

// Open checks the snapshot, if there is one. stored is called with the last entry of each new one, once that is on disk.
func Open(f *folder.Folder, stored func(index, term uint64) error) (*Store, error) {
	var meta raft.SnapshotMeta
	file, err := f.Open(File)
	if err == nil {
		defer file.Close()
		meta, _, err = check(file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // the log knows whether there should be one
		return nil, f.Unreadable(File, err)
	}
	s := &Store{folder: f, stored: stored, replacing: folder.NewLock()}
	s.newest.Store(&meta)
	return s, nil
}

// Newest describes the snapshot, or is zero if there is none.
func (s *Store) Newest() raft.SnapshotMeta { return *s.newest.Load() }

// List gives the snapshot, if there is one.
func (s *Store) List() ([]*raft.SnapshotMeta, error) {
	newest := s.Newest()
	if newest.ID == "" {
		return nil, nil
	}
	newest.Configuration = newest.Configuration.Clone()
	return []*raft.SnapshotMeta{&newest}, nil
}

// Open checks all of the snapshot before it hands out a byte.
func (s *Store) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	file, err := s.openFile(id)
	if err != nil {
		return nil, nil, err
	}
	meta, offset, err := check(file)
	if err == nil && meta.ID != id {
		err = errors.New("it is not the one that was stored")
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, s.folder.Fail(s.folder.Unreadable(File, err))
	}
	return &meta, struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, meta.Size), file}, nil
}

func (s *Store) openFile(id string) (disk.File, error) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if s.Newest().ID != id {
		return nil, fmt.Errorf("snapshot %s has been replaced", id)
	}
	file, err := s.folder.Open(File)
	if errors.Is(err, fs.ErrNotExist) {
		err = s.folder.Fail(s.folder.Unreadable(File, err))
	}
	return file, err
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
	return &sink{store: s, draft: draft, name: name, id: idOf(index, term)}, nil
}

// keep makes a finished draft the snapshot. A bad or outdated one is only refused: what is stored is still sound.
func (s *Store) keep(d *draft, name string) error {
	if err := d.Sync(); err != nil {
		return s.folder.FailWrite(err)
	}
	meta, _, err := check(d)
	if err != nil {
		return fmt.Errorf("refusing a new snapshot: %w", err)
	}
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if err := s.folder.Err(); err != nil {
		return err
	}
	if newest := s.Newest(); newest.Index > meta.Index {
		return fmt.Errorf("refusing the snapshot at index %d: the stored one reaches %d", meta.Index, newest.Index)
	}
	if err := s.folder.Replace(name, File); err != nil {
		return s.folder.FailWrite(err)
	}
	defer s.newest.Store(&meta) // whoever sees it may compact the log, which must know of it by then
	return s.stored(meta.Index, meta.Term)
}

// A sink takes a snapshot from raft, which may end it more than once.
type sink struct {
	store    *Store
	draft    *draft
	name, id string
	ended    bool
	err      error // how it ended
}

func (s *sink) ID() string { return s.id }

func (s *sink) Write(data []byte) (int, error) {
	if s.ended {
		return 0, fs.ErrClosed
	}
	n, err := s.draft.Write(data)
	if err != nil {
		s.end(s.store.folder.FailWrite(err))
	}
	return n, s.err
}

func (s *sink) Close() error {
	if !s.ended {
		s.end(s.store.keep(s.draft, s.name))
	}
	return s.err
}

func (s *sink) Cancel() error {
	if !s.ended {
		s.end(errCanceled)
	}
	return nil
}

func (s *sink) end(err error) {
	s.ended, s.err = true, err
	_ = s.draft.Close()
	if err != nil {
		_ = s.store.folder.Remove(s.name)
	}
}
