package store

import (
	"fmt"
	"runtime"
	"sync/atomic"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// Raft's keys.
const (
	keyTerm     = "CurrentTerm"
	keyVoteTerm = "LastVoteTerm"
	keyVotedFor = "LastVoteCand"
)

// voteStore keeps raft's term and vote in the log's head.
type voteStore struct {
	log *logStore
	// Raft stores a vote's term and then its candidate. A crash between two
	// writes would pair them wrongly, so the term waits here for the candidate.
	pendingTerm atomic.Uint64
}

func (v *voteStore) SetUint64(key []byte, value uint64) error {
	switch string(key) {
	case keyVoteTerm:
		v.pendingTerm.Store(value)
	case keyTerm:
		if v.log.update(nil, func(h *head) error { h.Term = value; return nil }) != nil {
			runtime.Goexit() // the failure has been reported, and raft would panic
		}
	default:
		return unknownKey(key)
	}
	return nil
}

func (v *voteStore) Set(key, value []byte) error {
	if string(key) != keyVotedFor {
		return unknownKey(key)
	}
	return v.log.update(nil, func(h *head) error {
		h.VoteTerm, h.VotedFor = v.pendingTerm.Load(), string(value)
		return nil
	})
}

func (v *voteStore) GetUint64(key []byte) (uint64, error) {
	switch string(key) {
	case keyTerm:
		return v.log.current().Term, nil
	case keyVoteTerm:
		return v.log.current().VoteTerm, nil
	}
	return 0, raftboltdb.ErrKeyNotFound
}

func (v *voteStore) Get(key []byte) ([]byte, error) {
	if votedFor := v.log.current().VotedFor; string(key) == keyVotedFor && votedFor != "" {
		return []byte(votedFor), nil
	}
	return nil, raftboltdb.ErrKeyNotFound // raft knows it by its text
}

func unknownKey(key []byte) error { return fmt.Errorf("the vote store has no key %q", key) }
