package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// headIndex sorts the head behind all entries, into the page that an append writes anyway.
const headIndex = math.MaxUint64 / keysPerIndex

// A head says what the log file holds. It is stored as an entry, in the same
// transaction as each change. bbolt has no checksums on its tree, where one
// flipped bit can hide the last entries or bring back an earlier page; held
// against the head, both show.
type head struct {
	Owner uint64 // ownerOf the node's ID
	// LastTx is the last bbolt transaction that may commit without writing a new head.
	LastTx uint64
	// First and Last bound the log, which has no gaps; both are 0 if it is empty.
	// Entries outside them are garbage. First is at most Snapshot.Index+1.
	First, Last uint64
	// Snapshot is where the snapshot ends. The file is stored first, so it is never older than this.
	Snapshot       position
	Term, VoteTerm uint64
	VotedFor       string
}

// A position names a log entry.
type position struct{ Index, Term uint64 }

func (p position) id() string { return fmt.Sprintf("%d-%d", p.Term, p.Index) }

func ownerOf(nodeID string) uint64 { return uint64(crc32.Checksum([]byte(nodeID), castagnoli)) }

func (h *head) holds(index uint64) bool { return index > 0 && h.First <= index && index <= h.Last }

// next returns the only index at which the log may be continued.
func (h *head) next() uint64 { return max(h.Last, h.Snapshot.Index) + 1 }

// numbers lists the stored uvarints in order. VotedFor follows them.
func (h *head) numbers() [8]*uint64 {
	return [...]*uint64{&h.Owner, &h.LastTx, &h.First, &h.Last, &h.Snapshot.Index, &h.Snapshot.Term, &h.Term, &h.VoteTerm}
}

func (h *head) encode() []byte {
	data := make([]byte, 0, 96)
	for _, number := range h.numbers() {
		data = binary.AppendUvarint(data, *number)
	}
	return append(data, h.VotedFor...)
}

func decodeHead(data []byte) (h head, err error) {
	for _, number := range h.numbers() {
		var n int
		if *number, n = binary.Uvarint(data); n <= 0 {
			return head{}, errors.New("a malformed head")
		}
		data = data[n:]
	}
	h.VotedFor = string(data)
	return h, nil
}
