// Package admin is the operator's side of a node: the TALLY command, and the HTTP routes for metrics,
// health checks and the status page.
package admin

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/semaphore"

	"tally/cluster"
	"tally/fsm"
)

// Node is what the operator needs of a *cluster.Node.
type Node interface {
	Status() cluster.Status
	Remove(ctx context.Context, name string) error
	Promote(ctx context.Context, name string) error
	Demote(ctx context.Context, name string) error
	TransferLeader(ctx context.Context, name string) error
	Snapshot(ctx context.Context) (*fsm.Snapshot, error)
	Audit(ctx context.Context, action string, details ...string) error
	Verify(ctx context.Context) (index uint64, digests []cluster.Digest, err error)
}

// Each heavy job pins a snapshot and takes up to a core.
const maxJobsOfAKind = 2

// Admin serves the operator of one node.
type Admin struct {
	node    Node
	metrics *prometheus.Registry
	version string
	rates   *rateHistory

	// Each kind of job has its own slots, so that an ordinary user's exports can't hold up a backup.
	backups, exports, verifications, audits *semaphore.Weighted

	closed context.Context
	close  context.CancelFunc
}

// New registers the node's metrics and starts sampling commandsServed, a running total, once a second.
func New(node Node, commandsServed func() uint64, metrics *prometheus.Registry, version string) *Admin {
	a := &Admin{
		node: node, metrics: metrics, version: version, rates: &rateHistory{},
		backups:       semaphore.NewWeighted(maxJobsOfAKind),
		exports:       semaphore.NewWeighted(maxJobsOfAKind),
		audits:        semaphore.NewWeighted(maxJobsOfAKind),
		verifications: semaphore.NewWeighted(maxJobsOfAKind),
	}
	a.closed, a.close = context.WithCancel(context.Background())
	metrics.MustRegister(
		statusCollector{node: node, version: version},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	go a.rates.sample(a.closed, commandsServed)
	return a
}

// Close stops the sampling and ends the jobs under way.
func (a *Admin) Close() { a.close() }
