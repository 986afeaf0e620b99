package consensus

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// heartbeatWait is how long raft is kept waiting for a heartbeat's answer.
	heartbeatWait = heartbeatTimeout / 10
	// leasePatience is how long after its last answer a peer that is only slow still counts as in touch.
	leasePatience = 1500 * time.Millisecond
)

// heartbeats gives the leader a longer lease than raft allows. Heartbeats queue behind a follower's disk, so
// a large entry or a busy machine would otherwise make a healthy leader step down. Answering for a slow
// peer is safe, since neither commits nor reads rest on the lease.
type heartbeats struct {
	mu    sync.Mutex
	peers map[raft.ServerID]pulse
}

type pulse struct {
	term     uint64
	answered time.Time
	pending  chan outcome // of the heartbeat under way, if raft was answered in its place
}

type outcome struct {
	response raft.AppendEntriesResponse
	err      error
}

// beat sends a heartbeat, unless the one before is still under way.
func (h *heartbeats) beat(id raft.ServerID, term uint64, response *raft.AppendEntriesResponse, send func(*raft.AppendEntriesResponse) error) error {
	p := h.swap(id, pulse{})
	if p.term != term {
		p = pulse{term: term, answered: time.Now()} // it has just been elected
	}
	defer func() { h.swap(id, p) }()
	if p.pending == nil {
		pending := make(chan outcome, 1)
		p.pending = pending
		go func() {
			var got outcome
			got.err = send(&got.response)
			pending <- got
		}()
	}
	var impatient <-chan time.Time
	if time.Since(p.answered) < leasePatience {
		impatient = time.After(heartbeatWait)
	}
	select {
	case got := <-p.pending:
		if p.pending, *response = nil, got.response; got.err == nil {
			p.answered = time.Now()
		}
		return got.err
	case <-impatient:
		*response = raft.AppendEntriesResponse{Term: term, Success: true}
		return nil
	}
}

func (h *heartbeats) swap(id raft.ServerID, p pulse) pulse {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.peers == nil {
		h.peers = map[raft.ServerID]pulse{}
	}
	old := h.peers[id]
	h.peers[id] = p
	return old
}
