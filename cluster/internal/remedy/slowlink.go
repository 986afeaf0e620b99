package remedy

import (
	"net"
	"time"

	"github.com/hashicorp/raft"
)

// slowLink counts raft's timeout from the last write that got through, not from the start of a request.
// On a slow network a large entry would otherwise be cut off and begun again for ever.
type slowLink struct{ raft.StreamLayer }

func (s slowLink) Dial(to raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	conn, err := s.StreamLayer.Dial(to, timeout)
	if err != nil {
		return nil, err
	}
	return &progressConn{Conn: conn}, nil
}

type progressConn struct {
	net.Conn
	timeout time.Duration // raft sets a deadline before each request
}

func (c *progressConn) SetDeadline(deadline time.Time) error {
	c.timeout = time.Until(deadline)
	return c.Conn.SetDeadline(deadline)
}

func (c *progressConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if err == nil && c.timeout > 0 {
		err = c.Conn.SetDeadline(time.Now().Add(c.timeout))
	}
	return n, err
}
