// Package roster knows which nodes are alive and where. Gossip and the member table only suggest
// addresses; a node counts as alive when it answers a probe at one of them.
package roster

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/peer"
)

const (
	probeEvery   = 200 * time.Millisecond
	probeTimeout = time.Second
	// cutAfter is how long a node is silent before its connections are taken for dead.
	cutAfter = 2 * time.Second
	// goneAfter is how long a node is silent before another may take its place.
	goneAfter = 3 * time.Second
	// callerTTL is how long a node that probed this one is probed in return.
	callerTTL    = 5 * time.Second
	maxAddresses = 256
)

// question is the payload of a probe.
type question struct {
	NodeID   string `json:"node_id"`
	PeerAddr string `json:"peer_addr"`
}

// A Roster probes addresses, and answers the probes of other nodes.
type Roster struct {
	link     *peer.Link
	gossip   *Gossip
	log      *slog.Logger
	self     func() members.Report
	question []byte
	ctx      context.Context
	started  time.Time

	mu      sync.Mutex
	probes  map[string]*probe    // by address
	callers map[string]time.Time // by address
	heard   map[string]time.Time // by node ID
}

type probe struct {
	stop  context.CancelFunc
	tried chan struct{} // closed after the first attempt

	// Guarded by the roster's mutex.
	gossiped bool
	report   *members.Report // nil unless the last attempt succeeded
	at       time.Time       // when the report was made, by this node's clock
}

// New returns a roster that works until ctx ends. self says who this node is.
func New(ctx context.Context, link *peer.Link, gossip *Gossip, nodeID string, self func() members.Report, log *slog.Logger) *Roster {
	_, peerAddr := gossip.Addrs()
	asking, _ := json.Marshal(question{NodeID: nodeID, PeerAddr: peerAddr})
	return &Roster{
		link: link, gossip: gossip, log: log, self: self, question: asking, ctx: ctx, started: time.Now(),
		probes: map[string]*probe{}, callers: map[string]time.Time{}, heard: map[string]time.Time{},
	}
}

// Answerer returns the handler of peer.MethodDescribe.
func (r *Roster) Answerer(describe func(askerID string) members.Report) peer.Handler {
	return func(_ context.Context, payload []byte) ([]byte, error) {
		var asked question
		if err := json.Unmarshal(payload, &asked); err != nil {
			return nil, err
		}
		r.mu.Lock()
		if _, known := r.callers[asked.PeerAddr]; known || len(r.callers) < maxAddresses {
			r.callers[asked.PeerAddr] = time.Now()
		}
		r.mu.Unlock()
		return json.Marshal(describe(asked.NodeID))
	}
}

// Watch probes the given addresses, those from gossip and those of callers, and no others.
func (r *Roster) Watch(addrs []string) {
	wanted := map[string]bool{} // true if gossiped
	for _, addr := range addrs {
		wanted[addr] = false
	}
	gossiped := r.gossip.PeerAddrs()
	_, own := r.gossip.Addrs()
	r.mu.Lock()
	defer r.mu.Unlock()
	for addr, at := range r.callers {
		if time.Since(at) > callerTTL {
			delete(r.callers, addr)
		} else {
			wanted[addr] = false
		}
	}
	for _, addr := range gossiped {
		wanted[addr] = true
	}
	delete(wanted, own)
	delete(wanted, "")
	for addr, p := range r.probes {
		if _, keep := wanted[addr]; !keep {
			p.stop()
			delete(r.probes, addr)
		}
	}
	for addr, fromGossip := range wanted {
		if r.probes[addr] == nil && len(r.probes) < maxAddresses {
			ctx, stop := context.WithCancel(r.ctx)
			r.probes[addr] = &probe{stop: stop, tried: make(chan struct{})}
			go r.run(ctx, addr, r.probes[addr])
		}
		if p := r.probes[addr]; p != nil {
			p.gossiped = fromGossip
		}
	}
}

// Settle waits until each watched address has been tried once.
func (r *Roster) Settle() {
	r.mu.Lock()
	var pending []chan struct{}
	for _, p := range r.probes {
		pending = append(pending, p.tried)
	}
	r.mu.Unlock()
	for _, tried := range pending {
		<-tried
	}
}

// Peers returns the other live nodes of any cluster, with their clocks brought up to now.
func (r *Roster) Peers() []members.Peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	var peers []members.Peer
	for addr, p := range r.probes {
		if p.report != nil {
			live := members.Peer{Report: *p.report, Addr: addr, Gossiped: p.gossiped}
			ageMs := time.Since(p.at).Milliseconds()
			live.WallMs += ageMs
			live.SteadyMs += ageMs
			peers = append(peers, live)
		}
	}
	// A node may answer at several addresses. The one that it gossips comes first and is kept.
	slices.SortFunc(peers, func(a, b members.Peer) int {
		return cmp.Or(cmp.Compare(a.ProcessID, b.ProcessID), cmp.Compare(rank(a), rank(b)))
	})
	return slices.CompactFunc(peers, func(a, b members.Peer) bool { return a.ProcessID == b.ProcessID })
}

func rank(p members.Peer) int {
	if p.Gossiped {
		return 0
	}
	return 1
}

// Gone reports whether a node has been silent for longer than a restart takes.
func (r *Roster) Gone(nodeID string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.started) > goneAfter && time.Since(r.heard[nodeID]) > goneAfter
}

func (r *Roster) run(ctx context.Context, addr string, p *probe) {
	prober := prober{link: r.link, addr: addr, question: r.question}
	defer prober.close()
	tried := sync.OnceFunc(func() { close(p.tried) })
	var last *members.Report // the node last heard here, until its connections are cut
	for {
		report, at := prober.ask(ctx)
		self := r.self()
		if report != nil && report.ProcessID == self.ProcessID {
			report = nil
		}
		r.record(addr, p, self, report, at)
		tried()
		if last != nil && r.silent(last.NodeID) {
			r.link.Drop(last.NodeID)
			last = nil
		}
		last = cmp.Or(report, last)
		select {
		case <-time.After(probeEvery):
		case <-ctx.Done():
			return
		}
	}
}

func (r *Roster) record(addr string, p *probe, self members.Report, report *members.Report, at time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := p.report
	p.report, p.at = report, at
	switch {
	case report != nil && self.Fellow(*report):
		if time.Since(r.heard[report.NodeID]) > cutAfter {
			r.log.Info("member is reachable", "member", report.Name, "addr", addr)
		}
		r.heard[report.NodeID] = time.Now()
		if report.Running {
			r.link.Locate(report.NodeID, addr)
		}
	case report == nil && before != nil && self.Fellow(*before) && r.probes[addr] == p && r.ctx.Err() == nil:
		r.log.Warn("member is unreachable", "member", before.Name, "addr", addr)
	}
}

func (r *Roster) silent(nodeID string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.heard[nodeID]) > cutAfter
}
