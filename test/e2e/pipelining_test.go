package e2e

import (
	"encoding/csv"
	"strconv"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

// redisBenchmark sends INCRs from 50 clients and returns their rate a second.
func redisBenchmark(t testing.TB, n *rig.Node, requests, depth int) float64 {
	t.Helper()
	result := runTool(t, "redis-benchmark", "-h", n.Host, "-p", strconv.Itoa(n.Ports().Client),
		"-t", "incr", "-c", "50", "-P", strconv.Itoa(depth), "-n", strconv.Itoa(requests), "--csv")
	rows, err := csv.NewReader(strings.NewReader(result.Stdout)).ReadAll()
	if result.Stderr != "" || err != nil || len(rows) != 2 {
		t.Fatalf("redis-benchmark did not run clean: %v", result)
	}
	rate, err := strconv.ParseFloat(rows[1][1], 64)
	if err != nil {
		t.Fatal(err)
	}
	return rate
}

func TestPipelinedIncrementsShareLogEntries(t *testing.T) {
	const requests, depth = 32_000, 16
	c := rig.Start(t, 3)
	leader := c.Leader()
	redisBenchmark(t, c.Follower(), requests, depth)
	if count := leader.Counter("counter:__rand_int__"); count != requests {
		t.Errorf("%d INCRs counted %d", requests, count)
	}
	if info, err := leader.Info("raft"); err != nil || info.Int("raft_applied_index") > requests/depth {
		t.Errorf("they took more than a log entry for each pipeline: %v, %v", info, err)
	}
}

func BenchmarkPipelining(b *testing.B) {
	leader := rig.Start(b, 3).Leader()
	var plain, pipelined float64
	for b.Loop() {
		plain += redisBenchmark(b, leader, 50_000, 1)
		pipelined += redisBenchmark(b, leader, 400_000, 16)
	}
	b.ReportMetric(plain/float64(b.N), "plain-INCR/s")
	b.ReportMetric(pipelined/float64(b.N), "pipelined-INCR/s")
	b.ReportMetric(pipelined/plain, "times")
}
