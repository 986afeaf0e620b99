package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"
)

const (
	firstEphemeralPort = 32768
	// connectRetry is how often a dial to a silent host tries again.
	connectRetry = 200 * time.Millisecond
)

// A Process owns sockets on a host, and loses them all at once. It is a cluster.Network.
type Process struct {
	host    *Host
	dead    bool
	sockets map[socket]struct{}
}

// A socket is closed under the network's lock.
type socket interface{ release() }

// Start switches the host on, and returns a new process on it.
func (h *Host) Start() *Process {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	if h.off {
		h.off = false
		h.network.resume(h)
	}
	return &Process{host: h, sockets: map[socket]struct{}{}}
}

// Kill closes the process's sockets, as a kernel does. What it has sent still arrives.
func (p *Process) Kill() {
	p.host.network.mu.Lock()
	defer p.host.network.mu.Unlock()
	p.dead = true
	for s := range p.sockets {
		s.release()
	}
}

// PowerOff kills the process with its host, so that its peers hear nothing of it.
func (p *Process) PowerOff() {
	p.host.network.mu.Lock()
	p.host.off = true
	for s := range p.sockets {
		if c, isStream := s.(*stream); isStream && c.out.to != p.host {
			c.out.orphan()
		}
	}
	p.host.network.mu.Unlock()
	p.Kill()
}

// LookupIP knows no names, only addresses.
func (p *Process) LookupIP(_ context.Context, host string) ([]net.IP, error) {
	if ip := net.ParseIP(host); ip != nil {
		return []net.IP{ip}, nil
	}
	return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
}

// Dial waits until ctx ends for a host that is silent.
func (p *Process) Dial(ctx context.Context, addr string) (net.Conn, error) {
	target, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	for {
		conn, wait, err := p.connect(target)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			if err = ctx.Err(); conn != nil {
				_ = conn.Close()
			}
		}
		if err != nil {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(target), Err: err}
		} else if conn != nil {
			return conn, nil
		}
	}
}

// connect makes one attempt, whose outcome is known after the wait. Without a stream or an error, nobody answered.
func (p *Process) connect(target netip.AddrPort) (*stream, time.Duration, error) {
	n := p.host.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if p.dead {
		return nil, 0, net.ErrClosed
	}
	to := n.hosts[target.Addr()]
	if to == nil || p.host.paused || !n.reaches(route{p.host, to}) || !n.reaches(route{to, p.host}) {
		return nil, connectRetry, nil
	}
	roundTrip := n.transit(route{p.host, to}) + n.transit(route{to, p.host})
	l := to.listeners[target.Port()]
	if l == nil {
		return nil, roundTrip, syscall.ECONNREFUSED
	}
	if len(l.backlog) == cap(l.backlog) {
		return nil, connectRetry, nil
	}
	near, far := newStreams(p, l.owner, p.host.ephemeralAddr(), target)
	l.backlog <- far
	return near, roundTrip, nil
}

// Pipe returns both ends of a stream within the process, which takes no time.
func (p *Process) Pipe() (net.Conn, net.Conn) {
	p.host.network.mu.Lock()
	defer p.host.network.mu.Unlock()
	near, far := newStreams(p, p, p.host.ephemeralAddr(), p.host.ephemeralAddr())
	if p.dead {
		near.release()
		far.release()
	}
	return near, far
}

func (h *Host) ephemeralAddr() netip.AddrPort {
	h.lastPort = max(h.lastPort+1, firstEphemeralPort)
	return netip.AddrPortFrom(h.ip, h.lastPort)
}

// bind checks that the process may take an address, given the sockets that its host has of that kind.
func bind[S socket](p *Process, addr string, taken map[uint16]S) (netip.AddrPort, error) {
	local, err := netip.ParseAddrPort(addr)
	_, inUse := taken[local.Port()]
	switch {
	case err != nil:
	case p.dead:
		err = net.ErrClosed
	case local.Addr() != p.host.ip:
		err = syscall.EADDRNOTAVAIL
	case inUse:
		err = syscall.EADDRINUSE
	default:
		return local, nil
	}
	return local, fmt.Errorf("listen on %s: %w", addr, err)
}
