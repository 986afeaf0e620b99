// Package votes is raft's stable store: the current term and the last vote, as one checked record.
package votes

import (
	"fmt"
	"sync/atomic"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"tally/cluster/internal/store/folder"
	"tally/internal/disk"
)

// File is the name of the store's file.
const File = "vote"

// Raft's keys.
const (
	keyTerm     = "CurrentTerm"
	keyVoteTerm = "LastVoteTerm"
	keyVotedFor = "LastVoteCand"
)

// State is all that the store holds.
type State struct {
	Owner    uint32 `json:"owner"`
	Term     uint64 `json:"term"`
	VoteTerm uint64 `json:"vote_term"`
	VotedFor string `json:"voted_for"`
}

// A Store is a raft.StableStore that takes no keys but raft's own.
type Store struct {
	folder *folder.Folder
	record disk.Record
	state  atomic.Pointer[State] // changes only once the change is synced
	// Raft stores a vote's term and then its candidate. A crash between two
	// writes would pair them wrongly, so the term waits here for the candidate.
	pendingTerm atomic.Uint64
}

// Create makes a synced file that holds state.
func Create(f *folder.Folder, name string, state State) error {
	line, err := folder.EncodeLine(state)
	if err != nil {
		return err
	}
	return f.CreateRecord(name, line)
}

// Open opens and checks the store.
func Open(f *folder.Folder, owner uint32) (*Store, error) {
	record, line, err := f.OpenRecord(File)
	if err != nil {
		return nil, f.Unreadable(File, err)
	}
	state, err := folder.DecodeLine[State](line)
	if err == nil && state.Owner != owner {
		err = folder.ErrOtherNode
	}
	if err != nil {
		_ = record.Close()
		return nil, f.Unreadable(File, err)
	}
	s := &Store{folder: f, record: record}
	s.state.Store(&state)
	return s, nil
}

// Close closes the file. The folder must be stopped, with no write under way.
func (s *Store) Close() error { return s.record.Close() }

// RaiseTerm stores term, unless the stored one is as high.
func (s *Store) RaiseTerm(term uint64) error {
	return s.update(func(state *State) { state.Term = max(state.Term, term) })
}

// SetUint64 stores the current term, or notes the term of the vote that Set stores next.
func (s *Store) SetUint64(key []byte, value uint64) error {
	switch string(key) {
	case keyVoteTerm:
		s.pendingTerm.Store(value)
		return nil
	case keyTerm:
		return s.update(func(state *State) { state.Term = value })
	}
	return unknownKey(key)
}

// Set stores a vote.
func (s *Store) Set(key, value []byte) error {
	if string(key) != keyVotedFor {
		return unknownKey(key)
	}
	return s.update(func(state *State) { state.VoteTerm, state.VotedFor = s.pendingTerm.Load(), string(value) })
}

// update writes nothing if the state stays as it is, so a node starts on a full disk.
func (s *Store) update(change func(*State)) error {
	if err := s.folder.BeginWrite(); err != nil {
		return err
	}
	defer s.folder.EndWrite()
	state := *s.state.Load()
	if change(&state); state == *s.state.Load() {
		return nil
	}
	line, err := folder.EncodeLine(state)
	if err == nil {
		err = s.record.Store(line)
	}
	if err != nil {
		return s.folder.FailWrite(err)
	}
	s.state.Store(&state)
	return nil
}

// GetUint64 returns the current term or the vote's.
func (s *Store) GetUint64(key []byte) (uint64, error) {
	switch string(key) {
	case keyTerm:
		return s.state.Load().Term, nil
	case keyVoteTerm:
		return s.state.Load().VoteTerm, nil
	}
	return 0, raftboltdb.ErrKeyNotFound
}

// Get returns the vote's candidate.
func (s *Store) Get(key []byte) ([]byte, error) {
	if votedFor := s.state.Load().VotedFor; string(key) == keyVotedFor && votedFor != "" {
		return []byte(votedFor), nil
	}
	return nil, raftboltdb.ErrKeyNotFound // raft knows it by its text
}

func unknownKey(key []byte) error { return fmt.Errorf("the vote store has no key %q", key) }
