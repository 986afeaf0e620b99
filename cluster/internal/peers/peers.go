// Package peers knows which nodes answer, at which address, and what they report. Gossip and the
// member table only suggest addresses; a node counts as alive when it answers a probe at one of them.
package peers

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"tally/cluster/internal/gossip"
	"tally/cluster/internal/link"
	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
	"tally/internal/network"
)

const (
	maxAddresses = 256
	// Nodes that have left are forgotten once there are this many.
	maxRemembered = 1024
)

// Config is what Peers needs.
type Config struct {
	Self    func() members.Report // who this node is
	Join    []string
	Link    *link.Link
	Gossip  *gossip.Gossip
	Network network.Network
	Timing  timing.Timing
	Logger  *slog.Logger
}

// question is the payload of a probe.
type question struct {
	NodeID   string `json:"node_id"`
	PeerAddr string `json:"peer_addr"`
}

// Peers probes addresses, and answers the probes of other nodes.
type Peers struct {
	Config
	ctx     context.Context
	started time.Time

	mu      sync.Mutex
	probes  map[string]*probe        // by address
	callers map[string]time.Time     // by address; a node that probes this one is probed in return
	heard   map[string]Contact       // by node ID, for the members of this cluster
	seeds   map[string][]gossip.Node // by --join address: whom it last led to
}

// A Contact is a member's last answer.
type Contact struct {
	At       time.Time // or when this node started
	Level    int
	Refusing bool // the port at which it answered has since been closed
}

type probe struct {
	stop context.CancelFunc
	// Guarded by the mutex of Peers.
	tried  bool
	answer *members.Peer // nil unless the last attempt succeeded
}

// New returns peers that are probed until ctx ends.
func New(ctx context.Context, config Config) *Peers {
	p := &Peers{
		Config: config, ctx: ctx, started: time.Now(), probes: map[string]*probe{},
		callers: map[string]time.Time{}, heard: map[string]Contact{}, seeds: map[string][]gossip.Node{},
	}
	p.Answer(func(string) members.Report { return config.Self() })
	return p
}

// Answer sets what this node says to probes.
func (p *Peers) Answer(report func(askerID string) members.Report) {
	p.Link.Handle(link.MethodDescribe, func(_ context.Context, payload []byte) ([]byte, error) {
		var asked question
		if err := json.Unmarshal(payload, &asked); err != nil {
			return nil, err
		}
		p.mu.Lock()
		if _, known := p.callers[asked.PeerAddr]; known || len(p.callers) < maxAddresses {
			p.callers[asked.PeerAddr] = time.Now()
		}
		p.mu.Unlock()
		return json.Marshal(report(asked.NodeID))
	})
}

// Survey asks around once, before the node may vote. A second round follows up the
// addresses that the first turned up, where the original of a copied directory may be.
func (p *Peers) Survey(ctx context.Context) []members.Peer {
	for _, addr := range p.Join {
		go p.lookUpLoop(addr)
	}
	p.Timing.Await(ctx, 2*p.Timing.ProbeTimeout, p.allLookedUp)
	for range 2 {
		p.Watch(p.Self(), p.Live())
		p.Timing.Await(ctx, 2*p.Timing.ProbeTimeout, p.allTried)
	}
	return p.Live()
}

func (p *Peers) allTried() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !slices.ContainsFunc(slices.Collect(maps.Values(p.probes)), func(at *probe) bool { return !at.tried })
}

// Watch probes each address that gossip, --join or a caller suggests, or at which this node or its cluster knows a member.
func (p *Peers) Watch(self members.Report, live []members.Peer) {
	wanted, trusted := p.Gossip.PeerAddrs(), []string(nil)
	for _, source := range append(slices.Clip(live), members.Peer{Report: self}) {
		if self.SameCluster(source.Report) || source.ProcessID == self.ProcessID {
			wanted, trusted = append(wanted, source.Addr), append(trusted, source.ProcessID)
			for _, listed := range source.Members {
				wanted = append(wanted, listed.PeerAddr)
			}
		} else if self.ClusterID == "" && self.Agrees(source.Report) {
			wanted = append(wanted, source.SeesAt...)
		}
	}
	p.Gossip.Trust(trusted)
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.callers, func(_ string, at time.Time) bool { return time.Since(at) > p.Timing.Gone })
	wanted = slices.AppendSeq(wanted, maps.Keys(p.callers))
	for _, nodes := range p.seeds {
		for _, node := range nodes {
			wanted = append(wanted, node.PeerAddr)
		}
	}
	for addr, at := range p.probes {
		if !slices.Contains(wanted, addr) {
			at.stop()
			delete(p.probes, addr)
		}
	}
	for _, addr := range wanted {
		if addr != "" && addr != self.PeerAddr && p.probes[addr] == nil && len(p.probes) < maxAddresses {
			ctx, stop := context.WithCancel(p.ctx)
			p.probes[addr] = &probe{stop: stop}
			go p.probeLoop(ctx, addr, p.probes[addr])
		}
	}
}

// Live returns the other nodes that answer, of any cluster or none, with their clocks brought up to now.
func (p *Peers) Live() []members.Peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	live := make([]members.Peer, 0, len(p.probes))
	for _, at := range p.probes {
		if at.answer != nil {
			other := *at.answer
			ageMs := time.Since(other.At).Milliseconds()
			other.WallMs, other.SteadyMs, other.Seed = other.WallMs+ageMs, other.SteadyMs+ageMs, p.seedOf(other.ProcessID)
			live = append(live, other)
		}
	}
	// A node may answer at several addresses.
	slices.SortFunc(live, func(a, b members.Peer) int {
		return cmp.Or(cmp.Compare(a.ProcessID, b.ProcessID), cmp.Compare(a.Addr, b.Addr))
	})
	return slices.CompactFunc(live, func(a, b members.Peer) bool { return a.ProcessID == b.ProcessID })
}

// LastContact describes a member's last answer.
func (p *Peers) LastContact(nodeID string) Contact {
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(p.heard[nodeID], Contact{At: p.started})
}
