// Package network is a network in memory for testing/synctest: streams and packets between hosts,
// over links that can be cut, slowed and made lossy in each direction. It opens no socket.
package network

import (
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"
)

// A Network is safe for concurrent use. No call holds its lock while it waits.
type Network struct {
	mu      sync.Mutex
	random  *rand.Rand
	latency time.Duration
	hosts   map[netip.Addr]*Host
	links   map[route]Link
	pipes   map[*pipe]struct{} // those that someone may still read
}

type route struct{ from, to *Host }

// A Link is the state of the way from one host to another. The zero value is healthy.
type Link struct {
	Cut        bool          // packets are lost, and streams stall until it is mended
	Delay      time.Duration // the most that is added to the latency
	PacketLoss float64       // the share of packets that are lost; as many again arrive twice
	Hit        func()        // called, under the network's lock, when traffic suffers from any of these
}

func (l Link) hit() {
	if l.Hit != nil {
		l.Hit()
	}
}

// New returns a network in which a message takes between one and two times latency.
func New(seed uint64, latency time.Duration) *Network {
	return &Network{
		random: rand.New(rand.NewPCG(seed, 0)), latency: latency,
		hosts: map[netip.Addr]*Host{}, links: map[route]Link{}, pipes: map[*pipe]struct{}{},
	}
}

// A Host is one IP address. It refuses connections to a port on which nothing listens, and is silent while it is off.
type Host struct {
	network   *Network
	ip        netip.Addr
	off       bool
	paused    bool
	lastPort  uint16
	listeners map[uint16]*listener
	mailboxes map[uint16]*packetConn
}

// AddHost returns a new host that is switched on.
func (n *Network) AddHost(ip netip.Addr) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts[ip] = &Host{network: n, ip: ip, listeners: map[uint16]*listener{}, mailboxes: map[uint16]*packetConn{}}
	return n.hosts[ip]
}

// Addr returns the address of one of the host's ports.
func (h *Host) Addr(port uint16) string { return netip.AddrPortFrom(h.ip, port).String() }

// SetLink changes the way from this host to another.
func (h *Host) SetLink(to *Host, link Link) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	mended := n.links[route{h, to}].Cut && !link.Cut
	if n.links[route{h, to}] = link; mended {
		n.resume(h)
	}
}

// SetPaused holds all that the host's processes send and receive. It still takes connections, as a kernel does.
func (h *Host) SetPaused(paused bool) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	resumed := h.paused && !paused
	if h.paused = paused; resumed {
		h.network.resume(h)
	}
}

// ResetStreams breaks the streams between two hosts, with what is under way in them, and returns their number.
func (h *Host) ResetStreams(other *Host) (streams int) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	for p := range h.network.pipes {
		if p.end == nil && (p.route == route{h, other} || p.route == route{other, h}) {
			p.reset(time.Now())
			streams++
		}
	}
	return (streams + 1) / 2
}

// resume has the readers look again at the streams that may have stalled at a host.
func (n *Network) resume(h *Host) {
	for p := range n.pipes {
		if p.from == h || p.to == h {
			p.wakeReader()
		}
	}
}

// reaches reports whether the kernel at the end of a route hears the one at its start.
func (n *Network) reaches(r route) bool {
	link := n.links[r]
	if link.Cut {
		link.hit()
	}
	return !link.Cut && !r.from.off && !r.to.off
}

// transit draws the time that one message takes.
func (n *Network) transit(r route) time.Duration {
	if r.from == r.to {
		return 0
	}
	took := n.latency + time.Duration(n.random.Int64N(int64(n.latency)+1))
	if link := n.links[r]; link.Delay > 0 && !link.Cut {
		link.hit()
		took += time.Duration(n.random.Int64N(int64(link.Delay)))
	}
	return took
}
