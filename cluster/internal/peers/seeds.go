package peers

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"

	"tally/cluster/internal/gossip"
	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
)

// maxSeedIPs bounds the addresses behind one host name that are asked.
const maxSeedIPs = 9

// Rejoin gossips with each live member that gossip lacks.
func (p *Peers) Rejoin() {
	self := p.Self()
	for _, other := range p.Live() {
		if self.SameCluster(other.Report) && p.ctx.Err() == nil {
			p.Gossip.Join(other.ProcessID, other.GossipAddr)
		}
	}
}

// lookUpLoop keeps track of whom one --join address leads to.
func (p *Peers) lookUpLoop(addr string) {
	var lastComplaint string
	timing.Every(p.ctx, p.Timing.Rejoin, func() {
		nodes, err := p.lookUp(addr)
		p.mu.Lock()
		p.seeds[addr] = nodes
		p.mu.Unlock()
		level, complaint, cause := explain(err)
		if complaint != lastComplaint && complaint != "" {
			p.Logger.Log(p.ctx, level, complaint, "addr", addr, "error", cause)
		}
		lastComplaint = complaint
	})
}

func (p *Peers) allLookedUp() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !slices.ContainsFunc(p.Join, func(addr string) bool { _, tried := p.seeds[addr]; return !tried })
}

func (p *Peers) lookUp(addr string) (nodes []gossip.Node, err error) {
	ctx, cancel := context.WithTimeout(p.ctx, p.Timing.ProbeTimeout)
	defer cancel()
	host, port, _ := net.SplitHostPort(addr)
	ips := []net.IP{net.ParseIP(host)}
	if ips[0] == nil {
		ips, err = p.Network.LookupIP(ctx, host)
	}
	self, live := p.Self(), p.Live()
	ips = ips[:min(len(ips), maxSeedIPs)]
	found, failures := make([][]gossip.Node, len(ips)), make([]error, len(ips))
	var asking sync.WaitGroup
	for i, ip := range ips {
		at := net.JoinHostPort(ip.String(), port)
		known := func(other members.Peer) bool { return other.GossipAddr == at && self.SameCluster(other.Report) }
		if at != self.GossipAddr && !slices.ContainsFunc(live, known) {
			asking.Go(func() { found[i], failures[i] = p.Gossip.LookUp(at) })
		}
	}
	asking.Wait()
	nodes, err = slices.Concat(found...), cmp.Or(append(failures, err)...)
	if len(nodes) > 0 {
		return nodes, nil
	}
	return nil, err
}

// explain goes by the error's text, to which memberlist flattens it.
func explain(err error) (level slog.Level, complaint, cause string) {
	if err == nil {
		return 0, "", ""
	}
	cause = strings.Join(strings.Fields(err.Error()), " ")
	if slices.ContainsFunc([]string{"dial", "lookup", "refused", "timeout", "deadline"}, func(word string) bool { return strings.Contains(cause, word) }) {
		return slog.LevelDebug, "no node answers at a gossip address", cause
	}
	return slog.LevelWarn, "a node answers but gossip with it fails; both need the same --cluster-secret", cause
}

// seedOf returns the first --join address that leads to a process, or "".
func (p *Peers) seedOf(processID string) string {
	for _, addr := range p.Join {
		if slices.ContainsFunc(p.seeds[addr], func(node gossip.Node) bool { return node.ProcessID == processID }) {
			return addr
		}
	}
	return ""
}
