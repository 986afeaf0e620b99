//go:build linux

package network

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

// connect returns both ends of a connection from the first host to the second.
func connect(t *testing.T) (n *Network, near, far net.Conn) {
	n, err := New(2)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(n.Close)
	listener, err := n.Hosts[1].Listen("tcp", n.Hosts[1].IP+":0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = n.Hosts[0].Dial(t.Context(), "tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close(); far.Close() })
	return n, near, far
}

func TestFates(t *testing.T) {
	const delay = 50 * time.Millisecond
	for name, c := range map[string]struct {
		fate     Fate
		patience time.Duration
		want     error
	}{
		"delay": {Fate{Delay: delay}, time.Minute, nil},
		"drop":  {Fate{Drop: true}, 4 * delay, os.ErrDeadlineExceeded},
		"reset": {Fate{Reset: true}, time.Minute, syscall.ECONNRESET},
	} {
		t.Run(name, func(t *testing.T) {
			n, near, far := connect(t)
			n.Set(func(Packet) Fate { return c.fate })
			sent := time.Now()
			if _, err := near.Write([]byte{1}); err != nil {
				t.Fatal(err)
			}
			_ = far.SetDeadline(sent.Add(c.patience))
			if _, err := io.ReadFull(far, make([]byte, 1)); !errors.Is(err, c.want) || time.Since(sent) < c.fate.Delay {
				t.Errorf("got %v after %v, want %v", err, time.Since(sent), c.want)
			}
		})
	}
}
