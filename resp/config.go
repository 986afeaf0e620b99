// Package resp is Tally's front end: it speaks the Redis protocol to clients, keeps each connection's
// state, and hands data commands to a Backend.
//
// A connection is one goroutine. It reads, gathers the whole commands it has into one request, waits
// for the backend, and writes the replies in order. Commands that need no data it answers itself.
package resp

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tally/fsm"
)

// Backend runs requests against the replicated state. Its methods are called concurrently.
type Backend interface {
	// Execute runs at least the first step of a request, or fails by the deadline. After an error that
	// is not fsm.ErrNotApplied, any of the steps may have run. It does not keep the request.
	Execute(request *fsm.Request, deadline time.Time) (fsm.Response, error)
	// Release drops a watch that ended without an EXEC. It does not block.
	Release(watch uint64)
	// Status is cheap, and never waits for the cluster.
	Status() Status
}

// Status is a node's view of itself and its cluster.
type Status struct {
	Name            string
	ID              string
	Role            string // leader, follower or candidate
	Leader          string // a name, or empty
	Voters          int
	Term            uint64
	AppliedIndex    uint64
	Serving         bool   // it has a quorum, has caught up and is not shutting down
	ClientAddr      string // host:port, as clients should dial it
	Peers           []Peer
	MaxMemoryBytes  uint64 // 0 for no limit
	LedgerDiskBytes uint64
	State           fsm.Stats

	// MasterID is the ID of the member that every node names to Sentinel clients.
	// While none is known it is empty, and a node that serves names itself.
	MasterID string
	// WithoutQuorumFor is 0 while the node has a quorum. From RequestTimeout on, the node answers as a replica.
	WithoutQuorumFor time.Duration
}

// Peer is another member of the cluster.
type Peer struct {
	Name       string
	ID         string
	ClientAddr string
	Serving    bool
}

// Operator answers the TALLY command, whose arguments after the name are args. It writes RESP2 replies
// to out, which may be a long stream. An error closes the connection.
type Operator func(ctx context.Context, args [][]byte, admin bool, out io.Writer) error

// The defaults for a Config's zero fields.
const (
	defaultRequestTimeout = 2500 * time.Millisecond
	defaultMaxClients     = 10_000
)

// Config describes a Server. Only Backend is required.
type Config struct {
	Backend  Backend
	Replica  Replica // without one, journals can't be read
	Operator Operator

	// RequestTimeout is how long a command waits for a quorum; 2.5 s if zero. A longer one rides out
	// longer elections, but common clients resend by themselves after 3 s, and so count twice.
	RequestTimeout time.Duration
	MaxClients     int // 10,000 if zero
	// ExtraConnections is how many the server holds beyond MaxClients: those that are being turned away,
	// and those that may yet take the place of a silent one. It is 128 if zero.
	ExtraConnections int

	Password      string      // of the user "default"; if empty, clients need none
	AdminPassword string      // of the user "admin"; if empty, "default" has its rights
	TLS           *tls.Config // if set, every client must use TLS

	// SecondPassword and SecondAdminPassword are accepted beside the first ones, so that clients can move
	// from one to the other. Neither counts without its first.
	SecondPassword, SecondAdminPassword string

	Version string // shown by INFO
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}
