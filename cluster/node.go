// Package cluster is one node of a Tally cluster. It only starts and stops the node's parts, which are under internal.
package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"tally/cluster/internal/consensus"
	"tally/cluster/internal/formation"
	"tally/cluster/internal/health"
	"tally/cluster/internal/leadership"
	"tally/cluster/internal/marks"
	"tally/cluster/internal/master"
	"tally/cluster/internal/members"
	"tally/cluster/internal/membership"
	"tally/cluster/internal/reads"
	"tally/cluster/internal/reserve"
	"tally/cluster/internal/store/ledgerdb"
	"tally/cluster/internal/submit"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

// ErrRemoved is why a node stops once it has been removed from its cluster.
var ErrRemoved = members.ErrRemoved

// A Node is a running member of a cluster, or one that waits to become a member.
type Node struct {
	config Config
	timing timing.Timing

	ledger     *ledgerdb.Files
	machine    *fsm.Machine
	formation  *formation.Formation
	reserve    *reserve.Reserve
	raft       *consensus.Raft
	leadership *leadership.Leadership
	health     *health.Health
	master     *master.Chooser
	router     *submit.Router
	batcher    *submit.Batcher
	membership *membership.Changer
	marks      marks.Marks
	reads      *reads.Reader

	failed  chan error
	closers []func() error // in the order in which their parts started
	stop    context.CancelFunc
	close   func() error
	running sync.WaitGroup
}

// Start binds the node's ports, opens its data directory and checks with its peers that it may run.
// It doesn't wait for a cluster or a leader.
func Start(config Config) (*Node, error) { return StartContext(context.Background(), config) }

// StartContext is Start with a context, which ends the waits of starting and not the node.
func StartContext(starting context.Context, config Config) (*Node, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	n := &Node{config: config.withDefaults(), timing: timing.Default(), failed: make(chan error, 1), stop: stop}
	n.close = sync.OnceValue(n.stopParts)
	if err := n.start(starting, ctx); err != nil {
		_ = n.Close()
		select {
		case err = <-n.failed: // a part's own report names the cause
		default:
		}
		return nil, err
	}
	return n, nil
}

// Execute runs the first steps of a request, at least one, and returns by the deadline. The error
// fsm.ErrNotApplied means that no step was applied or ever will be; after any other, some may have been.
func (n *Node) Execute(request *fsm.Request, deadline time.Time) (fsm.Response, error) {
	return n.batcher.Execute(request, deadline)
}

// Release drops a watch that its connection has no more use for.
func (n *Node) Release(watch uint64) { n.batcher.Release(watch) }

// Failed gives the reason once the node can't go on. It should then be closed.
func (n *Node) Failed() <-chan error { return n.failed }

// HandOver prepares for Close: the node stops calling itself ready, passes leadership on if it
// has it, and waits for another to become master if it is that. It goes on executing requests.
func (n *Node) HandOver() {
	n.health.Drain()
	ctx, cancel := context.WithTimeout(context.Background(), n.timing.Stop)
	defer cancel()
	n.membership.Resign(ctx)
	n.timing.Await(ctx, n.timing.Stop, func() bool {
		self := n.health.View().Self
		return self.Master.ID != self.NodeID || self.Leads() || len(self.Reaches) == 0
	})
}

// Close stops the node. Requests that still wait get an error.
func (n *Node) Close() error { return n.close() }

func (n *Node) stopParts() (err error) {
	n.stop()
	for _, closePart := range slices.Backward(n.closers) {
		err = errors.Join(err, closePart())
	}
	return err
}

// awaitLoops doesn't wait long: a hung disk can hold one.
func (n *Node) awaitLoops() error {
	stopped := make(chan struct{})
	go func() { n.running.Wait(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(n.timing.Stop):
	}
	return nil
}
