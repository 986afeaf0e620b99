package resp

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

// A pipeListener's connections are not sockets, so its tests can run on synctest's clock.
type pipeListener struct {
	accepted chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func startOnPipes(t *testing.T, config Config) (n *node, dial func() *caller) {
	listener := &pipeListener{accepted: make(chan net.Conn), closed: make(chan struct{})}
	return startOn(t, listener, config), func() *caller {
		near, far := net.Pipe()
		listener.accepted <- far
		return newCaller(t, near)
	}
}

func TestServesConnectionsThatAreNotSockets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, dial := startOnPipes(t, Config{})
		c, text := dial(), strings.Repeat("x", 50_000)
		c.send(strings.Repeat("ECHO "+text+";", 20) + "INCR n") // all of it before any reply is read
		c.expect(times(20, `"`+text+`"`)...)
		c.expect(":1")

		n.inject(noQuorum)
		c.check("INCR n", tryAgain)
		n.inject(noQuorum)
		c.send("INCR n")
		c.send("INCR n") // found by a poll
		c.expect(unknown, unknown)

		must(t, n.shutDown())
		c.expectEnd()
	})
}

// synctest fails a test whose goroutines outlive it.
func TestShutdownLeavesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, dial := startOnPipes(t, Config{})
		dial()
		dial().send("SUBSCRIBE +switch-master") // and never reads
		dial().write("*2\r\n$4\r\nINCR")
		synctest.Wait()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_ = n.server.Shutdown(ended)
		synctest.Wait()
		if left := len(n.server.connections()); left > 0 {
			t.Errorf("%d connections are left", left)
		}
	})
}
