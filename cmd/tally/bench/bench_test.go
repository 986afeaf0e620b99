package bench

import (
	"strings"
	"sync"
	"testing"
	"time"

	"tally/cmd/tally/internal/remote"
	"tally/internal/client"
	"tally/internal/redistest"
)

var brief = Load{Clients: 3, Pipeline: 4, Duration: 200 * time.Millisecond}

// onRedis creates counters, and returns a way to run other commands beside them.
func onRedis(t *testing.T, workload Workload) (*Counters, func(...string) client.Value) {
	t.Helper()
	addr := redistest.Start(t)
	counters := &Counters{Server: remote.Cluster{Addrs: []string{addr}}, Workload: workload, Prefix: NewPrefix(), Count: 2500}
	if err := counters.Create(t.Context()); err != nil {
		t.Fatal(err)
	}
	conn, err := client.Dial(t.Context(), addr, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return counters, func(args ...string) client.Value {
		value, err := conn.Do(args...)
		if err != nil {
			t.Error(err)
		}
		return value
	}
}

func runAndTotal(t *testing.T, counters *Counters, load Load) (Result, Total) {
	t.Helper()
	result, err := counters.Run(t.Context(), load)
	if err != nil {
		t.Fatal(err)
	}
	total, err := counters.Total(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return result, total
}

func TestWorkloadsAddUpAndRemoveOnlyTheirKeys(t *testing.T) {
	for workload, increment := range map[Workload]int64{Incr: 1, HIncrBy: 1, Limiter: 1, Get: 0} {
		t.Run(string(workload), func(t *testing.T) {
			counters, do := onRedis(t, workload)
			do("SET", counters.Prefix+"other", "7")
			result, total := runAndTotal(t, counters, brief)
			if !total.AddsUp || total.Sum != increment*result.Acknowledged {
				t.Errorf("%+v after %+v", total, result)
			}
			if err := counters.Remove(t.Context()); err != nil {
				t.Fatal(err)
			}
			if left := do("KEYS", "*").Items; len(left) != 1 || left[0].Text != counters.Prefix+"other" {
				t.Errorf("left %.200v", left)
			}
		})
	}
}

func TestTotalNoticesLostAndExtraCounts(t *testing.T) {
	for _, verb := range []string{"INCR", "DECR", "DEL"} {
		counters, do := onRedis(t, Incr)
		do(verb, counters.name(counters.Count-1))
		if total, err := counters.Total(t.Context()); err != nil || total.AddsUp {
			t.Errorf("after %s: %+v, %v", verb, total, err)
		}
	}
}

func TestRefusalEndsTheRun(t *testing.T) {
	counters, _ := onRedis(t, Once)
	_, err := counters.Run(t.Context(), Load{Clients: 2, Pipeline: 1, Duration: time.Hour})
	if err == nil || !strings.Contains(err.Error(), "refused ONCE") {
		t.Fatal(err)
	}
}

func TestBrokenConnectionsCountAsUnknown(t *testing.T) {
	counters, do := onRedis(t, Incr)
	load := Load{Clients: 3, Pipeline: 4, Duration: time.Second}
	var once sync.Once
	load.Progress = func(time.Duration) { once.Do(func() { do("CLIENT", "KILL", "TYPE", "normal") }) }
	if result, total := runAndTotal(t, counters, load); result.Unknown == 0 || result.Unknown > 12 || !total.AddsUp {
		t.Errorf("%+v after %+v", total, result)
	}
}

// A stall delays one reply, but every command that fell due during it.
func TestFixedRateCountsLatencyFromTheIntendedStart(t *testing.T) {
	counters, do := onRedis(t, Incr)
	do("CLIENT", "PAUSE", "1000", "WRITE")
	result, _ := runAndTotal(t, counters, Load{Clients: 1, Pipeline: 1, Duration: 1200 * time.Millisecond, Rate: 500})
	if due := result.Acknowledged + result.Unsent; due < 599 || due > 600 || result.LatencyMs.P50 < 50 {
		t.Errorf("%+v", result)
	}
}

func TestAStallThatOutlastsTheRunShowsInItsLatencies(t *testing.T) {
	counters, do := onRedis(t, Incr)
	load := Load{Clients: 1, Pipeline: 1, Duration: time.Second, Rate: 500}
	var once sync.Once
	load.Progress = func(time.Duration) { once.Do(func() { do("CLIENT", "PAUSE", "1500", "WRITE") }) }
	if result, _ := runAndTotal(t, counters, load); result.Unsent == 0 || result.LatencyMs.P50 < 500 || result.LatencyMs.P50 == result.LatencyMs.Max {
		t.Errorf("%+v", result)
	}
}

func TestWriteThatNoReplicaConfirmsIsNotAcknowledged(t *testing.T) {
	counters, _ := onRedis(t, Incr)
	counters.Server.Options.Timeout = time.Second
	load := brief
	load.Wait = true
	if result, err := counters.Run(t.Context(), load); err == nil || result.Acknowledged != 0 || result.Unknown == 0 {
		t.Errorf("%+v, %v", result, err)
	}
}
