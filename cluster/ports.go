package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"

	"github.com/hashicorp/go-sockaddr"

	"tally/cluster/internal/timing"
)

// ports are a node's bound sockets, and the addresses by which others reach it.
type ports struct {
	peers, gossip net.Listener
	packets       net.PacketConn

	peerAddr, gossipAddr, clientAddr string
}

// bind leaves nothing bound if it fails.
func bind(ctx context.Context, config Config, t timing.Timing) (p ports, err error) {
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	if p.peers, err = config.Host.Network.Listen(config.PeerListen); err != nil {
		return p, fmt.Errorf("%w; free the port or choose another with --peer-listen", err)
	}
	if p.gossip, err = config.Host.Network.Listen(config.GossipListen); err == nil {
		p.packets, err = config.Host.Network.ListenPacket(p.gossip.Addr().String())
	}
	if err != nil {
		return p, fmt.Errorf("cannot gossip on %s: %w; free the port or choose another with --gossip-listen", config.GossipListen, err)
	}
	peers, gossip := p.peers.Addr().(*net.TCPAddr), p.gossip.Addr().(*net.TCPAddr)
	ip, err := advertisedIP(ctx, config, gossip.IP, t)
	if err != nil {
		return p, err
	}
	peerHost := cmp.Or(config.Advertise, specificHost(peers.IP.String()), ip)
	clientHost, clientPort, _ := net.SplitHostPort(config.ClientAddr)
	p.gossipAddr = net.JoinHostPort(ip, strconv.Itoa(gossip.Port))
	p.peerAddr = net.JoinHostPort(peerHost, strconv.Itoa(peers.Port))
	p.clientAddr = net.JoinHostPort(cmp.Or(specificHost(clientHost), peerHost), clientPort)
	return p, nil
}

// advertisedIP is needed because gossip can carry only an IP address. A new container's
// name often resolves only some seconds after its start, so it is waited for.
func advertisedIP(ctx context.Context, config Config, bound net.IP, t timing.Timing) (string, error) {
	switch {
	case net.ParseIP(config.Advertise) != nil:
		return net.ParseIP(config.Advertise).String(), nil
	case config.Advertise == "" && !bound.IsUnspecified():
		return bound.String(), nil
	case config.Advertise == "":
		if ip, _ := sockaddr.GetPrivateIP(); ip != "" {
			return ip, nil
		}
		return "", errors.New("this machine has no private IP address; say with --advertise how other nodes reach it")
	}
	for tries := 0; ; tries++ {
		ips, err := config.Host.Network.LookupIP(ctx, config.Advertise)
		if len(ips) > 0 {
			return ips[max(0, slices.IndexFunc(ips, func(ip net.IP) bool { return ip.To4() != nil }))].String(), nil
		}
		if tries%30 == 0 {
			config.Logger.Warn("waiting for the --advertise name to resolve", "name", config.Advertise, "error", err)
		}
		if !timing.Sleep(ctx, t.Rejoin) {
			return "", ctx.Err()
		}
	}
}

// specificHost returns host, or "" if it stands for every interface.
func specificHost(host string) string {
	if net.ParseIP(host).IsUnspecified() {
		return ""
	}
	return host
}

func (p ports) close() {
	for _, socket := range []io.Closer{p.peers, p.gossip, p.packets} {
		if socket != nil {
			_ = socket.Close()
		}
	}
}
