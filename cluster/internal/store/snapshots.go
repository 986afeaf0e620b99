package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// snapshotStore keeps one snapshot, in one file that a rename replaces. An
// older one would be of no use, since the log behind it is gone.
type snapshotStore struct {
	folder *folder
	health *health
	log    *logStore

	replacing sync.Mutex                     // held while the file and newest may disagree
	newest    atomic.Pointer[storedSnapshot] // nil if there is none; its index never falls
}

// load checks the snapshot and returns where it ends, or zero if there is none.
func (s *snapshotStore) load() (position, error) {
	file, err := os.Open(s.folder.file(snapshotFile))
	if errors.Is(err, fs.ErrNotExist) {
		return position{}, nil // the log knows whether there should be one
	} else if err != nil {
		return position{}, err
	}
	defer file.Close()
	stored, err := checkSnapshot(file)
	s.newest.Store(&stored)
	return stored.position(), err
}

func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if newest := s.newest.Load(); newest != nil {
		return []*raft.SnapshotMeta{newest.meta()}, nil
	}
	return nil, nil
}

// Open checks all of the snapshot before it hands out a byte.
func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	file, err := s.openFile(id)
	if err != nil {
		return nil, nil, err
	}
	stored, err := checkSnapshot(file)
	if err == nil && stored.position().id() != id {
		err = errors.New("it is not the one that was stored")
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, s.health.failRead(snapshotFile, err)
	}
	return stored.meta(), struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, stored.streamOffset, stored.streamBytes), file}, nil
}

func (s *snapshotStore) openFile(id string) (*os.File, error) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if newest := s.newest.Load(); newest == nil || newest.position().id() != id {
		return nil, fmt.Errorf("snapshot %s has been replaced", id)
	}
	file, err := os.Open(s.folder.file(snapshotFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = s.health.failRead(snapshotFile, err)
	}
	return file, err
}

func (s *snapshotStore) Create(_ raft.SnapshotVersion, index, term uint64, configuration raft.Configuration,
	configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	if err := s.health.err(); err != nil {
		return nil, err
	}
	s.folder.tidy()
	at := position{index, term}
	path := s.folder.file(snapshotFile + "-" + NewID()[:8] + tempSuffix)
	draft, err := newDraft(path, newSnapshotHeader(at, configuration, configurationIndex))
	if err != nil {
		return nil, s.health.failWrite(err)
	}
	return &sink{store: s, draft: draft, at: at}, nil
}

// keep makes a finished draft the snapshot. A bad or outdated one is only refused: what is stored is still sound.
func (s *snapshotStore) keep(d *draft) error {
	if err := d.file.Sync(); err != nil {
		return s.health.failWrite(err)
	}
	stored, err := checkSnapshot(d.file)
	if err != nil {
		return fmt.Errorf("refusing a new snapshot: %w", err)
	}
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if err := s.health.err(); err != nil {
		return err
	}
	if newest := s.newest.Load(); newest != nil && newest.Index > stored.Index {
		return fmt.Errorf("refusing the snapshot at index %d: the stored one reaches %d", stored.Index, newest.Index)
	}
	if err := s.folder.rename(filepath.Base(d.file.Name()), snapshotFile); err != nil {
		return s.health.failWrite(err)
	}
	s.newest.Store(&stored)
	return s.log.adopt(stored.position())
}

// A sink takes a snapshot from raft, which may end it more than once.
type sink struct {
	store *snapshotStore
	draft *draft
	at    position
	ended bool
	err   error // how it ended
}

var errCanceled = errors.New("the snapshot was canceled")

func (s *sink) ID() string { return s.at.id() }

func (s *sink) Write(data []byte) (int, error) {
	if s.ended {
		return 0, os.ErrClosed
	}
	n, err := s.draft.Write(data)
	if err != nil {
		s.end(s.store.health.failWrite(err))
	}
	return n, s.err
}

func (s *sink) Close() error {
	if !s.ended {
		s.end(s.store.keep(s.draft))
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
	s.draft.discard()
}
