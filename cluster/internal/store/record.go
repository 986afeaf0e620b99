package store

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/hashicorp/raft"
)

// An entry is stored as pieces under consecutive keys, of which only the last is short. Whole, a large one would
// be written again with each of the next appends, which share its leaf, and msgpack would decode it in quadratic time.
const (
	pieceBytes    = 64 << 10
	keysPerIndex  = 1 << 12
	maxEntryBytes = keysPerIndex*pieceBytes - 1
	sumBytes      = 4
)

// keyOf gives the index under which raft-boltdb holds an entry's first piece.
func keyOf(index uint64) uint64 { return index * keysPerIndex }

// appendPieces adds an entry's records. The first has its term, type and extensions, which begin with
// the checksum. AppendedAt, which only feeds a metric of raft's, is not kept.
func appendPieces(records []*raft.Log, entry *raft.Log) []*raft.Log {
	extensions := append(binary.BigEndian.AppendUint32(nil, entrySum(entry)), entry.Extensions...)
	piece := &raft.Log{Index: keyOf(entry.Index), Term: entry.Term, Type: entry.Type, Extensions: extensions}
	for rest := entry.Data; ; piece, rest = (&raft.Log{Index: piece.Index + 1}), rest[pieceBytes:] {
		piece.Data = rest[:min(len(rest), pieceBytes)]
		if records = append(records, piece); len(rest) < pieceBytes {
			return records
		}
	}
}

// readPieces puts an entry together and checks it.
func readPieces(store raft.LogStore, index uint64, entry *raft.Log) error {
	*entry = raft.Log{} // the decoder would write into the slices that it finds
	if err := store.GetLog(keyOf(index), entry); err != nil {
		return err
	}
	if len(entry.Extensions) < sumBytes || entry.Index != keyOf(index) {
		return errChecksum
	}
	if pieces := [][]byte{entry.Data}; len(entry.Data) == pieceBytes {
		for len(pieces) < keysPerIndex && len(pieces[len(pieces)-1]) == pieceBytes {
			var piece raft.Log
			if err := store.GetLog(keyOf(index)+uint64(len(pieces)), &piece); err != nil {
				return err
			}
			pieces = append(pieces, piece.Data)
		}
		entry.Data = slices.Concat(pieces...)
	}
	sum := binary.BigEndian.Uint32(entry.Extensions)
	entry.Index, entry.Extensions = index, append([]byte(nil), entry.Extensions[sumBytes:]...)
	if sum != entrySum(entry) {
		return errChecksum
	}
	return nil
}

func entrySum(entry *raft.Log) uint32 {
	fixed := make([]byte, 0, 21)
	fixed = binary.BigEndian.AppendUint64(fixed, entry.Index)
	fixed = binary.BigEndian.AppendUint64(fixed, entry.Term)
	fixed = append(fixed, byte(entry.Type))
	fixed = binary.BigEndian.AppendUint32(fixed, uint32(len(entry.Extensions)))
	sum := crc32.Update(crc32.Checksum(fixed, castagnoli), castagnoli, entry.Extensions)
	return crc32.Update(sum, castagnoli, entry.Data)
}
