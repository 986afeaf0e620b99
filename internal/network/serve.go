package network

import (
	"cmp"
	"context"
	"net"
	"time"

	"tally/internal/pending"
)

const (
	// DefaultMaxHandshakes is how many connections a port holds that have not shown who they are.
	DefaultMaxHandshakes = 64
	acceptPause          = 50 * time.Millisecond
)

// Serve hands each connection to a goroutine of its own, until ctx has ended and the listener is closed.
// The handler calls proven once the connection has shown who it is, or has ended. Until then it may be
// closed to make room, so that idle connections can't keep others out. A maxHandshakes of 0 means the default.
func Serve(ctx context.Context, listener net.Listener, maxHandshakes int, handle func(conn net.Conn, proven func())) {
	unproven := pending.NewQueue(cmp.Or(maxHandshakes, DefaultMaxHandshakes))
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			select {
			case <-time.After(acceptPause):
			case <-ctx.Done():
			}
			continue
		}
		unproven.Add(conn)
		go handle(&caller{Conn: conn, queue: unproven}, func() { unproven.Remove(conn) })
	}
}

// A caller is an accepted connection that tells its queue whether it has spoken. It counts as silent
// only once it is being read, since on a busy machine its goroutine can be slow to start.
type caller struct {
	net.Conn
	queue *pending.Queue
	heard bool
}

func (c *caller) Read(buffer []byte) (int, error) {
	if c.heard {
		return c.Conn.Read(buffer)
	}
	c.queue.Listening(c.Conn)
	n, err := c.Conn.Read(buffer)
	if c.heard = n > 0; c.heard {
		c.queue.Heard(c.Conn)
	}
	return n, err
}
