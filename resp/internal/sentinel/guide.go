// Package sentinel decides which node a Sentinel-aware client should use.
package sentinel

import (
	"slices"
	"sync"
	"time"
)

// Node is a member as clients see it.
type Node struct {
	ID      string
	Name    string
	Addr    string
	Serving bool
}

// Choice is the node to which clients are pointed.
type Choice struct {
	Node
	// Down means that no node is known to serve, so a client should ask another. The Node is then only a guess,
	// which is still announced: the announcement is what makes a client leave a node that is cut off.
	Down bool
}

const (
	maxNames = 64

	// MaxNameBytes is the length of the longest master name.
	MaxNameBytes = 256
)

// redis-py looks its name up in the list of all masters, so it can use only a name that is always there.
var standingNames = []string{"tally", "mymaster"}

// Guide remembers a node's choice. It is safe for concurrent use.
type Guide struct {
	grace time.Duration

	mu        sync.Mutex
	choice    Choice
	servingAt time.Time // when this node was last seen to serve
	leaving   bool
	names     []string // that clients have asked for, the most recent last
}

// NewGuide returns a guide whose node goes on naming itself through a pause of up to grace, such as an election.
func NewGuide(grace time.Duration) *Guide { return &Guide{grace: grace} }

// Leave makes the node point elsewhere for good.
func (g *Guide) Leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.leaving = true
}

// Update chooses again, and reports whether subscribers should hear of it.
func (g *Guide) Update(now time.Time, self Node, peers []Node) (choice Choice, changed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if self.Serving {
		g.servingAt = now
	}
	choice = g.choose(now, self, peers)
	changed, g.choice = choice.Addr != g.choice.Addr, choice
	return choice, changed
}

func (g *Guide) choose(now time.Time, self Node, peers []Node) Choice {
	switch {
	case !g.leaving && now.Sub(g.servingAt) <= g.grace:
		return Choice{Node: self}
	case len(peers) == 0:
		return Choice{Node: self, Down: true}
	}
	// A serving peer is best, and among equals the present choice, so that clients move no more than they must.
	rank := func(peer Node) (points int) {
		if peer.Serving {
			points += 2
		}
		if peer.Addr == g.choice.Addr {
			points++
		}
		return points
	}
	best := slices.MaxFunc(peers, func(a, b Node) int { return rank(a) - rank(b) })
	return Choice{Node: best, Down: !best.Serving}
}

// Choice is the result of the last Update.
func (g *Guide) Choice() Choice {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.choice
}

// Remember notes a master name that a client uses. Clients ignore announcements under any other,
// and may listen on another connection than the one on which they asked.
func (g *Guide) Remember(name string) {
	if slices.Contains(standingNames, name) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.names = append(slices.DeleteFunc(g.names, func(known string) bool { return known == name }), name)
	g.names = g.names[max(len(g.names)-maxNames, 0):]
}

// Names lists the master names under which the choice is announced.
func (g *Guide) Names() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Concat(standingNames, g.names)
}
