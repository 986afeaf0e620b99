package remedy

import (
	"io"

	"github.com/hashicorp/raft"
)

// staleSnapshot answers a snapshot that this node has no need of, such as a late or repeated copy. Raft checks only
// the term: it would set its state and both configurations back, and could then help to elect a second leader.
func (in *inbox) staleSnapshot(rpc raft.RPC, next handler) {
	request, ok := rpc.Command.(*raft.InstallSnapshotRequest)
	if !ok {
		next(rpc)
		return
	}
	in.settle()
	var entry raft.Log
	inLog := in.Log.GetLog(request.LastLogIndex, &entry) == nil && entry.Term == request.LastLogTerm
	// The log comes first, since an entry leaves it only after the snapshot has it.
	if end, _ := in.snapshotEnd(); !inLog && request.LastLogIndex > end {
		next(rpc)
		return
	}
	in.note("stale-snapshot")
	term := in.raft().CurrentTerm()
	go func() {
		_, err := io.Copy(io.Discard, rpc.Reader)
		rpc.Respond(&raft.InstallSnapshotResponse{Term: term, Success: request.Term >= term}, err)
	}()
}
