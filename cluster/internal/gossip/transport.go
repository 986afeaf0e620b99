package gossip

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"

	"tally/cluster/internal/timing"
	"tally/internal/network"
)

const (
	maxPacketBytes = 64 << 10
	readPause      = 50 * time.Millisecond
)

// transport is memberlist's way to the node's network. With only its config set, it can dial and nothing else.
type transport struct {
	config  Config
	ctx     context.Context
	stop    context.CancelFunc
	packets chan *memberlist.Packet
	streams chan net.Conn
}

func newTransport(config Config) *transport {
	t := &transport{config: config, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn)}
	t.ctx, t.stop = context.WithCancel(context.Background())
	return t
}

func (t *transport) serve() {
	go t.readPackets()
	go network.Serve(t.ctx, t.config.Listener, t.config.MaxHandshakes, func(conn net.Conn, proven func()) {
		select {
		case t.streams <- exchange{conn, proven}:
		case <-t.ctx.Done():
			_ = conn.Close()
		}
	})
}

func (t *transport) readPackets() {
	buffer := make([]byte, maxPacketBytes)
	for t.ctx.Err() == nil {
		n, from, err := t.config.Packets.ReadFrom(buffer)
		if err != nil || n == 0 {
			timing.Sleep(t.ctx, readPause)
			continue
		}
		select {
		case t.packets <- &memberlist.Packet{Buf: slices.Clone(buffer[:n]), From: from, Timestamp: time.Now()}:
		case <-t.ctx.Done():
		}
	}
}

// An exchange is one request and its answer, so it counts as a handshake to its end.
type exchange struct {
	net.Conn
	ended func()
}

func (e exchange) Close() error {
	e.ended()
	return e.Conn.Close()
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	addr, err := netip.ParseAddrPort(t.config.Self.GossipAddr)
	return addr.Addr().AsSlice(), int(addr.Port()), err
}

func (t *transport) WriteTo(packet []byte, to string) (time.Time, error) {
	addr, err := netip.ParseAddrPort(to)
	if err == nil {
		_, err = t.config.Packets.WriteTo(packet, net.UDPAddrFromAddrPort(addr))
	}
	return time.Now(), err
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return t.config.Network.Dial(ctx, addr)
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) Shutdown() error {
	if t.stop == nil {
		return nil
	}
	t.stop()
	return errors.Join(t.config.Listener.Close(), t.config.Packets.Close())
}
