package remedy

import (
	"slices"

	"github.com/hashicorp/raft"
)

// compactedPrefix spares raft the part of an append that the snapshot covers. Raft would look for those entries
// in the log, not find them, and refuse the append for ever. They are committed, so any leader's agree with them.
func (s *shared) compactedPrefix(rpc raft.RPC, next handler) {
	if request, ok := rpc.Command.(*raft.AppendEntriesRequest); ok && (request.PrevLogEntry > 0 || len(request.Entries) > 0) {
		if end, _ := s.snapshotEnd(); request.PrevLogEntry <= end {
			request.PrevLogEntry, request.PrevLogTerm = 0, 0
			request.Entries = slices.DeleteFunc(request.Entries, func(entry *raft.Log) bool { return entry.Index <= end })
		}
	}
	next(rpc)
}
