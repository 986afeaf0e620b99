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
		go handle(conn, func() { unproven.Remove(conn) })
	}
}
