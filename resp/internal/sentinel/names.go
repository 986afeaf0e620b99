package sentinel

import (
	"slices"
	"sync"
)

const (
	maxNames = 64

	// MaxNameBytes is the length of the longest master name.
	MaxNameBytes = 256
)

// redis-py looks its name up in the list of all masters, so it can use only a name that is always there.
var standingNames = []string{"tally", "mymaster"}

// Names holds the master names that stand for the cluster. It is safe for concurrent use.
type Names struct {
	mu    sync.Mutex
	asked []string // by clients, the most recent last
}

// Remember notes a master name that a client uses. Clients ignore announcements under any other,
// and may listen on another connection than the one on which they asked.
func (n *Names) Remember(name string) {
	if slices.Contains(standingNames, name) {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.asked = append(slices.DeleteFunc(n.asked, func(known string) bool { return known == name }), name)
	n.asked = n.asked[max(len(n.asked)-maxNames, 0):]
}

// All lists the names under which the master is announced.
func (n *Names) All() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Concat(standingNames, n.asked)
}
