package consensus

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

var errBusy = errors.New("this node's raft takes no requests; its disk may be stalled")

// relay passes requests on to raft, with their entries whole again. It turns away what raft doesn't take in time:
// the sender has given up by then and sends another copy, and behind a hung disk they would pile up without end.
func relay(ctx context.Context, from <-chan raft.RPC, to chan<- raft.RPC, heard func(leaderID string)) {
	for patience := rpcTimeout; ctx.Err() == nil; {
		select {
		case rpc := <-from:
			if request, ok := rpc.Command.(*raft.AppendEntriesRequest); ok {
				heard(string(request.ID))
				request.Entries = joinPieces(request.Entries)
			}
			select {
			case to <- rpc:
				patience = rpcTimeout
			case <-time.After(patience):
				rpc.Respond(nil, errBusy)
				patience = heartbeatTimeout // those behind it have waited as long
			case <-ctx.Done():
			}
		case <-ctx.Done():
		}
	}
}
