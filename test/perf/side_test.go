package perf

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"tally/cmd/tally/bench"
	"tally/internal/client"
	"tally/internal/redistest"
	"tally/test/internal/rig"
)

const (
	spreadKeys = 100_000
	// Above this many keys, a side creates and reads them in large commands, to save time.
	bulkKeys, keysPerBulkCommand = 5_000_000, 20_000
	longestRun                   = 10 * time.Minute
)

// A side is one of the things that a row compares: counters on a server, and a load.
type side struct {
	t        *testing.T
	name     string
	counters *bench.Counters
	load     bench.Load
}

var sidesMade int

// newSide creates counters with 16-byte keys, for 50 clients.
func newSide(t *testing.T, name, addr string, workload bench.Workload, keys int) *side {
	sidesMade++
	counters := &bench.Counters{
		Server:   bench.Server{Addrs: []string{addr}, Options: bench.Options{Timeout: rig.Patience}},
		Workload: workload,
		Prefix:   fmt.Sprintf("side%03d:", sidesMade),
		Count:    keys,
	}
	if keys > bulkKeys {
		counters.PerCommand = keysPerBulkCommand
	}
	if err := counters.Create(t.Context()); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return &side{t, name, counters, bench.Load{Clients: 50, Pipeline: 1, Duration: runTime()}}
}

func plainIncr(t *testing.T, name, addr string) *side {
	return newSide(t, name, addr, bench.Incr, spreadKeys)
}

// with gives the same counters under another load.
func (s *side) with(clients, pipeline int) *side {
	other := *s
	other.load.Clients, other.load.Pipeline = clients, pipeline
	return &other
}

func (s *side) run(ctx context.Context, load bench.Load) bench.Result {
	return s.logged(s.counters.Run(ctx, load))
}

// runWhile applies a load until busy turns false.
func (s *side) runWhile(load bench.Load, what string, busy func() bool) bench.Result {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	load.Duration = longestRun
	var result bench.Result
	ended := make(chan error)
	go func() {
		var err error
		result, err = s.counters.Run(ctx, load)
		ended <- err
	}()
	for wait := 10 * pollEvery; ; wait = pollEvery {
		select {
		case err := <-ended:
			if err == nil && ctx.Err() == nil {
				err = fmt.Errorf("waited %v for %s", longestRun, what)
			}
			return s.logged(result, err)
		case <-time.After(wait):
			if ctx.Err() == nil && !busy() {
				cancel()
			}
		}
	}
}

func (s *side) logged(result bench.Result, err error) bench.Result {
	if err != nil {
		s.t.Fatalf("%s: %v", s.name, err)
	}
	s.t.Logf("%s: %.0f/s, ms %+v, %+v", s.name, result.PerSecond, result.LatencyMs, result.Outcomes)
	return result
}

func (s *side) check() {
	if total, err := s.counters.Total(s.t.Context()); err != nil || !total.AddsUp {
		s.t.Fatalf("%s: the counters don't add up: %+v, %v", s.name, total, err)
	}
}

// A contender can be put under its load.
type contender interface {
	label() string
	perSecond(atMost time.Duration) float64
}

func (s *side) label() string { return s.name }

func (s *side) perSecond(atMost time.Duration) float64 {
	load := s.load
	load.Duration = min(load.Duration, atMost)
	result := s.run(s.t.Context(), load)
	if result.Refused+result.Unknown > 0 {
		s.t.Fatalf("%s: a run with errors measures nothing: %+v", s.name, result.Outcomes)
	}
	return result.PerSecond
}

// alternate warms the sides up, runs them in turn, each round from another start, and returns their rates.
func alternate[C contender](sides ...C) []sample {
	for _, s := range sides {
		s.perSecond(time.Second)
	}
	rates := make([]sample, len(sides))
	for round := range *pairs {
		for turn := range sides {
			i := (round + turn) % len(sides)
			rates[i] = append(rates[i], sides[i].perSecond(longestRun))
		}
	}
	return rates
}

func checkAll(sides ...*side) {
	for _, s := range sides {
		s.check()
	}
}

// compare gives the first side's rate as a multiple of the second's. Further sides are shown beside them.
func compare(what, atLeast string, sides ...*side) finding {
	found := compareUnchecked(what, atLeast, sides...)
	checkAll(sides...)
	return found
}

func compareUnchecked[C contender](what, atLeast string, sides ...C) finding {
	rates := alternate(sides...)
	var details []string
	for i, s := range sides {
		details = append(details, s.label()+" "+rates[i].perSecond())
	}
	return finding{what, "≥ " + atLeast + "× " + sides[1].label(), rates[0].over(rates[1]).spread("×"), strings.Join(details, ", ")}
}

func startSyncingRedis(t *testing.T, args ...string) string {
	return redistest.Start(t, append([]string{"--appendonly", "yes", "--appendfsync", "always"}, args...)...)
}

// newPeer is the nearest that Redis comes to Tally's promise: two replicas, and WAIT 1 0 after each pipeline.
func newPeer(t *testing.T) *side {
	primary := startSyncingRedis(t, "--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(primary)
	for range 2 {
		startSyncingRedis(t, "--replicaof", host, port)
	}
	conn, err := client.Dial(t.Context(), primary, client.Options{Timeout: rig.Patience})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	peer := plainIncr(t, "replicated Redis", primary)
	peer.load.Wait = true
	rig.Eventually(t, "both replicas to confirm a write", func() error {
		if _, err := conn.Do("INCR", "probe"); err != nil {
			return err
		}
		if replicas, err := conn.Do("WAIT", "2", "1000"); replicas.Int != 2 {
			return fmt.Errorf("WAIT gave %v: %w", replicas, err)
		}
		return nil
	})
	return peer
}
