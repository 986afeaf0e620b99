package limits

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"tally/internal/client"
	"tally/test/internal/gauge"
	"tally/test/internal/rig"
)

var soakTime = flag.Duration("soak", 0, "how long TestSoak runs; its first third, a few minutes at least, is warm-up")

const (
	soakClients         = 6
	soakRoundsPerSecond = 100 // in all; a round is a pipeline of 19 commands
	roundsPerConnection = 20
	soakSamples         = 240
	// A resource is flat if its median in the last third is within this factor, plus its slack, of that in the second.
	flatFactor = 1.1
)

// A resource is something that a leak would use up.
type resource struct {
	name  string
	slack float64
	read  func(*rig.Node, gauge.Metrics) float64
}

var resources = []resource{
	{"resident MiB", 4, func(_ *rig.Node, m gauge.Metrics) float64 { return m.ResidentBytes() / mib }},
	{"live heap MiB", 1, func(_ *rig.Node, m gauge.Metrics) float64 { return m.LiveHeapBytes() / mib }},
	{"goroutines", 2, metric("go_goroutines")},
	{"open files", 2, metric("process_open_fds")},
	// The log is cut in steps of that size.
	{"disk MiB", 16, func(n *rig.Node, _ gauge.Metrics) float64 { return float64(n.DiskBytes()) / mib }},
	{"keys", 50, metric(`tally_keys{db="0"}`)},
	{"ONCE IDs", 50, metric("tally_once_ids")},
	{"records", 100, metric("tally_journal_records")},
	{"watches", soakClients, metric("tally_watches")},
}

func metric(name string) func(*rig.Node, gauge.Metrics) float64 {
	return func(_ *rig.Node, m gauge.Metrics) float64 { return m[name] }
}

func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("give -soak 20m")
	}
	c := rig.Start(t, 3)
	c.Leader().Do("JOURNAL", "CREATE", "counters", "counter:", "KEEP", "10")
	ctx, cancel := context.WithTimeout(t.Context(), *soakTime)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	load := &soakLoad{pace: rate.NewLimiter(soakRoundsPerSecond, soakClients)}
	for i := range soakClients {
		group.Go(func() error { return load.reconnecting(ctx, c.Nodes[i%len(c.Nodes)]) })
	}
	history := watchResources(ctx, t, c.Nodes)
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}

	clean, disturbed, total := load.clean.Load(), load.disturbed.Load(), c.Leader().Counter("rounds")
	t.Logf("%d rounds, and %d that met an outage; the counter is %d", clean, disturbed, total)
	if total < clean || total > clean+disturbed {
		t.Error("the counter does not add up")
	}
	if float64(clean) < soakTime.Seconds()*soakRoundsPerSecond/2 {
		t.Error("less than half of the load was served")
	}
	for _, n := range c.Nodes {
		for _, r := range resources {
			values := history[n.Name+r.name]
			third := len(values) / 3
			middle, last := median(values[third:2*third]), median(values[2*third:])
			t.Logf("%s %-13s second third %7.1f, last third %7.1f, peak %7.1f", n.Name, r.name, middle, last, slices.Max(values))
			if last > middle*flatFactor+r.slack || slices.Max(values) == 0 {
				t.Errorf("%s: %s is not flat, or was never measured", n.Name, r.name)
			}
		}
	}
	c.Leader().MustCLI("verify")
}

// watchResources samples until ctx ends. The result's keys are a node's name and a resource's.
func watchResources(ctx context.Context, t *testing.T, nodes []*rig.Node) map[string][]float64 {
	history, started := map[string][]float64{}, time.Now()
	ticker := time.NewTicker(*soakTime / soakSamples)
	defer ticker.Stop()
	for sample := 0; ; sample++ {
		select {
		case <-ctx.Done():
			return history
		case <-ticker.C:
		}
		for _, n := range nodes {
			metrics := gauge.Read(t, n)
			var shown []string
			for _, r := range resources {
				value := r.read(n, metrics)
				history[n.Name+r.name] = append(history[n.Name+r.name], value)
				shown = append(shown, fmt.Sprintf("%s %.0f", r.name, value))
			}
			if sample%12 == 0 {
				t.Logf("%6v %s: %s", time.Since(started).Round(time.Second), n.Name, strings.Join(shown, ", "))
			}
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

type soakLoad struct {
	pace                      *rate.Limiter
	started, clean, disturbed atomic.Int64 // rounds
}

func (l *soakLoad) reconnecting(ctx context.Context, n *rig.Node) error {
	for {
		conn, err := n.Connect()
		if err != nil {
			return err
		}
		for range roundsPerConnection {
			if l.pace.Wait(ctx) != nil {
				return conn.Close()
			}
			if err := l.round(conn); err != nil {
				conn.Close()
				return fmt.Errorf("%s: %w", n.Name, err)
			}
		}
		conn.Close()
	}
}

// The filler makes the log compact about once a minute.
var soakFiller = strings.Repeat("x", 4*kib)

// round uses every kind of state that is meant to go away again. It leaves a watch open.
func (l *soakLoad) round(conn *client.Conn) error {
	unique, reused := strconv.FormatInt(l.started.Add(1), 10), strconv.Itoa(rand.IntN(200))
	commands := [][]string{
		{"ONCE", "id:" + unique, "EX", "10", "INCR", "rounds"},
		{"ONCE", "id:" + unique, "EX", "10", "INCR", "rounds"},
		{"SET", "window:" + unique, "1", "PX", "5000"},
		{"INCR", "counter:" + reused},
		{"GET", "counter:" + reused},
		{"HINCRBY", "fields", unique, "1"},
		{"HEXPIRE", "fields", "5", "FIELDS", "1", unique},
		{"ZADD", "scores", unique, unique},
		{"ZREMRANGEBYRANK", "scores", "0", "-500"},
		{"ATOMIC", "3", "LPUSH", "list", unique, "4", "LTRIM", "list", "0", "499"},
		{"SET", "text:" + reused, soakFiller},
		{"EVAL", "return redis.call('INCR', KEYS[1]) + " + unique, "1", "scripted:" + reused},
		{"SCAN", "0", "COUNT", "20"},
		{"WATCH", "counter:" + reused},
		{"MULTI"},
		{"INCR", "from:" + reused},
		{"DECR", "to:" + reused},
		{"EXEC"},
		{"WATCH", "absent:" + unique},
	}
	for _, command := range commands {
		conn.Send(command...)
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	outcome := &l.clean
	for _, command := range commands {
		switch _, err := conn.Receive(); {
		case rig.IsOutage(err):
			outcome = &l.disturbed
		case err != nil && outcome == &l.clean:
			return fmt.Errorf("%s: %w", command[0], err)
		}
	}
	outcome.Add(1)
	return nil
}
