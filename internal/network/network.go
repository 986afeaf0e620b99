// Package network is the seam between a node and the sockets that connect it to other nodes.
package network

import (
	"context"
	"net"
)

// Network opens a node's sockets.
type Network interface {
	// Listen gives a listener whose address is a *net.TCPAddr.
	Listen(addr string) (net.Listener, error)
	// ListenPacket gives a connection whose addresses are *net.UDPAddr.
	ListenPacket(addr string) (net.PacketConn, error)
	// Dial fails with syscall.ECONNREFUSED if the host is up and nothing listens there.
	Dial(ctx context.Context, addr string) (net.Conn, error)
	LookupIP(ctx context.Context, host string) ([]net.IP, error)
}

// System is the operating system's network.
type System struct{}

// Listen listens for TCP connections.
func (System) Listen(addr string) (net.Listener, error) { return net.Listen("tcp", addr) }

// ListenPacket listens for UDP packets.
func (System) ListenPacket(addr string) (net.PacketConn, error) { return net.ListenPacket("udp", addr) }

// Dial makes a TCP connection.
func (System) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// LookupIP resolves a host name.
func (System) LookupIP(ctx context.Context, host string) ([]net.IP, error) {
	return net.DefaultResolver.LookupIP(ctx, "ip", host)
}
