package network

import (
	"bytes"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"
)

const mailboxPackets = 256

type packet struct {
	segment
	from netip.AddrPort
}

// A packetConn takes one reader at a time. Its writers never wait.
type packetConn struct {
	network  *Network
	owner    *Process
	addr     netip.AddrPort
	packets  []packet // by time of arrival
	closed   bool
	deadline time.Time
	reader   alarm
}

// ListenPacket takes a packet port of the process's host.
func (p *Process) ListenPacket(addr string) (net.PacketConn, error) {
	p.host.network.mu.Lock()
	defer p.host.network.mu.Unlock()
	local, err := bind(p, addr, p.host.mailboxes)
	if err != nil {
		return nil, err
	}
	c := &packetConn{network: p.host.network, owner: p, addr: local}
	p.host.mailboxes[local.Port()], p.sockets[c] = c, struct{}{}
	return c, nil
}

func (c *packetConn) ReadFrom(into []byte) (int, net.Addr, error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	for {
		var next time.Time
		if len(c.packets) > 0 {
			next = c.packets[0].arrives
		}
		switch {
		case c.closed:
			return 0, nil, net.ErrClosed
		case passed(c.deadline):
			return 0, nil, os.ErrDeadlineExceeded
		case passed(next):
			first := c.packets[0]
			c.packets = c.packets[1:]
			return copy(into, first.data), net.UDPAddrFromAddrPort(first.from), nil
		}
		c.reader.sleep(&c.network.mu, next, c.deadline)
	}
}

func (c *packetConn) WriteTo(data []byte, addr net.Addr) (int, error) {
	target, err := netip.ParseAddrPort(addr.String())
	if err != nil {
		return 0, err
	}
	n := c.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if c.closed {
		return 0, net.ErrClosed
	}
	r := route{c.owner.host, n.hosts[target.Addr()]}
	if r.to == nil || r.from.paused || r.to.paused || !n.reaches(r) || r.to.mailboxes[target.Port()] == nil {
		return len(data), nil
	}
	for range n.copies(n.links[r]) {
		r.to.mailboxes[target.Port()].receive(packet{segment{bytes.Clone(data), time.Now().Add(n.transit(r))}, c.addr})
	}
	return len(data), nil
}

// copies draws how often a packet arrives.
func (n *Network) copies(link Link) int {
	switch draw := n.random.Float64(); {
	case draw < link.PacketLoss:
		link.hit()
		return 0
	case draw < 2*link.PacketLoss:
		link.hit()
		return 2
	}
	return 1
}

func (c *packetConn) receive(p packet) {
	if len(c.packets) < mailboxPackets {
		at, _ := slices.BinarySearchFunc(c.packets, p, func(a, b packet) int { return a.arrives.Compare(b.arrives) })
		c.packets = slices.Insert(c.packets, at, p)
		c.reader.ringBy(p.arrives)
	}
}

func (c *packetConn) Close() error { return c.owner.close(c) }

func (c *packetConn) release() {
	delete(c.owner.sockets, c)
	delete(c.owner.host.mailboxes, c.addr.Port())
	c.closed = true
	c.reader.ringBy(time.Now())
}

func (c *packetConn) LocalAddr() net.Addr              { return net.UDPAddrFromAddrPort(c.addr) }
func (c *packetConn) SetDeadline(at time.Time) error   { return c.SetReadDeadline(at) }
func (c *packetConn) SetWriteDeadline(time.Time) error { return nil }

func (c *packetConn) SetReadDeadline(at time.Time) error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.deadline = at
	c.reader.ringBy(at)
	return nil
}
