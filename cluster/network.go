package cluster

import (
	"cmp"
	"fmt"
	"net"
	"slices"

	"tally/cluster/internal/peer"
	"tally/cluster/internal/roster"
)

// ports are a node's bound ports, and the addresses by which others reach it.
type ports struct {
	keys       peer.Keys
	listener   net.Listener
	gossip     *roster.Gossip
	peerAddr   string
	gossipAddr string
	clientAddr string
}

func bind(config Config, processID string) (*ports, error) {
	keys, err := peer.DeriveKeys(config.Secret)
	if err != nil {
		return nil, err
	}
	gossipBind, err := net.ResolveTCPAddr("tcp", config.GossipListen)
	if err != nil {
		return nil, err
	}
	advertised, err := advertisedIP(config.Advertise)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", config.PeerListen)
	if err != nil {
		return nil, fmt.Errorf("%w; free the port or choose another with --peer-listen", err)
	}
	gossip, err := roster.StartGossip(roster.GossipConfig{
		ProcessID: processID, Bind: gossipBind, Advertise: advertised, Key: keys.Gossip, Logger: config.Logger,
		PeerAddr: func(gossipIP net.IP) string {
			host, port, _ := net.SplitHostPort(listener.Addr().String())
			return net.JoinHostPort(cmp.Or(config.Advertise, specificHost(host), gossipIP.String()), port)
		},
	})
	if err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("cannot gossip on %s: %w; free the port, or change --gossip-listen or --advertise", config.GossipListen, err)
	}
	n := &ports{keys: keys, listener: listener, gossip: gossip}
	n.gossipAddr, n.peerAddr = gossip.Addrs()
	peerHost, _, _ := net.SplitHostPort(n.peerAddr)
	clientHost, clientPort, _ := net.SplitHostPort(config.ClientAddr)
	n.clientAddr = net.JoinHostPort(cmp.Or(specificHost(clientHost), peerHost), clientPort)
	return n, nil
}

// advertisedIP resolves the advertised host, because gossip can carry only an IP address.
func advertisedIP(host string) (net.IP, error) {
	if host == "" {
		return nil, nil
	}
	ips, err := net.LookupIP(host)
	if err != nil {
		return nil, fmt.Errorf("--advertise must name this machine: %w", err)
	}
	return ips[max(0, slices.IndexFunc(ips, func(ip net.IP) bool { return ip.To4() != nil }))], nil
}

// specificHost returns host, or "" if it stands for every interface.
func specificHost(host string) string {
	if net.ParseIP(host).IsUnspecified() {
		return ""
	}
	return host
}

func (n *ports) close() {
	n.gossip.Close()
	_ = n.listener.Close()
}
