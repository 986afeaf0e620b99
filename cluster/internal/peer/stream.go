package peer

import (
	"net"
	"time"

	"github.com/hashicorp/raft"
)

// RaftStream returns the link as raft's stream layer, in which a node's address is its ID.
func (l *Link) RaftStream() raft.StreamLayer { return raftStream{l} }

type raftStream struct{ *Link }

func (s raftStream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.raftConns:
		return conn, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s raftStream) Addr() net.Addr { return nodeAddr(s.nodeID) }

func (s raftStream) Dial(nodeID raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, err := s.dialNode(s.ctx, channelRaft, string(nodeID))
	if err != nil {
		return nil, err
	}
	return &patientConn{Conn: conn}, nil
}

// patientConn counts raft's timeout from the last write that got through, not from the start of a request.
// On a slow network a large entry would otherwise be cut off and begun again for ever.
type patientConn struct {
	net.Conn
	timeout time.Duration // raft sets a deadline before each request
}

func (c *patientConn) SetDeadline(deadline time.Time) error {
	c.timeout = time.Until(deadline)
	return c.Conn.SetDeadline(deadline)
}

func (c *patientConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if err == nil && c.timeout > 0 {
		err = c.Conn.SetDeadline(time.Now().Add(c.timeout))
	}
	return n, err
}

type nodeAddr string

func (nodeAddr) Network() string  { return "tally" }
func (a nodeAddr) String() string { return string(a) }
