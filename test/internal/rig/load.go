package rig

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"tally/internal/client"
)

// Load increments one new counter through several nodes. Each client stays
// with its node, has one INCR under way, never resends it, and reconnects.
type Load struct {
	t              testing.TB
	key            string
	clientsPerNode int
	ledger         *ledger
	stops          map[*Node]func()
}

// StartLoad starts clients on each node and waits until each node has
// acknowledged some INCRs. The key must not exist.
func StartLoad(t testing.TB, key string, clientsPerNode int, nodes ...*Node) *Load {
	t.Helper()
	l := &Load{t: t, key: key, clientsPerNode: clientsPerNode, ledger: newLedger(), stops: map[*Node]func(){}}
	t.Cleanup(l.Stop)
	l.Add(nodes...)
	return l
}

// Add starts clients on further nodes and waits until they count.
func (l *Load) Add(nodes ...*Node) {
	l.t.Helper()
	for _, n := range nodes {
		l.Remove(n)
		ctx, cancel := context.WithCancel(context.Background())
		var clients sync.WaitGroup
		for range l.clientsPerNode {
			clients.Go(func() { l.runClient(ctx, n) })
		}
		l.stops[n] = func() { cancel(); clients.Wait() }
	}
	l.WaitProgress(l.clientsPerNode, nodes...)
}

// Remove stops the clients of these nodes once their INCRs are answered.
func (l *Load) Remove(nodes ...*Node) {
	for _, n := range nodes {
		if stop, ok := l.stops[n]; ok {
			stop()
			delete(l.stops, n)
		}
	}
}

// Stop stops all clients once their INCRs are answered.
func (l *Load) Stop() {
	for n := range l.stops {
		l.Remove(n)
	}
}

func (l *Load) runClient(ctx context.Context, n *Node) {
	for ctx.Err() == nil {
		if conn, err := n.Connect(); err == nil {
			l.count(ctx, n, conn)
			conn.Close()
		}
		time.Sleep(pollInterval)
	}
}

func (l *Load) count(ctx context.Context, n *Node, conn *client.Conn) {
	for ctx.Err() == nil {
		floor := l.ledger.floor()
		value, err := conn.Do("INCR", l.key)
		if err == nil {
			l.ledger.acknowledge(n.Name, value.Int, floor)
		} else if !l.ledger.fail(n.Name, err) {
			return
		}
	}
}

// Counts returns what has become of the INCRs sent to a node so far.
func (l *Load) Counts(n *Node) Counts { return l.ledger.of(n.Name) }

// Highest returns the highest reply so far.
func (l *Load) Highest() int64 { return l.ledger.floor() }

// WaitProgress waits until each node has acknowledged that many more INCRs.
func (l *Load) WaitProgress(increments int, nodes ...*Node) {
	l.t.Helper()
	goals := make([]int64, len(nodes))
	for i, n := range nodes {
		goals[i] = l.Counts(n).Acknowledged + int64(increments)
	}
	for i, n := range nodes {
		Eventually(l.t, "INCRs through "+n.Name, func() error {
			if counts := l.Counts(n); counts.Acknowledged < goals[i] {
				return fmt.Errorf("%+v", counts)
			}
			return nil
		})
	}
}

// Undisturbed runs event and requires that the clients of these nodes see no
// error and keep their connections, until each node has counted again.
func (l *Load) Undisturbed(nodes []*Node, event func()) {
	l.t.Helper()
	const increments = 50
	l.WaitProgress(increments, nodes...) // errors from before the event drain first
	before := make([]Counts, len(nodes))
	for i, n := range nodes {
		before[i] = l.Counts(n)
	}
	event()
	l.WaitProgress(increments, nodes...)
	for i, n := range nodes {
		if after := l.Counts(n); after.Failed() != before[i].Failed() {
			l.t.Errorf("clients of %s were disturbed: %+v became %+v", n.Name, before[i], after)
		}
	}
}

// Check stops the load and returns the total as read through a node. It
// requires that no two INCRs got the same reply, that none went backward, and
// that the total holds every acknowledged INCR and beyond them only such as
// were left open or unknown.
func (l *Load) Check(through *Node) int64 {
	l.t.Helper()
	l.Stop()
	total := through.Counter(l.key)
	if err := l.ledger.audit(total); err != nil {
		l.t.Errorf("%s through %s: %v", l.key, through.Name, err)
	}
	return total
}
