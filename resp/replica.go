package resp

import (
	"time"

	"tally/fsm"
)

// Replica is the node's own copy of the state, from which the ledger is read. Its methods are called concurrently.
type Replica interface {
	// CatchUp waits until the replica holds all that any client had seen before the call.
	CatchUp(deadline time.Time) error
	// Read hands over the replica as it is. An error from read stops the node. After any error,
	// what was read must not be shown.
	Read(deadline time.Time, read func(*fsm.View) error) error
	// AfterChange calls wake from another goroutine once a journal no longer ends there, or the node stops.
	AfterChange(end fsm.JournalEnd, wake func()) (stop func())
}

// catchUp is Replica.CatchUp for the command in hand. If it reports false, it has replied.
func (c *conn) catchUp() bool { return c.useReplica(Replica.CatchUp) }

// readReplica is Replica.Read for the command in hand. If it reports false, its reply replaces what read appended.
func (c *conn) readReplica(read func(*fsm.View) error) bool {
	return c.useReplica(func(replica Replica, deadline time.Time) error { return replica.Read(deadline, read) })
}

func (c *conn) useReplica(use func(replica Replica, deadline time.Time) error) bool {
	replica, start := c.server.config.Replica, len(c.out)
	switch {
	case replica == nil:
		c.fail("ERR this server has no ledger")
		return false
	case c.failing():
		c.fail(errBehindFailure)
		return false
	}
	deadline := time.Now().Add(c.server.config.RequestTimeout)
	err := use(replica, deadline)
	if err != nil {
		c.out = c.out[:start]
		c.fail(c.beginFailing(err, deadline))
	}
	return err == nil
}
