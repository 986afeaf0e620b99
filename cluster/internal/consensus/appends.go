package consensus

import (
	"slices"

	"github.com/hashicorp/raft"
)

const (
	// maxAppendBytes keeps a request of several entries well within rpcTimeout.
	maxAppendBytes = 4 << 20
	// msgpack decodes a longer byte string in steps of this size, and copies all that it has at each.
	maxPieceBytes = 256 << 10
)

// splitAppend cuts a request into parts of bounded size. No part says that more is committed than it
// has verified: a follower would take that up to its own last entry, which may be a stale one.
func splitAppend(request *raft.AppendEntriesRequest) []raft.AppendEntriesRequest {
	var parts []raft.AppendEntriesRequest
	for rest := *request; len(parts) == 0 || len(rest.Entries) > 0; {
		count, size := 0, 0
		for count < len(rest.Entries) && (count == 0 || size+len(rest.Entries[count].Data) <= maxAppendBytes) {
			size += len(rest.Entries[count].Data)
			count++
		}
		part := rest
		part.Entries, rest.Entries = rest.Entries[:count], rest.Entries[count:]
		part.LeaderCommitIndex = min(part.LeaderCommitIndex, part.PrevLogEntry+uint64(count))
		parts = append(parts, part)
		if count > 0 {
			rest.PrevLogEntry, rest.PrevLogTerm = part.Entries[count-1].Index, part.Entries[count-1].Term
		}
	}
	return parts
}

// cutIntoPieces gives each large entry as several with its index.
func cutIntoPieces(entries []*raft.Log) []*raft.Log {
	pieces := make([]*raft.Log, 0, len(entries))
	for _, entry := range entries {
		if len(entry.Data) <= maxPieceBytes {
			pieces = append(pieces, entry)
			continue
		}
		for data := range slices.Chunk(entry.Data, maxPieceBytes) {
			piece := *entry
			piece.Data = data
			pieces = append(pieces, &piece)
		}
	}
	return pieces
}

// joinPieces undoes cutIntoPieces, in place.
func joinPieces(pieces []*raft.Log) []*raft.Log {
	entries := pieces[:0]
	for len(pieces) > 0 {
		entry := pieces[0]
		var data [][]byte
		for ; len(pieces) > 0 && pieces[0].Index == entry.Index; pieces = pieces[1:] {
			data = append(data, pieces[0].Data)
		}
		if len(data) > 1 {
			entry.Data = slices.Concat(data...)
		}
		entries = append(entries, entry)
	}
	return entries
}
