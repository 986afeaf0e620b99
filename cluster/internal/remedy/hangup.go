package remedy

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// hangUp lets the followers know at once that there is no leader to wait for. Raft would keep its connections open.
//
// It spares a follower that is being sent a snapshot. That one answers no heartbeat meanwhile, so a leader
// that needs it for a quorum steps down, and each new leader would begin the snapshot again.
type hangUp struct {
	Transport
	link Link

	mu         sync.Mutex
	installing []string // node IDs, once for each snapshot under way
}

func (h *hangUp) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	h.mu.Lock()
	h.installing = append(h.installing, string(id))
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		at := slices.Index(h.installing, string(id))
		h.installing = slices.Delete(h.installing, at, at+1)
	}()
	return h.Transport.InstallSnapshot(id, to, request, response, data)
}

func (h *hangUp) endConns() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.link.HangUp(h.installing...)
}

func (h *hangUp) onSteppingDown(r *raft.Raft) {
	var leading atomic.Bool
	leading.Store(r.State() == raft.Leader)
	r.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if state, ok := o.Data.(raft.RaftState); ok && leading.Swap(state == raft.Leader) && state != raft.Leader {
			h.endConns()
		}
		return false
	}))
}
