package network

import (
	"cmp"
	"context"
	"net"
	"sync"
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
		unproven.AddSilent(conn)
		heard := sync.OnceFunc(func() { unproven.Heard(conn) })
		go handle(caller{conn, heard}, func() { unproven.Remove(conn) })
	}
}

// A caller is an accepted connection that tells when it has spoken.
type caller struct {
	net.Conn
	heard func()
}

func (c caller) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if n > 0 {
		c.heard()
	}
	return n, err
}
