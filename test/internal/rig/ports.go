package rig

import (
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// The range lies below the ephemeral ports of Linux and macOS, so that no
// outgoing connection can take a node's port while the node is down.
const (
	firstPort  = 20000
	lastPort   = 32000
	blockPorts = 5
)

// Ports are the four ports of one node. They are consecutive, in this order.
type Ports struct{ Client, Peer, Gossip, HTTP int }

// ReservePorts returns free ports that are this test's until it ends. A
// listener on the port just before them is the claim that tests in other
// processes see.
func ReservePorts(t testing.TB) Ports {
	t.Helper()
	const blocks = (lastPort - firstPort) / blockPorts
	for _, block := range rand.Perm(blocks) {
		base := firstPort + block*blockPorts
		claim, err := net.Listen("tcp", hostPort(loopback, base))
		if err != nil {
			continue
		}
		ports := Ports{Client: base + 1, Peer: base + 2, Gossip: base + 3, HTTP: base + 4}
		if ports.free() {
			t.Cleanup(func() { claim.Close() })
			return ports
		}
		claim.Close()
	}
	t.Fatalf("no free ports between %d and %d", firstPort, lastPort)
	return Ports{}
}

func (p Ports) free() bool {
	defer holdForks()()
	for port := p.Client; port <= p.HTTP; port++ {
		if !bound(net.Listen("tcp", hostPort(loopback, port))) {
			return false
		}
	}
	return bound(net.ListenPacket("udp", hostPort(loopback, p.Gossip)))
}

func bound(socket io.Closer, err error) bool {
	return err == nil && socket.Close() == nil
}

const loopback = "127.0.0.1"

func hostPort(host string, port int) string {
	return net.JoinHostPort(host, strconv.Itoa(port))
}
