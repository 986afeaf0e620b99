package resp

import (
	"cmp"
	"container/list"
	"sync"
	"time"

	"tally/internal/pending"
)

// DefaultExtraConnections is for a Config without ExtraConnections.
const DefaultExtraConnections = 128

// Where no password is asked, a silent connection is most likely a pool's, so it keeps its place for this long.
const silentGrace = 5 * time.Second

const errMaxClients = "ERR max number of clients reached"

// admission shares out the MaxClients places. A connection is proven once it has given the password, or has sent
// a command where none is needed. It then keeps its place for good. Until then it may lose it to one that is proven.
type admission struct {
	limit int
	grace time.Duration  // how long a connection that is not proven is safe
	extra *pending.Queue // the sockets of all connections without a place

	mu       sync.Mutex
	taken    int
	unproven list.List // of the *conn that have a place and are not proven, oldest first
}

func newAdmission(config Config) *admission {
	a := &admission{limit: config.MaxClients, extra: pending.NewQueue(cmp.Or(config.ExtraConnections, DefaultExtraConnections))}
	if config.Password == "" {
		a.grace = silentGrace
	}
	return a
}

// arrive gives a new connection a place if one is free. It reports false if the connection has no hope of one.
// In a flood it waits for a moment.
func (a *admission) arrive(c *conn) (hopeful bool) {
	a.mu.Lock()
	if a.taken < a.limit {
		defer a.mu.Unlock()
		a.taken++
		c.unproven = a.unproven.PushBack(c)
		a.place(c)
		return true
	}
	hopeful = a.displaceable() != nil
	a.mu.Unlock()
	a.extra.Add(c.socket)
	return hopeful
}

// prove makes the connection's place permanent, and finds it one if need be. It reports false if there is none.
func (a *admission) prove(c *conn) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.hasPlace.Load() {
		a.unlist(c)
		return true
	}
	switch silent := a.displaceable(); {
	case a.taken < a.limit && a.extra.Remove(c.socket):
		a.taken++
	case silent != nil && a.extra.Replace(c.socket, silent.socket):
		a.unlist(silent)
		silent.hasPlace.Store(false)
	default:
		return false
	}
	a.place(c)
	return true
}

func (a *admission) leave(c *conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.hasPlace.Load() {
		a.unlist(c)
		a.taken--
	} else {
		a.extra.Remove(c.socket)
	}
}

func (a *admission) clients() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.taken
}

func (a *admission) place(c *conn) {
	c.hasPlace.Store(true)
	c.server.metrics.connections.Add(1)
}

func (a *admission) unlist(c *conn) {
	if c.unproven != nil {
		a.unproven.Remove(c.unproven)
		c.unproven = nil
	}
}

// displaceable is the connection that would lose its place next, or nil.
func (a *admission) displaceable() *conn {
	if oldest := a.unproven.Front(); oldest != nil && time.Since(oldest.Value.(*conn).created) >= a.grace {
		return oldest.Value.(*conn)
	}
	return nil
}

// prove reports whether the client may stay. If not, it has been told why and the connection is closing.
func (c *conn) prove() bool {
	if c.proven = c.proven || c.server.admission.prove(c); !c.proven {
		c.turnAway()
	}
	return c.proven
}

// turnAway is called within a round.
func (c *conn) turnAway() {
	c.server.metrics.rejections.Add(1)
	c.server.warn("turned a client away: raise --max-clients", "max_clients", c.server.config.MaxClients)
	c.fail(errMaxClients)
	c.closing = true
}
