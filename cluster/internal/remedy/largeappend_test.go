package remedy

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/hashicorp/raft"
)

const maxAppendBytes, maxPieceBytes = 4 << 10, 256

func TestSplitAppendBoundsSizeAndCommitIndex(t *testing.T) {
	request := &raft.AppendEntriesRequest{PrevLogEntry: 10, PrevLogTerm: 1, LeaderCommitIndex: 99}
	if parts := splitAppend(request, maxAppendBytes); len(parts) != 1 || parts[0].LeaderCommitIndex != 10 {
		t.Errorf("an empty request became %+v", parts)
	}
	for i, size := range []int{1, 1, 2 * maxAppendBytes, 1} {
		request.Entries = append(request.Entries, &raft.Log{Index: uint64(11 + i), Term: uint64(2 + i), Data: make([]byte, size)})
	}
	want := [][4]uint64{{10, 1, 2, 12}, {12, 3, 1, 13}, {13, 4, 1, 14}}
	parts := splitAppend(request, maxAppendBytes)
	if len(parts) != len(want) {
		t.Fatalf("%d parts, want %d", len(parts), len(want))
	}
	for i, part := range parts {
		if got := [4]uint64{part.PrevLogEntry, part.PrevLogTerm, uint64(len(part.Entries)), part.LeaderCommitIndex}; got != want[i] {
			t.Errorf("part %d has previous index, term, entries and commit index %v, want %v", i, got, want[i])
		}
	}
}

func TestLargeEntriesTravelInPiecesAndArriveWhole(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	var entries []*raft.Log
	for i, size := range []int{0, maxPieceBytes, maxPieceBytes + 1, 3 * maxPieceBytes, 1} {
		entry := &raft.Log{Index: uint64(i + 1), Term: 2, Data: make([]byte, size), Extensions: []byte("keep")}
		_, _ = random.Read(entry.Data)
		entries = append(entries, entry)
	}
	pieces := cutIntoPieces(entries, maxPieceBytes)
	if len(pieces) != 8 {
		t.Errorf("%d pieces, want 8", len(pieces))
	}
	request := &raft.AppendEntriesRequest{Entries: pieces}
	if joinPieces(raft.RPC{Command: request}, func(raft.RPC) {}); !reflect.DeepEqual(request.Entries, entries) {
		t.Error("the entries arrived changed")
	}
}
