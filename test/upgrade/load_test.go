package upgrade

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tally/internal/client"
	"tally/test/internal/rig"
)

// load counts in two ways through every node: plain INCRs that are never resent, and events under ONCE.
type load struct {
	t     *testing.T
	nodes []*rig.Node
	plain *rig.Load

	stop    func()
	events  atomic.Int64 // that were acknowledged
	replies sync.Map     // the reply to each of them, by ID
}

const eventsKey = "events"

func startLoad(c mixed) *load {
	l := &load{t: c.t, nodes: c.Nodes, plain: rig.StartLoad(c.t, "hits", 1, c.Nodes...)}
	ctx, cancel := context.WithCancel(context.Background())
	var senders sync.WaitGroup
	for first := range c.Nodes {
		senders.Go(func() { l.send(ctx, first) })
	}
	l.stop = func() { cancel(); senders.Wait() }
	c.t.Cleanup(l.stop)
	l.waitProgress()
	return l
}

// send delivers each event twice, through different nodes, and after any error again. It finishes the one in hand.
func (l *load) send(ctx context.Context, first int) {
	conns := make([]*client.Conn, len(l.nodes))
	defer func() {
		for _, conn := range conns {
			if conn != nil {
				conn.Close()
			}
		}
	}()
	at := first
	for number := 0; ctx.Err() == nil; number++ {
		id := fmt.Sprint("event:", first, ":", number)
		for delivered, giveUp := 0, time.Now().Add(rig.Patience); delivered < 2; at = (at + 1) % len(conns) {
			err := l.deliver(&conns[at], l.nodes[at], id)
			switch {
			case err == nil:
				delivered++
			case l.t.Failed():
				return
			case time.Now().After(giveUp):
				l.t.Errorf("no node takes %s: %v", id, err)
			}
		}
		l.events.Add(1)
	}
}

func (l *load) deliver(conn **client.Conn, n *rig.Node, id string) (err error) {
	if *conn == nil {
		if *conn, err = n.Connect(); err != nil {
			return err
		}
	}
	reply, err := (*conn).Do("ONCE", id, "INCR", eventsKey)
	if err != nil {
		(*conn).Close()
		*conn = nil
	} else if earlier, _ := l.replies.LoadOrStore(id, reply.Int); earlier != reply.Int {
		l.t.Errorf("%s got %d, and then %d through %s", id, earlier, reply.Int, n.Name)
	}
	return err
}

// waitProgress waits until every node has counted some more.
func (l *load) waitProgress() {
	l.t.Helper()
	const more = 50
	goal := l.events.Load() + more
	l.plain.WaitProgress(more, l.nodes...)
	rig.Eventually(l.t, "events to be counted", func() error {
		if events := l.events.Load(); events < goal {
			return fmt.Errorf("%d of %d", events, goal)
		}
		return nil
	})
}

// check stops the load, and requires exact totals through every node. The first event must still count once.
func (l *load) check() {
	l.t.Helper()
	l.waitProgress()
	l.stop()
	for _, n := range l.nodes {
		hits := l.plain.Check(n)
		conn := n.Dial()
		if err := l.deliver(&conn, n, "event:0:0"); err != nil {
			l.t.Fatal(err)
		}
		if total := n.Counter(eventsKey); total != l.events.Load() {
			l.t.Errorf("%d events were sent, and %s counts %d", l.events.Load(), n.Name, total)
		}
		l.t.Logf("%s has %d INCRs and %d events", n.Name, hits, l.events.Load())
	}
}
