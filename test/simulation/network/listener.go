package network

import (
	"net"
	"net/netip"
)

const backlogStreams = 256

type listener struct {
	owner   *Process
	addr    netip.AddrPort
	backlog chan *stream // closed with the listener
}

// Listen takes a stream port of the process's host.
func (p *Process) Listen(addr string) (net.Listener, error) {
	p.host.network.mu.Lock()
	defer p.host.network.mu.Unlock()
	local, err := bind(p, addr, p.host.listeners)
	if err != nil {
		return nil, err
	}
	l := &listener{owner: p, addr: local, backlog: make(chan *stream, backlogStreams)}
	p.host.listeners[local.Port()], p.sockets[l] = l, struct{}{}
	return l, nil
}

func (l *listener) Accept() (net.Conn, error) {
	if accepted, open := <-l.backlog; open {
		return accepted, nil
	}
	return nil, net.ErrClosed
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *listener) Close() error { return l.owner.close(l) }

func (l *listener) release() {
	delete(l.owner.sockets, l)
	delete(l.owner.host.listeners, l.addr.Port())
	close(l.backlog)
	for unaccepted := range l.backlog {
		unaccepted.release()
	}
}

func (p *Process) close(s socket) error {
	p.host.network.mu.Lock()
	defer p.host.network.mu.Unlock()
	if _, open := p.sockets[s]; !open {
		return net.ErrClosed
	}
	s.release()
	return nil
}
