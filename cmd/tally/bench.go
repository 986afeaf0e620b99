package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"tally/cmd/tally/bench"
	"tally/cmd/tally/internal/remote"
)

type benchCmd struct {
	connectionFlags
	outputFlags
	benchSettings
	Duration time.Duration `default:"10s" help:"How long the load lasts."`
}

type benchSettings struct {
	Workload bench.Workload `json:"workload" default:"incr" enum:"incr,hincrby,get,once,limiter" help:"The command to repeat: ${enum}."`
	Clients  int            `json:"clients" default:"50" help:"Connections, spread evenly over --addr."`
	Pipeline int            `json:"pipeline" default:"1" help:"Commands that a client sends before it reads their replies."`
	Keys     int            `json:"keys" default:"100000" help:"Counters to choose from at random. 1 is one hot key."`
	Rate     int            `json:"rate" placeholder:"N" help:"Send this many commands a second in all, and count latency from each intended start. Without it, clients send as fast as replies come."`
	Wait     bool           `json:"wait" help:"End each write or pipeline with WAIT 1 0, for a Redis with replicas."`
}

type benchReport struct {
	benchSettings
	bench.Result
	Prefix string      `json:"prefix"`
	Check  bench.Total `json:"check"`
}

func (benchCmd) Help() string {
	return `Works on Tally and on any Redis. It creates counters under a random prefix that starts with "bench:", loads them, checks that they add up, and deletes them, also when interrupted. It touches no other key.

hincrby counts in the fields of one hash. once wraps each INCR in ONCE, which Redis lacks; its IDs expire after a minute. limiter is a fixed window by EVALSHA; its script stays loaded. A command's latency is that of its whole pipeline.

Exit status: 0 done, 1 failed, 2 bad usage, 4 no node answers, 5 refused, 6 the counters don't add up.`
}

func (c *benchCmd) Run(ctx context.Context) error {
	load := bench.Load{Clients: c.Clients, Pipeline: c.Pipeline, Duration: c.Duration, Rate: c.Rate, Wait: c.Wait}
	if err := load.Validate(); err != nil {
		return operatorError{statusUsage, err}
	}
	if c.Keys < 1 || c.Keys > bench.MaxCounters {
		return operatorError{statusUsage, fmt.Errorf("--keys must be from 1 to %d", bench.MaxCounters)}
	}
	return c.run(ctx, func(server remote.Cluster) error {
		counters := &bench.Counters{Server: server, Workload: c.Workload, Prefix: bench.NewPrefix(), Count: c.Keys}
		err := c.measure(ctx, counters, load)

		removing := startProgress("Removing keys", unknownTotal)
		defer removing.end()
		if removeErr := counters.Remove(context.WithoutCancel(ctx)); removeErr != nil {
			left := fmt.Errorf("keys that start with %s may be left: %w", counters.Prefix, removeErr)
			if err != nil {
				left = fmt.Errorf("%w; %w", err, left)
			}
			return operatorError{statusFailure, left}
		}
		return err
	})
}

func (c *benchCmd) measure(ctx context.Context, counters *bench.Counters, load bench.Load) error {
	creating := startProgress("Creating keys", unknownTotal)
	err := counters.Create(ctx)
	creating.end()
	if err != nil {
		return err
	}

	report := benchReport{benchSettings: c.benchSettings, Prefix: counters.Prefix}
	running := startProgress("Running", c.Duration.Milliseconds())
	load.Progress = func(elapsed time.Duration) { running.set(elapsed.Milliseconds(), c.Duration.Milliseconds()) }
	report.Result, err = counters.Run(ctx, load)
	running.end()
	if err != nil {
		return err
	}

	checking := startProgress("Checking", unknownTotal)
	report.Check, err = counters.Total(ctx)
	checking.end()
	if err != nil {
		return fmt.Errorf("read the counters: %w", err)
	}
	if err := show(c.outputFlags, report, report.text()); err != nil || report.Check.AddsUp {
		return err
	}
	return operatorError{statusMismatch, errors.New("the counters don't add up")}
}

func (r benchReport) text() string {
	count, latency := humanize.Comma, r.LatencyMs
	rows := [][]string{
		{"Load", fmt.Sprintf("%s, clients %d, pipeline %d, keys %s", r.Workload, r.Clients, r.Pipeline, count(int64(r.Keys)))},
		{"Rate", count(int64(r.PerSecond)) + " commands/s"},
		{"Latency", fmt.Sprintf("p50 %.2f ms, p99 %.2f ms, p99.9 %.2f ms, max %.2f ms", latency.P50, latency.P99, latency.P999, latency.Max)},
		{"Commands", fmt.Sprintf("%s acknowledged in %.1f s, %s refused, %s unknown", count(r.Acknowledged), r.Seconds, count(r.Refused), count(r.Unknown))},
	}
	if r.Unsent > 0 {
		rows = append(rows, []string{"Behind", count(r.Unsent) + " commands were due but not sent"})
	}
	verdict := "the counters add up to " + count(r.Check.Sum)
	if !r.Check.AddsUp {
		verdict = fmt.Sprintf("FAILED: the sum is %s and should be from %s to %s; %s keys are missing",
			count(r.Check.Sum), count(r.Check.AtLeast), count(r.Check.AtMost), count(r.Check.Missing))
	}
	return table(append(rows, []string{"Check", verdict}))
}
