//go:build linux

// Package network gives each node a network namespace of its own and carries the packets between
// them, so that a test can drop, delay and reset traffic. Nothing reaches the machine's networks.
package network

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"time"
)

// A Packet is what a Rule knows of one. From and To are indexes of Hosts.
type Packet struct {
	From, To         int
	FromPort, ToPort int
}

// Fate is what becomes of a packet. The zero value delivers it.
type Fate struct {
	Drop  bool
	Reset bool // a TCP segment arrives as a reset of its connection
	Delay time.Duration
}

// A Rule decides each packet's fate. Calls overlap.
type Rule func(Packet) Fate

// A Network is a set of hosts on one subnet.
type Network struct {
	Hosts []*Host

	rule atomic.Pointer[Rule]
}

// New makes a network of that many hosts. It needs root, /dev/net/tun, ip and nsenter.
func New(hosts int) (*Network, error) {
	n := &Network{}
	n.Heal()
	for i := range hosts {
		host, err := newHost(fmt.Sprint("127.0.1.", i+1))
		if err != nil {
			n.Close()
			return nil, err
		}
		n.Hosts = append(n.Hosts, host)
	}
	for i := range n.Hosts {
		go n.carry(i)
	}
	return n, nil
}

// Set replaces the rule.
func (n *Network) Set(rule Rule) { n.rule.Store(&rule) }

// Heal delivers every packet from now on.
func (n *Network) Heal() { n.Set(func(Packet) Fate { return Fate{} }) }

// Close ends the network. A namespace goes with its last process.
func (n *Network) Close() {
	for _, host := range n.Hosts {
		host.close()
	}
}

func (n *Network) carry(from int) {
	buffer := make([]byte, 1<<16)
	for {
		size, err := n.Hosts[from].device.Read(buffer)
		if err != nil {
			return
		}
		data := datagram(buffer[:size])
		if !data.hasPorts() || data.lastOctet() < 1 || data.lastOctet() > len(n.Hosts) {
			continue
		}
		packet := Packet{From: from, To: data.lastOctet() - 1}
		packet.FromPort, packet.ToPort = data.ports()
		n.Hosts[packet.To].receive(data, (*n.rule.Load())(packet))
	}
}

// receive ignores errors: a packet that can't be written is lost, as on any network.
func (h *Host) receive(data datagram, fate Fate) {
	switch {
	case fate.Drop:
	case fate.Reset && data.isTCP():
		_, _ = h.device.Write(data.asReset())
	case fate.Delay > 0:
		kept := bytes.Clone(data)
		time.AfterFunc(fate.Delay, func() { _, _ = h.device.Write(kept) })
	default:
		_, _ = h.device.Write(data)
	}
}
