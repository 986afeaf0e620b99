package resp

import (
	"context"
	"slices"
	"sync"
	"time"

	"tally/resp/internal/sentinel"
)

const (
	masterCheckInterval = 100 * time.Millisecond

	// Before a shutdown closes connections, this node's subscribers get switchHeadStart to move.
	// If it was the cluster's master, those of the other nodes must move too, and they hear of it later.
	switchHeadStart   = 200 * time.Millisecond
	handOverHeadStart = 600 * time.Millisecond
)

// masterState is what the server remembers about the master.
type masterState struct {
	names sentinel.Names

	mu           sync.Mutex
	tracker      *sentinel.Tracker
	leaving      bool      // a shutdown has begun
	selfAgreedAt time.Time // when this node was last the cluster's master
}

// A clusterView is what this node tells clients about the cluster at one moment.
type clusterView struct {
	status Status
	master sentinel.Master
	peers  []sentinel.Node
	cutOff bool // it has had no quorum for a whole request timeout, and so answers as a replica
}

// watchMaster keeps the subscribers up to date, and ends deleted users' connections, until the server shuts down.
func (s *Server) watchMaster() {
	for !s.isDraining() {
		s.wakeDeleted(s.viewCluster().status.State.Users)
		s.sleep(masterCheckInterval)
	}
}

// viewCluster asks the backend, and wakes the subscribers if there is news of the master.
func (s *Server) viewCluster() clusterView {
	view, news := s.updateMaster()
	if news {
		for _, c := range s.connections() {
			if c.subscribed.Load() {
				c.wake()
			}
		}
	}
	return view
}

func (s *Server) updateMaster() (view clusterView, news bool) {
	m := &s.master
	m.mu.Lock() // also around Status, or an older one could overtake a newer and switch the master back
	defer m.mu.Unlock()
	status := s.config.Backend.Status()
	view = clusterView{status: status, cutOff: s.isCutOff(status)}
	for _, peer := range status.Peers {
		if peer.ClientAddr != "" {
			view.peers = append(view.peers, sentinel.Node{ID: peer.ID, Name: peer.Name, Addr: peer.ClientAddr, Serving: peer.Serving})
		}
	}
	now, before := time.Now(), m.tracker.Master()
	if before.Agreed && before.ID == status.ID {
		m.selfAgreedAt = now
	}
	view.master = m.tracker.Update(now, sentinel.Cluster{
		Self:  sentinel.Node{ID: status.ID, Name: status.Name, Addr: status.ClientAddr, Serving: status.Serving},
		Peers: view.peers, MasterID: status.MasterID, Unfit: m.leaving || view.cutOff,
	})
	return view, view.master.Addr != before.Addr || view.master.Down != before.Down
}

func (m *masterState) current() sentinel.Master {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tracker.Master()
}

// moveClients stops naming this node as the master, and gives Sentinel clients time to go elsewhere.
func (s *Server) moveClients(ctx context.Context) {
	m := &s.master
	m.mu.Lock()
	m.leaving = true
	m.mu.Unlock()
	view, conns := s.viewCluster(), s.connections()

	var headStart time.Duration
	if len(conns) > 0 && view.master.ID != view.status.ID {
		m.mu.Lock()
		headStart = time.Until(m.selfAgreedAt.Add(handOverHeadStart))
		m.mu.Unlock()
	}
	if slices.ContainsFunc(conns, func(c *conn) bool { return c.subscribed.Load() }) {
		headStart = max(headStart, switchHeadStart)
	}
	select {
	case <-time.After(headStart):
	case <-ctx.Done():
	}
}
