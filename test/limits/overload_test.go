package limits

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tally/cmd/tally/bench"
	"tally/test/internal/rig"
)

const overloadTime = 6 * time.Second

// overload gives three nodes more than they can do. The counters of the pipelining clients must agree with their
// replies, leadership may move once at most, and the cluster must serve afterwards.
func overload(t *testing.T, clients, pipeline int, heavy func(context.Context, *rig.Node) error) {
	c := rig.Start(t, 3)
	counters := &bench.Counters{Server: bench.Server{Options: bench.Options{Timeout: rig.Patience}}, Workload: bench.Incr, Prefix: "n:", Count: 1000}
	for _, n := range c.Nodes {
		counters.Server.Addrs = append(counters.Server.Addrs, n.Addr())
	}
	if err := counters.Create(t.Context()); err != nil {
		t.Fatal(err)
	}
	termBefore := c.Leader().Term()

	ctx, stop := context.WithCancel(t.Context())
	var heavies errgroup.Group
	startHeavies := sync.OnceFunc(func() {
		for i := 0; heavy != nil && i < 4*len(c.Nodes); i++ {
			heavies.Go(func() error { return heavy(ctx, c.Nodes[i%len(c.Nodes)]) })
		}
	})
	// They begin once the counting clients have connected.
	load := bench.Load{Clients: clients, Pipeline: pipeline, Duration: overloadTime, Progress: func(time.Duration) { startHeavies() }}
	result, err := counters.Run(ctx, load)
	stop()
	if heavyErr := heavies.Wait(); err != nil || heavyErr != nil {
		t.Fatalf("counting clients: %v; heavy clients: %v", err, heavyErr)
	}

	c.WaitReady()
	var total bench.Total
	rig.Eventually(t, "the counters to be read", func() (err error) {
		total, err = counters.Total(t.Context())
		return err
	})
	elections := c.Leader().Term() - termBefore
	t.Logf("%+v, %+v, %d elections", result, total, elections)
	if !total.AddsUp {
		t.Error("the counters disagree with the replies")
	}
	if elections > 1 {
		t.Errorf("%d elections", elections)
	}
	for _, n := range c.Nodes {
		expectSmall(t, n)
	}
}

// repeating sends a command again and again. It may meet an outage, or the limit on memory for large commands.
func repeating(answered *atomic.Int64, args ...string) func(context.Context, *rig.Node) error {
	return func(ctx context.Context, n *rig.Node) error {
		for ctx.Err() == nil {
			switch _, err := n.Try(args...); {
			case rig.IsOutage(err):
			case err == nil || strings.Contains(err.Error(), "instructions"):
				answered.Add(1)
			case strings.Contains(err.Error(), "128 MiB"):
			default:
				return fmt.Errorf("%s through %s: %w", args[0], n.Name, err)
			}
		}
		return nil
	}
}

func TestOverloadByPipelines(t *testing.T) { overload(t, 600, 500, nil) }

func TestOverloadByHeavyCommands(t *testing.T) {
	for name, args := range map[string][]string{
		"largest values":  {"SET", "large", strings.Repeat("x", 16*mib-kib)},
		"looping scripts": {"EVAL", "while true do end", "0"},
	} {
		t.Run(name, func(t *testing.T) {
			var answered atomic.Int64
			overload(t, 30, 16, repeating(&answered, args...))
			if answered.Load() == 0 {
				t.Error("no heavy command ran")
			}
			t.Log(answered.Load(), "heavy commands ran")
		})
	}
}
