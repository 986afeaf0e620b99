// Package release1 reads raft.db, in which directory format 1 keeps the log, the term and the vote.
package release1

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"path/filepath"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store/folder"
	"tally/cluster/internal/store/votes"
	"tally/internal/boltfile"
)

// File is the name of the file.
const File = "raft.db"

// An entry is stored as pieces under consecutive keys, of which only the last is short.
const (
	pieceBytes   = 64 << 10
	keysPerIndex = 1 << 12
	sumBytes     = 4
	headIndex    = math.MaxUint64 / keysPerIndex // of the entry that holds the vote and the log's bounds
)

// A Log is an open raft.db. It is always on the real disk, since bbolt maps it into memory.
type Log struct {
	Vote  votes.State
	First uint64 // equals Next() if there are no entries

	folder *folder.Folder
	file   *boltfile.File
	next   uint64
}

// Open opens the file, changing nothing, and holds it against its owner and the last entry of the snapshot.
func Open(f *folder.Folder, owner uint32, snapshotIndex, snapshotTerm uint64) (*Log, error) {
	file, err := boltfile.OpenReadOnly(filepath.Join(f.Path, File))
	if err != nil {
		return nil, f.Unreadable(File, err)
	}
	l := &Log{folder: f, file: file}
	if err := l.load(owner, snapshotIndex, snapshotTerm); err != nil {
		_ = file.Close()
		return nil, f.Unreadable(File, err)
	}
	return l, nil
}

func (l *Log) load(owner uint32, snapshotIndex, snapshotTerm uint64) error {
	head, err := l.read(headIndex)
	if err != nil {
		return fmt.Errorf("the record of the vote and the log's extent: %w", err)
	}
	var storedOwner, lastTransaction, first, last, knownIndex, knownTerm uint64
	rest := head.Data
	for _, number := range []*uint64{&storedOwner, &lastTransaction, &first, &last, &knownIndex, &knownTerm, &l.Vote.Term, &l.Vote.VoteTerm} {
		var n int
		if *number, n = binary.Uvarint(rest); n <= 0 {
			return errors.New("a malformed head")
		}
		rest = rest[n:]
	}
	l.Vote.Owner, l.Vote.VotedFor = owner, string(rest)
	switch {
	case lastTransaction < l.file.Transaction: // a damaged tree can bring back an earlier page
		return errors.New("its last transaction is missing")
	case storedOwner != uint64(owner):
		return folder.ErrOtherNode
	case snapshotIndex < knownIndex:
		return fmt.Errorf("it needs the snapshot at index %d, which is missing", knownIndex)
	}
	// If a crash came between storing a snapshot and noting it, the entries count only if they agree with it.
	agrees := snapshotIndex == knownIndex
	if !agrees && first <= snapshotIndex && snapshotIndex <= last {
		entry, err := l.read(snapshotIndex)
		if err != nil {
			return fmt.Errorf("entry %d: %w", snapshotIndex, err)
		}
		agrees = entry.Term == snapshotTerm
	}
	if l.First, l.next = first, last+1; !agrees || last == 0 {
		l.First, l.next = snapshotIndex+1, snapshotIndex+1
	}
	return nil
}

// Next returns the index after the last entry's, or after the snapshot's if there is none.
func (l *Log) Next() uint64 { return l.next }

// GetLog reads and checks an entry that must be there.
func (l *Log) GetLog(index uint64, entry *raft.Log) (err error) {
	if *entry, err = l.read(index); err != nil {
		return l.folder.Unreadable(File, fmt.Errorf("entry %d: %w", index, err))
	}
	return nil
}

// Close closes the file.
func (l *Log) Close() error { return l.file.Close() }

// read puts an entry together. The first piece has its term, type and extensions, which begin with the checksum.
func (l *Log) read(index uint64) (raft.Log, error) {
	key := index * keysPerIndex
	entry, err := l.file.GetLog(key)
	for n := 1; err == nil && n < keysPerIndex && len(entry.Data) == n*pieceBytes; n++ {
		var piece raft.Log
		piece, err = l.file.GetLog(key + uint64(n))
		entry.Data = append(entry.Data, piece.Data...)
	}
	if err != nil {
		return entry, err
	}
	if len(entry.Extensions) < sumBytes {
		return entry, folder.ErrChecksum
	}
	stored := binary.BigEndian.Uint32(entry.Extensions)
	entry.Index, entry.Extensions = index, entry.Extensions[sumBytes:]
	fixed := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, index), entry.Term)
	fixed = binary.BigEndian.AppendUint32(append(fixed, byte(entry.Type)), uint32(len(entry.Extensions)))
	if stored != crc32.Update(crc32.Checksum(append(fixed, entry.Extensions...), folder.Castagnoli), folder.Castagnoli, entry.Data) {
		return entry, folder.ErrChecksum
	}
	return entry, nil
}
