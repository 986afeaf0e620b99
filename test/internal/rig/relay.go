package rig

import (
	"context"
	"net"
	"testing"

	"tally/test/internal/requests"
)

// behindRelay is where a node listens for its peers when a relay has taken its advertised address.
const behindRelay = "127.0.0.2"

// Relayed leads the requests between a cluster's nodes, present and future, through one relay.
// Call it before they start. The relay can't see into the traffic of nodes that have a secret.
func (c *Cluster) Relayed() *requests.Relay {
	c.t.Helper()
	requireSecondLoopback(c.t)
	c.relay = requests.NewRelay()
	c.t.Cleanup(c.relay.Close)
	for _, n := range c.Nodes {
		n.relay = c.relay
	}
	return c.relay
}

func requireSecondLoopback(t testing.TB) {
	t.Helper()
	if !bound(net.Listen("tcp", hostPort(behindRelay, 0))) {
		t.Skipf("%s is not an address of this machine", behindRelay)
	}
}

// listenForPeers takes the node's advertised peer address.
func (n *Node) listenForPeers() (listener net.Listener) {
	n.t.Helper()
	Eventually(n.t, "the last run of "+n.Name+" to free its peer address", func() (err error) {
		listener, err = n.Listen("tcp", n.PeerAddr())
		return err
	})
	return listener
}

// relayPeers serves for as long as the process runs, so that a dead node's port refuses connections.
func (n *Node) relayPeers(listener net.Listener) {
	exited, addr, dialer := n.exited, hostPort(behindRelay, n.Ports().Peer), n.Client.Dial
	if dialer == nil {
		dialer = new(net.Dialer).DialContext
	}
	dial := func(ctx context.Context) (net.Conn, error) { return dialer(ctx, "tcp", addr) }
	go func() { <-exited; listener.Close() }()
	go func() {
		for {
			sender, err := listener.Accept()
			if err != nil {
				return
			}
			if receiver, err := dial(context.Background()); err != nil {
				sender.Close()
			} else {
				n.relay.Carry(sender, receiver, dial)
			}
		}
	}()
}
