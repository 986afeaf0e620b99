package docker

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"tally/test/internal/rig"
)

// meter sends numbered events under ONCE and resends them until they are
// acknowledged, so that the right total is known exactly.
type meter struct {
	sent    atomic.Int64
	stopped atomic.Bool
	senders sync.WaitGroup
}

func startMeter(t *testing.T, key string, nodes []*rig.Node) *meter {
	m := &meter{}
	for i := range 2 * len(nodes) {
		m.senders.Go(func() {
			sender := rig.NewResender(nodes, i)
			defer sender.Close()
			for !m.stopped.Load() {
				ctx, cancel := context.WithTimeout(t.Context(), 2*rig.Patience)
				err := sender.Send(ctx, []string{"ONCE", fmt.Sprint(key, "/", m.sent.Add(1)), "INCR", key})
				cancel()
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	t.Cleanup(m.senders.Wait)
	return m
}

// stop returns the number of events.
func (m *meter) stop() int64 {
	m.stopped.Store(true)
	m.senders.Wait()
	return m.sent.Load()
}

// underLoad runs a scenario beside plain INCRs and events under ONCE, waits for
// the cluster to be whole again, and checks both counts on every node.
func (p *project) underLoad(scenario func(*testing.T, *rig.Load)) func(*testing.T) {
	return func(t *testing.T) {
		eventsKey := t.Name() + "/events"
		events := startMeter(t, eventsKey, p.nodes)
		load := rig.StartLoad(t, t.Name()+"/plain", 2, p.nodes...)
		scenario(t, load)
		p.waitWhole(t)
		load.WaitProgress(50, p.nodes...)
		sent := events.stop()
		for _, n := range p.nodes {
			load.Check(n)
			if count := n.Counter(eventsKey); count != sent {
				t.Errorf("%s counts %d of %d events", n.Name, count, sent)
			}
		}
	}
}
