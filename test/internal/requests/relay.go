// Package requests carries the plain-text traffic between nodes, and can lose, hold, repeat and
// reorder whole requests. It works over any net.Conn, also inside testing/synctest.
package requests

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Fate is what becomes of a request. The zero value delivers it. Requests are reordered by holding
// some of them. With Cut as well, the sender's next request overtakes the held one at once.
type Fate struct {
	Lose       bool    // it never arrives, and the sender hears nothing
	LoseAnswer bool    // it arrives, and the sender hears nothing
	Cut        bool    // the sender's connection breaks now, while the request travels on
	Hold       Delay   // if its connection has ended by then, it arrives on one of its own
	Copies     []Delay // each arrives on a connection of its own, even if the request is lost

	// Answered, if set, is called when the receiver has answered on such a connection.
	Answered func()
}

// A Delay lasts for a time, and then until a channel is closed. Either may be left out.
type Delay struct {
	For   time.Duration
	Until <-chan struct{}
}

// wait reports whether the delay ran out before ctx ended.
func (d Delay) wait(ctx context.Context) bool {
	select {
	case <-time.After(d.For):
	case <-ctx.Done():
	}
	if d.Until != nil {
		select {
		case <-d.Until:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// A Rule decides each request's fate. Calls overlap.
type Rule func(Request) Fate

// A Dial opens another connection to a receiver, which must not lead through the relay.
type Dial func(ctx context.Context) (net.Conn, error)

// A Relay carries any number of connections under one rule.
type Relay struct {
	rule   atomic.Pointer[Rule]
	ctx    context.Context
	cancel context.CancelFunc

	starting sync.Mutex // orders the start of a goroutine with Close
	running  sync.WaitGroup
}

// NewRelay returns a relay that has no rule.
func NewRelay() *Relay {
	r := &Relay{}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.Heal()
	return r
}

// Set replaces the rule. Requests that are being held keep their fate.
func (r *Relay) Set(rule Rule) { r.rule.Store(&rule) }

// Heal removes the rule. Bytes are then copied without being decoded.
func (r *Relay) Heal() { r.Set(nil) }

// Carry returns at once, relays between the two connections until either ends, and closes both.
// Traffic that doesn't start with a hello, such as gossip or TLS, passes untouched.
func (r *Relay) Carry(sender, receiver net.Conn, dial Dial) {
	c := newConnection(r, sender, receiver, dial)
	if !r.start(c.run) {
		c.close()
	}
}

// Close ends every connection, forgets what is held, and waits for the relay's goroutines.
func (r *Relay) Close() {
	r.starting.Lock()
	r.cancel()
	r.starting.Unlock()
	r.running.Wait()
}

func (r *Relay) start(work func()) (started bool) {
	r.starting.Lock()
	defer r.starting.Unlock()
	if r.ctx.Err() != nil {
		return false
	}
	r.running.Go(work)
	return true
}
