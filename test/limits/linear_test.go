package limits

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"testing"
	"time"

	"tally/cmd/tally/bench"
	"tally/internal/client"
	"tally/test/internal/gauge"
	"tally/test/internal/rig"
)

var linear = flag.Bool("linear", false, "run TestCostIsLinear")

// Ten times the size should cost ten times as much, and would cost a hundred times if the cost were quadratic.
const maxCostRatio = 30

// A dimension is one way to grow. Its work returns the time that counts.
type dimension struct {
	name string
	size int
	work func(t *testing.T, n *rig.Node, size int) time.Duration
}

var dimensions = []dimension{
	{"keys", 100_000, creating(bench.Incr)},
	{"fields in one hash", 100_000, creating(bench.HIncrBy)},
	{"pipeline depth", 100_000, onePipeline},
	{"keys that expire together", 50_000, expiringTogether},
	{"clients", 900, manyClients},
}

func TestCostIsLinear(t *testing.T) {
	if !*linear {
		t.Skip("give -linear")
	}
	table := "| What | Size | Time | Node's CPU time | Growth of peak memory |\n| --- | --- | --- | --- | --- |\n"
	for _, d := range dimensions {
		t.Run(d.name, func(t *testing.T) {
			one, ten := d.cost(t, d.size), d.cost(t, 10*d.size)
			table += fmt.Sprintf("| %s | %d → %d |", d.name, d.size, 10*d.size)
			for i, unit := range []string{"s", "s", "MiB"} {
				table += fmt.Sprintf(" %.2f → %.2f %s, %.1f× |", one[i], ten[i], unit, ten[i]/one[i])
			}
			table += "\n"
			// Time on the clock says more about the machine's other work.
			if ten[1] > maxCostRatio*one[1] || ten[2] > maxCostRatio*one[2] {
				t.Errorf("the cost grew from %.2f to %.2f", one, ten)
			}
		})
	}
	fmt.Print(table)
}

// cost gives seconds, CPU seconds and MiB, on a new node.
func (d dimension) cost(t *testing.T, size int) [3]float64 {
	const cpu = "process_cpu_seconds_total"
	n := rig.StartNode(t)
	defer n.Kill()
	cpuBefore, peakBefore := gauge.Read(t, n)[cpu], peakResidentBytes(t, n)
	took := d.work(t, n, size)
	return [3]float64{took.Seconds(), gauge.Read(t, n)[cpu] - cpuBefore, float64(peakResidentBytes(t, n)-peakBefore) / mib}
}

func creating(workload bench.Workload) func(*testing.T, *rig.Node, int) time.Duration {
	return func(t *testing.T, n *rig.Node, size int) time.Duration {
		counters := &bench.Counters{Server: bench.Server{Addrs: []string{n.Addr()}}, Workload: workload, Prefix: "counter:", Count: size}
		started := time.Now()
		if err := counters.Create(t.Context()); err != nil {
			t.Fatal(err)
		}
		return time.Since(started)
	}
}

// pipeline sends every command before it reads the first reply.
func pipeline(t *testing.T, conn *client.Conn, count int, command func(i int) []string) (last client.Value) {
	for i := range count {
		conn.Send(command(i)...)
	}
	conn.SetTimeout(rig.Patience)
	err := conn.Flush()
	for i := 0; i < count && err == nil; i++ {
		last, err = conn.Receive()
	}
	if err != nil {
		t.Fatal(err)
	}
	return last
}

func onePipeline(t *testing.T, n *rig.Node, size int) time.Duration {
	started := time.Now()
	if last := pipeline(t, n.Dial(), size, func(int) []string { return []string{"INCR", "hits"} }); last.Int != int64(size) {
		t.Errorf("the last INCR gave %v", last)
	}
	return time.Since(started)
}

// expiringTogether times the collection alone; CPU time and memory include the writing.
func expiringTogether(t *testing.T, n *rig.Node, size int) time.Duration {
	deadline := time.Now().Add(time.Second + time.Duration(size)*40*time.Microsecond)
	deadlineMs := strconv.FormatInt(deadline.UnixMilli(), 10)
	pipeline(t, n.Dial(), size, func(i int) []string { return []string{"SET", "window:" + strconv.Itoa(i), "1", "PXAT", deadlineMs} })
	if time.Now().After(deadline) {
		t.Fatal("the machine is too busy: the keys fell due before all were written")
	}
	time.Sleep(time.Until(deadline))
	rig.Eventually(t, "the keys to be collected", func() error {
		if gauge.Read(t, n)["tally_expired_keys_total"] < float64(size) {
			return errors.New("some are left")
		}
		return nil
	})
	return time.Since(deadline)
}

// manyClients connects them all, and lets each count ten times.
func manyClients(t *testing.T, n *rig.Node, size int) time.Duration {
	started := time.Now()
	conns := make([]*client.Conn, size)
	for i := range conns {
		conns[i] = n.Dial()
	}
	for range 10 {
		for _, conn := range conns {
			conn.Send("INCR", "hits")
			if err := conn.Flush(); err != nil {
				t.Fatal(err)
			}
		}
		for _, conn := range conns {
			if _, err := conn.Receive(); err != nil {
				t.Fatal(err)
			}
		}
	}
	return time.Since(started)
}
