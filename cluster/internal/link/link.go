// Package link connects nodes: one port that carries raft, calls and probes.
// Nodes are dialled by ID, and both ends check who they reached.
package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"tally/internal/network"
)

const handshakeTimeout = time.Second

// Config is what a Link needs.
type Config struct {
	NodeID   string
	Network  network.Network
	Listener net.Listener // the link takes it over
	Keys     Keys
	Logger   *slog.Logger

	MaxHandshakes int // see network.Serve
}

// A Link is one node's end of all its connections to other nodes.
type Link struct {
	network   network.Network
	listener  net.Listener
	nodeID    string
	keys      Keys
	log       *slog.Logger
	strangers rate.Sometimes
	raftConns chan net.Conn
	hangUps   chan struct{}
	ctx       context.Context // ends with Close
	cancel    context.CancelFunc

	mu                     sync.Mutex
	clusterID, clusterName string            // until the ID is set, only probes get through, in either direction
	addresses              map[string]string // by node ID
	handlers               map[Method]Handler
	open                   map[*trackedConn]struct{}
	idle                   map[target][]*callConn
}

// A target is the other end of a connection: a member, or for a probe an address.
type target struct {
	channel      channel
	nodeID, addr string
}

// New starts to accept connections.
func New(config Config) *Link {
	l := &Link{
		network: config.Network, listener: config.Listener, nodeID: config.NodeID, keys: config.Keys, log: config.Logger,
		strangers: rate.Sometimes{Interval: 10 * time.Second},
		raftConns: make(chan net.Conn), hangUps: make(chan struct{}, 1),
		addresses: map[string]string{}, handlers: map[Method]Handler{},
		open: map[*trackedConn]struct{}{}, idle: map[target][]*callConn{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	go network.Serve(l.ctx, l.listener, config.MaxHandshakes, l.accept)
	return l
}

// Enter opens the link to the other nodes of a cluster.
func (l *Link) Enter(clusterID, clusterName string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clusterID, l.clusterName = clusterID, clusterName
}

// Locate records where a node is. A host name in addr is resolved at each dial.
func (l *Link) Locate(nodeID, addr string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addresses[nodeID] = addr
}

// Refuses reports whether a member's host is up and its peer port is closed.
func (l *Link) Refuses(ctx context.Context, nodeID string) bool {
	conn, err := l.dial(ctx, target{channel: channelCall, nodeID: nodeID})
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// Close stops accepting and cuts every connection.
func (l *Link) Close() error {
	l.cancel()
	l.cut(func(*trackedConn) bool { return true })
	return l.listener.Close()
}

func (l *Link) hello() hello {
	l.mu.Lock()
	defer l.mu.Unlock()
	return hello{Node: l.nodeID, Cluster: l.clusterID, ClusterName: l.clusterName}
}

func (l *Link) accept(socket net.Conn, shaken func()) {
	conn := socket
	if l.keys.tls != nil {
		conn = tls.Server(socket, l.keys.tls)
	}
	_ = socket.SetDeadline(time.Now().Add(handshakeTimeout))
	caller, admitted, err := admit(conn, l.hello())
	shaken()
	// A dialer that gave up is no news.
	if err != nil && !hungUp(err) && !errors.Is(err, os.ErrDeadlineExceeded) {
		l.strangers.Do(func() {
			l.log.Warn("turned away a connection to the peer port; if it is a node, compare its --cluster-secret",
				"from", socket.RemoteAddr().String(), "error", err)
		})
	}
	if err != nil || !admitted {
		_ = socket.Close()
		return
	}
	tracked := l.track(&trackedConn{Conn: conn, socket: socket, channel: caller.Channel, nodeID: caller.Node, inbound: true})
	if caller.Channel != channelRaft {
		l.serveCalls(newCallConn(tracked, caller.Channel))
		return
	}
	select {
	case l.raftConns <- tracked:
	case <-l.ctx.Done():
	}
}

func (l *Link) dial(ctx context.Context, to target) (net.Conn, error) {
	self := l.hello()
	self.Channel, self.Wanted = to.channel, to.nodeID
	if to.channel != channelProbe && self.Cluster != "" {
		l.mu.Lock()
		to.addr = l.addresses[to.nodeID]
		l.mu.Unlock()
	}
	if to.addr == "" {
		return nil, fmt.Errorf("no address is known for node %s", to.nodeID)
	}
	if l.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	socket, err := l.network.Dial(ctx, to.addr)
	if err != nil {
		return nil, err
	}
	conn := socket
	if l.keys.tls != nil {
		conn = tls.Client(socket, l.keys.tls)
	}
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := introduce(conn, self); !keep() || err != nil {
		_ = socket.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return l.track(&trackedConn{Conn: conn, socket: socket, channel: to.channel, nodeID: to.nodeID}), nil
}
