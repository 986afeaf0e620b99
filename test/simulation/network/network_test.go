package network

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// A pair is two hosts with a stream between their processes.
type pair struct {
	*testing.T
	a, b             *Host
	dialer, acceptor *Process
	near, far        net.Conn
}

func withPair(t *testing.T, test func(pair)) {
	synctest.Test(t, func(t *testing.T) {
		n := New(1, time.Millisecond)
		p := pair{T: t, a: n.AddHost(netip.MustParseAddr("127.0.1.1")), b: n.AddHost(netip.MustParseAddr("127.0.1.2"))}
		p.dialer, p.acceptor = p.a.Start(), p.b.Start()
		l, err := p.acceptor.Listen(p.b.Addr(1))
		p.expect(err, nil)
		p.near, err = p.dialer.Dial(t.Context(), p.b.Addr(1))
		p.expect(err, nil)
		p.far, err = l.Accept()
		p.expect(err, nil)
		test(p)
	})
}

func (p pair) expect(err, want error) {
	p.Helper()
	if !errors.Is(err, want) {
		p.Fatalf("got %v, want %v", err, want)
	}
}

func (p pair) send(from net.Conn, text string) {
	p.Helper()
	_, err := io.WriteString(from, text)
	p.expect(err, nil)
}

func (p pair) receive(at net.Conn, text string, want error) {
	p.Helper()
	_ = at.SetReadDeadline(time.Now().Add(time.Second))
	got := make([]byte, max(1, len(text)))
	size, err := io.ReadFull(at, got)
	if p.expect(err, want); string(got[:size]) != text {
		p.Fatalf("read %q, want %q", got[:size], text)
	}
}

func (p pair) dial(want error) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.Context(), time.Second)
	defer cancel()
	_, err := p.dialer.Dial(ctx, p.b.Addr(1))
	p.expect(err, want)
}

func TestCutLinkStallsOneDirectionUntilMended(t *testing.T) {
	withPair(t, func(p pair) {
		hit := false
		p.a.SetLink(p.b, Link{Cut: true, Hit: func() { hit = true }})
		p.send(p.far, "back")
		if p.receive(p.near, "back", nil); hit {
			p.Error("the cut counts as a hit before it held anything")
		}
		p.send(p.near, "late")
		if p.receive(p.far, "", os.ErrDeadlineExceeded); !hit {
			p.Error("the cut held a message and counts no hit")
		}
		p.dial(context.DeadlineExceeded)
		time.AfterFunc(time.Second/2, func() { p.a.SetLink(p.b, Link{}) })
		p.receive(p.far, "late", nil)
	})
}

func TestDelayKeepsAStreamInOrder(t *testing.T) {
	withPair(t, func(p pair) {
		p.a.SetLink(p.b, Link{Delay: time.Second / 2})
		for _, letter := range "in order" {
			p.send(p.near, string(letter))
		}
		p.receive(p.far, "in order", nil)
	})
}

func TestKilledProcessClosesItsPorts(t *testing.T) {
	withPair(t, func(p pair) {
		p.send(p.far, "last words")
		p.acceptor.Kill()
		p.receive(p.near, "last words", nil)
		p.receive(p.near, "", io.EOF)
		p.dial(syscall.ECONNREFUSED)
	})
}

func TestHostWithoutPowerIsSilentUntilItIsBack(t *testing.T) {
	withPair(t, func(p pair) {
		p.acceptor.PowerOff()
		p.send(p.near, "anyone?")
		p.receive(p.near, "", os.ErrDeadlineExceeded)
		p.dial(context.DeadlineExceeded)
		p.b.Start()
		p.receive(p.near, "", syscall.ECONNRESET)
	})
}

func TestPausedHostTakesConnectionsAndHoldsTraffic(t *testing.T) {
	withPair(t, func(p pair) {
		p.b.SetPaused(true)
		p.dial(nil)
		p.send(p.far, "held")
		p.receive(p.near, "", os.ErrDeadlineExceeded)
		p.b.SetPaused(false)
		p.receive(p.near, "held", nil)
	})
}

func TestWriterWaitsForAFullWindowAndHearsOfAReset(t *testing.T) {
	withPair(t, func(p pair) {
		time.AfterFunc(time.Second, func() { p.a.ResetStreams(p.b) })
		written, err := p.near.Write(make([]byte, 2*windowBytes))
		if p.expect(err, syscall.EPIPE); written != windowBytes {
			p.Errorf("wrote %d bytes to a stream that nobody reads", written)
		}
		p.receive(p.far, "", syscall.ECONNRESET)
	})
}

func TestPacketsOverACutLinkAreLost(t *testing.T) {
	withPair(t, func(p pair) {
		from, _ := p.dialer.ListenPacket(p.a.Addr(2))
		to, _ := p.acceptor.ListenPacket(p.b.Addr(2))
		p.a.SetLink(p.b, Link{Cut: true})
		_, _ = from.WriteTo([]byte("lost"), to.LocalAddr())
		p.a.SetLink(p.b, Link{})
		_, _ = from.WriteTo([]byte("kept"), to.LocalAddr())
		got := make([]byte, 10)
		size, sender, err := to.ReadFrom(got)
		if p.expect(err, nil); string(got[:size]) != "kept" || sender.String() != p.a.Addr(2) {
			p.Errorf("got %q from %v", got[:size], sender)
		}
	})
}
