// Package peer is the link between nodes: one port that carries raft, calls and probes.
// Nodes are dialled by ID, and both ends check who they reached.
package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

const (
	handshakeTimeout = time.Second
	maxHandshakes    = 256
	acceptPause      = 50 * time.Millisecond
)

// A Link is one node's end of all its connections to other nodes.
type Link struct {
	listener  net.Listener
	nodeID    string
	keys      Keys
	log       *slog.Logger
	strangers rate.Sometimes
	raftConns chan net.Conn
	ctx       context.Context // ends with Close
	cancel    context.CancelFunc

	mu        sync.Mutex
	clusterID string            // until it is set, only probes get through, in either direction
	addresses map[string]string // by node ID
	handlers  map[Method]Handler
	open      map[*trackedConn]struct{}
	idle      map[string][]*Conn // by node ID
}

// NewLink takes over the listener and starts to accept from it.
func NewLink(listener net.Listener, nodeID string, keys Keys, log *slog.Logger) *Link {
	l := &Link{
		listener: listener, nodeID: nodeID, keys: keys, log: log,
		strangers: rate.Sometimes{Interval: 10 * time.Second},
		raftConns: make(chan net.Conn),
		addresses: map[string]string{}, handlers: map[Method]Handler{},
		open: map[*trackedConn]struct{}{}, idle: map[string][]*Conn{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	go l.acceptAll()
	return l
}

// Enter opens the link to the other nodes of a cluster.
func (l *Link) Enter(clusterID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clusterID = clusterID
}

// Locate records where a node is. A host name in addr is resolved at each dial.
func (l *Link) Locate(nodeID, addr string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addresses[nodeID] = addr
}

// Drop cuts every connection with a node. Raft reads a snapshot on its main loop with no
// deadline, so without this a sender that froze would hold the receiver for ever.
func (l *Link) Drop(nodeID string) {
	l.cut(func(conn *trackedConn) bool { return conn.nodeID == nodeID })
	l.discardIdle(nodeID)
}

// HasRaftConnFrom reports whether a connection that a node's raft made to this one is still open.
func (l *Link) HasRaftConnFrom(nodeID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.open {
		if conn.raftInbound && conn.nodeID == nodeID {
			return true
		}
	}
	return false
}

// Close stops accepting and cuts every connection.
func (l *Link) Close() error {
	l.cancel()
	l.cut(func(*trackedConn) bool { return true })
	return l.listener.Close()
}

func (l *Link) cut(matches func(*trackedConn) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.open {
		if matches(conn) {
			delete(l.open, conn)
			_ = conn.socket.Close()
		}
	}
}

func (l *Link) hello() hello {
	l.mu.Lock()
	defer l.mu.Unlock()
	return hello{Node: l.nodeID, Cluster: l.clusterID}
}

func (l *Link) acceptAll() {
	handshakes := make(chan struct{}, maxHandshakes)
	for l.ctx.Err() == nil {
		socket, err := l.listener.Accept()
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		select {
		case handshakes <- struct{}{}:
			go l.accept(socket, func() { <-handshakes })
		default:
			_ = socket.Close()
		}
	}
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
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
		l.strangers.Do(func() {
			l.log.Warn("turned away a connection to the peer port; if it is a node, compare its --cluster-secret",
				"from", socket.RemoteAddr().String(), "error", err)
		})
	}
	if err != nil || !admitted {
		_ = socket.Close()
		return
	}
	tracked := l.track(conn, socket, caller.Channel, caller.Node)
	if caller.Channel != channelRaft {
		l.serveCalls(newConn(tracked, caller.Channel))
		return
	}
	l.mu.Lock()
	tracked.raftInbound = true
	l.mu.Unlock()
	select {
	case l.raftConns <- tracked:
	case <-l.ctx.Done():
	}
}

func (l *Link) dialNode(ctx context.Context, use channel, nodeID string) (net.Conn, error) {
	l.mu.Lock()
	addr, entered := l.addresses[nodeID], l.clusterID != ""
	l.mu.Unlock()
	if addr == "" || !entered {
		return nil, fmt.Errorf("no address is known for node %s", nodeID)
	}
	return l.dial(ctx, use, addr, nodeID)
}

func (l *Link) dial(ctx context.Context, use channel, addr, nodeID string) (net.Conn, error) {
	if l.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	conn := socket
	if l.keys.tls != nil {
		conn = tls.Client(socket, l.keys.tls)
	}
	self := l.hello()
	self.Channel, self.Wanted = use, nodeID
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := introduce(conn, self); !keep() || err != nil {
		_ = socket.Close()
		return nil, errors.Join(ctx.Err(), err)
	}
	return l.track(conn, socket, use, nodeID), nil
}

// trackedConn is a connection that the link can cut, because raft doesn't close those it accepted.
type trackedConn struct {
	net.Conn
	socket net.Conn // closed in place of Conn, since TLS's goodbye can block
	link   *Link
	nodeID string // empty for a probe, which has its own deadlines and must outlive Drop

	raftInbound bool // guarded by link.mu; only such a connection is always being read, so its end is noticed
}

func (l *Link) track(conn, socket net.Conn, use channel, nodeID string) *trackedConn {
	_ = socket.SetDeadline(time.Time{})
	tracked := &trackedConn{Conn: conn, socket: socket, link: l}
	if use != channelProbe {
		tracked.nodeID = nodeID
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[tracked] = struct{}{}
	if l.ctx.Err() != nil {
		_ = socket.Close()
	}
	return tracked
}

func (c *trackedConn) Close() error {
	c.link.mu.Lock()
	delete(c.link.open, c)
	c.link.mu.Unlock()
	return c.socket.Close()
}
