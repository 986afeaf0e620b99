package remedy

import "github.com/hashicorp/raft"

// fullDisk refuses entries and snapshots for which there is no room, and lets heartbeats and votes through.
// Raft would write until the disk is full, and then panic at its next term.
func (s *shared) fullDisk(rpc raft.RPC, next handler) {
	var err error
	var answer any // its term tells the leader that the request was not lost
	switch request := rpc.Command.(type) {
	case *raft.InstallSnapshotRequest:
		answer, err = &raft.InstallSnapshotResponse{Term: request.Term}, s.Accept(request.Size)
	case *raft.AppendEntriesRequest:
		if len(request.Entries) > 0 {
			answer, err = &raft.AppendEntriesResponse{Term: request.Term}, s.Accept(int64(dataBytes(request.Entries)))
		}
	}
	if err != nil {
		s.note("entries-refused")
		rpc.Respond(answer, err)
		return
	}
	next(rpc)
}

func dataBytes(entries []*raft.Log) (bytes int) {
	for _, entry := range entries {
		bytes += len(entry.Data)
	}
	return bytes
}
