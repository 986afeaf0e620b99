package consensus

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// heartbeatTimeout is short so that a dead leader is soon replaced. A busy machine can hold up
// a live node for longer than that, so each side has more patience with one that is only silent.
const (
	// leaderLease is how long a leader stays one without hearing from a quorum. Neither commits nor reads rest
	// on it. It is under the default request timeout, so a leader that is cut off leaves few requests in doubt.
	leaderLease = 2 * time.Second
	// followerPatience is how long followers wait for a leader whose connection is still open.
	followerPatience = time.Second
)

var errPatient = errors.New("withheld: the leader may only be slow")

// leaseSetter gives raft a lease longer than its heartbeat timeout, which NewRaft refuses. NewRaft asks for the
// local address after checking the configuration and before copying it. ReloadConfig and BootstrapCluster then fail.
type leaseSetter struct {
	*transport
	config *raft.Config
}

func (s leaseSetter) LocalAddr() raft.ServerAddress {
	s.config.LeaderLeaseTimeout = leaderLease
	return s.transport.LocalAddr()
}

// leaderWatch tells a leader that may be slow from one that is gone: the kernel closes a dead process's connections.
type leaderWatch struct {
	connected func(nodeID string) bool
	last      atomic.Pointer[contact]
}

type contact struct {
	leaderID string
	at       time.Time
}

func (w *leaderWatch) heard(leaderID string) { w.last.Store(&contact{leaderID, time.Now()}) }

func (w *leaderWatch) mayBeSlow() bool {
	last := w.last.Load()
	return last != nil && time.Since(last.at) < followerPatience && w.connected(last.leaderID)
}
