package remedy

import (
	"slices"

	"github.com/hashicorp/raft"
)

// largeAppend bounds a request in bytes, where raft counts only entries. It also cuts a large entry
// into pieces: msgpack decodes a long byte string in steps, and copies all that it has at each.
type largeAppend struct {
	Transport
	*shared
}

func (t largeAppend) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	for _, part := range splitAppend(request, t.AppendBytes) {
		part.Entries = cutIntoPieces(part.Entries, t.PieceBytes)
		if err := t.Transport.AppendEntries(id, to, &part, response); err != nil || !response.Success {
			return err
		}
	}
	return nil
}

// splitAppend cuts a request into parts of bounded size. No part says that more is committed than it
// has verified: a follower would take that up to its own last entry, which may be a stale one.
func splitAppend(request *raft.AppendEntriesRequest, maxBytes int) []raft.AppendEntriesRequest {
	var parts []raft.AppendEntriesRequest
	for rest := *request; len(parts) == 0 || len(rest.Entries) > 0; {
		count, size := 0, 0
		for count < len(rest.Entries) && (count == 0 || size+len(rest.Entries[count].Data) <= maxBytes) {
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
func cutIntoPieces(entries []*raft.Log, maxBytes int) []*raft.Log {
	pieces := make([]*raft.Log, 0, len(entries))
	for _, entry := range entries {
		if len(entry.Data) <= maxBytes {
			pieces = append(pieces, entry)
			continue
		}
		for data := range slices.Chunk(entry.Data, maxBytes) {
			piece := *entry
			piece.Data = data
			pieces = append(pieces, &piece)
		}
	}
	return pieces
}

// joinPieces undoes cutIntoPieces.
func joinPieces(rpc raft.RPC, next handler) {
	if request, ok := rpc.Command.(*raft.AppendEntriesRequest); ok {
		pieces := request.Entries
		for request.Entries = pieces[:0]; len(pieces) > 0; {
			entry := pieces[0]
			var data [][]byte
			for ; len(pieces) > 0 && pieces[0].Index == entry.Index; pieces = pieces[1:] {
				data = append(data, pieces[0].Data)
			}
			if len(data) > 1 {
				entry.Data = slices.Concat(data...)
			}
			request.Entries = append(request.Entries, entry)
		}
	}
	next(rpc)
}
