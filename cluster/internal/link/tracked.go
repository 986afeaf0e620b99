package link

import (
	"net"
	"slices"
	"time"
)

// trackedConn is a connection that the link can find and cut.
type trackedConn struct {
	net.Conn
	socket  net.Conn // closed in place of Conn, since TLS's goodbye can block
	link    *Link
	channel channel
	nodeID  string
	inbound bool
}

func (l *Link) track(conn *trackedConn) *trackedConn {
	conn.link = l
	_ = conn.socket.SetDeadline(time.Time{})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[conn] = struct{}{}
	if l.ctx.Err() != nil {
		_ = conn.socket.Close()
	}
	return conn
}

func (c *trackedConn) Close() error {
	c.link.mu.Lock()
	delete(c.link.open, c)
	c.link.mu.Unlock()
	if c.fromRaft() {
		select {
		case c.link.hangUps <- struct{}{}:
		default:
		}
	}
	return c.socket.Close()
}

// fromRaft picks the connections that are always being read, so that their end is noticed at once.
func (c *trackedConn) fromRaft() bool { return c.inbound && c.channel == channelRaft }

// Connected reports whether a connection that a node's raft made to this one is still open.
func (l *Link) Connected(nodeID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.open {
		if conn.fromRaft() && conn.nodeID == nodeID {
			return true
		}
	}
	return false
}

// HangUps signals that Connected may have become false for some node.
func (l *Link) HangUps() <-chan struct{} { return l.hangUps }

// HangUp cuts the connections that this node's raft has made, but for those to some nodes.
func (l *Link) HangUp(except ...string) {
	l.cut(func(conn *trackedConn) bool {
		return conn.channel == channelRaft && !conn.inbound && !slices.Contains(except, conn.nodeID)
	})
}

// Drop cuts every connection with a node, but for probes, which have deadlines of their own.
func (l *Link) Drop(nodeID string) {
	l.cut(func(conn *trackedConn) bool { return conn.nodeID == nodeID && conn.channel != channelProbe })
	l.discardIdle(target{channel: channelCall, nodeID: nodeID})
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
