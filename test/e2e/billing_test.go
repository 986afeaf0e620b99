package e2e

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tally/test/internal/rig"
)

const (
	meteredEvents = 100_000
	meteredRounds = 8
)

// meter sends usage events in rounds, and kills a node in the middle of each.
type meter struct {
	t       *testing.T
	cluster *rig.Cluster
	once    bool

	rounds       int
	sum, resends atomic.Int64
}

func (m *meter) event(id int) []string {
	amount := id%9 + 1
	m.sum.Add(int64(amount))
	increment := []string{"INCRBY", "usage", strconv.Itoa(amount)}
	if m.once {
		return append([]string{"ONCE", fmt.Sprint("event-", id)}, increment...)
	}
	return increment
}

func (m *meter) round() {
	const senders, depth, events = 24, 10, meteredEvents / meteredRounds
	victim := m.cluster.Leader()
	if m.rounds%2 == 1 {
		victim = m.cluster.Follower()
	}
	firstID := m.rounds * events
	m.rounds++

	ctx, cancel := context.WithTimeout(m.t.Context(), rig.Patience)
	defer cancel()
	var taken atomic.Int64
	var sending sync.WaitGroup
	for i := range senders {
		sending.Go(func() {
			sender := rig.NewResender(m.cluster.Nodes, i)
			defer sender.Close()
			for end := int(taken.Add(depth)); end <= events; end = int(taken.Add(depth)) {
				if end == events/2 {
					victim.Kill()
				}
				var pipeline [][]string
				for id := end - depth; id < end; id++ {
					pipeline = append(pipeline, m.event(firstID+id))
				}
				if err := sender.Send(ctx, pipeline...); err != nil {
					m.t.Error(err)
					break
				}
			}
			m.resends.Add(sender.Resends)
		})
	}
	sending.Wait()
	victim.Restart()
}

func (m *meter) excess() int64 { return m.cluster.Leader().Counter("usage") - m.sum.Load() }

func TestEventsUnderOnceCountExactlyDespiteBlindResends(t *testing.T) {
	t.Parallel()
	m := &meter{t: t, cluster: rig.Start(t, 3), once: true}
	for range meteredRounds {
		m.round()
	}
	t.Logf("%d pipelines were resent", m.resends.Load())
	if excess := m.excess(); excess != 0 || m.resends.Load() == 0 {
		t.Errorf("the total is %d away from the sum of the events", excess)
	}
	m.cluster.Follower().MustCLI("verify")
}

func TestTheSameEventsWithoutOnceOvercount(t *testing.T) {
	t.Parallel()
	m := &meter{t: t, cluster: rig.Start(t, 3)}
	// Whether one kill falls between a commit and its reply is luck.
	for m.excess() == 0 && m.rounds < 5*meteredRounds {
		m.round()
	}
	t.Logf("%d too many after %d kills", m.excess(), m.rounds)
	if m.excess() <= 0 {
		t.Error("blind resends did not overcount, so the test with ONCE proves nothing")
	}
}

func TestWritersRaceASealAcrossAFailover(t *testing.T) {
	c := rig.Start(t, 3)
	// The kill lands before, around and after the commit of the SEAL.
	for _, headStart := range []time.Duration{0, time.Millisecond, 20 * time.Millisecond} {
		key := fmt.Sprint("invoice:", headStart)
		leader := c.Leader()
		acknowledged, writers := writeUntilSealed(t, c, key, c.Others(leader))
		rig.Eventually(t, "the writers", func() error {
			if sum := acknowledged.Load(); sum < 1000 {
				return fmt.Errorf("their sum is %d", sum)
			}
			return nil
		})

		sealer := c.Others(leader)[0].Dial()
		var killing sync.WaitGroup
		killing.Go(func() { time.Sleep(headStart); leader.Kill() })
		sealed, err := sealer.Do("SEAL", key)
		killing.Wait()
		if err != nil {
			t.Fatal(err)
		}
		writers.Wait()
		if sealed.Text != strconv.FormatInt(acknowledged.Load(), 10) {
			t.Errorf("sealed at %v, but the acknowledged increments sum to %d", sealed, acknowledged.Load())
		}

		leader.Restart()
		for _, n := range c.Nodes {
			conn := n.Dial()
			expect(t, conn, "-SEALED", "INCR", key)
			expect(t, conn, sealed.String(), "SEAL", key)
			expect(t, conn, sealed.String(), "GET", key)
		}
	}
}

// writeUntilSealed starts plain writers on the nodes that will stay up, and
// writers that resend under ONCE on all nodes.
func writeUntilSealed(t *testing.T, c *rig.Cluster, key string, staying []*rig.Node) (*atomic.Int64, *sync.WaitGroup) {
	acknowledged, writers := new(atomic.Int64), new(sync.WaitGroup)
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	write := func(increment func(sequence int, amount string) error) {
		for sequence := 0; ctx.Err() == nil; sequence++ {
			amount := sequence%9 + 1
			if err := increment(sequence, strconv.Itoa(amount)); rig.ErrorCode(err) == "SEALED" {
				return
			} else if err != nil {
				t.Errorf("a writer got %v", err)
				return
			}
			acknowledged.Add(int64(amount))
		}
	}
	for i := range 3 * clientsPerNode {
		conn := staying[i%len(staying)].Dial()
		writers.Go(func() {
			write(func(_ int, amount string) error {
				_, err := conn.Do("INCRBY", key, amount)
				return err
			})
		})
		writers.Go(func() {
			sender := rig.NewResender(c.Nodes, i)
			defer sender.Close()
			write(func(sequence int, amount string) error {
				return sender.Send(ctx, []string{"ONCE", fmt.Sprint(key, "/", i, "/", sequence), "INCRBY", key, amount})
			})
		})
	}
	t.Cleanup(func() { cancel(); writers.Wait() })
	return acknowledged, writers
}
