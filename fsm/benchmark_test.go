package fsm_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"tally/fsm"
)

func allocatedBytes(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func liveBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// numbered makes commands from a line with one verb for a number.
func numbered(line string) func(i int) []string {
	return func(i int) []string { return strings.Fields(fmt.Sprintf(line, i)) }
}

const (
	incrLine = "INCR counter:%08d"
	onceLine = "ONCE %036d INCR counter"
	limiter  = "return(redis.call('INCR',KEYS[1])==1)and(redis.call('EXPIRE',KEYS[1],60))"
)

func TestIncrementsDoNotAllocate(t *testing.T) {
	n := newNode(t)
	r := request("INCR n", "HINCRBY h f 1", "GET n", "ONCE e INCR n")
	one := testing.AllocsPerRun(20, func() { n.execute(r) })
	for range 200 {
		r.Add(words("INCR", "n"))
		r.Add(words("HINCRBY", "h", "f", "1"))
	}
	if many := testing.AllocsPerRun(20, func() { n.execute(r) }); many > one+5 {
		t.Fatalf("a small batch allocates %v times, and a large one %v", one, many)
	}
}

// BenchmarkApply times batches of 200 commands, without building them.
func BenchmarkApply(b *testing.B) {
	const batchSize = 200
	for _, c := range []struct {
		name, line string
		names      int // 0 for a new one each time
	}{
		{"INCR/1", incrLine, 1}, {"INCR/100k", incrLine, 100_000}, {"INCR/1M", incrLine, 1_000_000}, {"INCR/10M", incrLine, 10_000_000},
		{"HINCRBY/100k", "HINCRBY h field:%08d 1", 100_000}, {"ONCE", onceLine, 0}, {"EVAL/100k", "EVAL " + limiter + " 1 w:%08d", 100_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			n, command, random := newNode(b), numbered(c.line), rand.New(rand.NewPCG(1, 0))
			n.load(c.names, command)
			b.ReportAllocs()
			for i := 0; b.Loop(); i += batchSize {
				b.StopTimer()
				r := &fsm.Request{}
				for j := i; j < i+batchSize; j++ {
					name := j
					if c.names > 0 {
						name = random.IntN(c.names)
					}
					r.Add(words(command(name)...))
				}
				entry := n.stamp.Entry(n.batch(r))
				b.StartTimer()
				if _, err := n.Apply(n.Index()+1, entry); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batchSize), "ns/command")
		})
	}
}

// BenchmarkBesideJournals times INCR on keys that sort among 10,000 sealed prefixes and 10 journals, and under a journal.
func BenchmarkBesideJournals(b *testing.B) {
	const keys, batchSize = 100_000, 200
	for _, c := range []struct {
		name               string
		prefixes, journals int
		journal            string
	}{{"plain", 0, 0, ""}, {"outside", 10_000, 10, "counter:000%d0000:"}, {"journaled", 0, 10, "counter:000%d"}} {
		b.Run(c.name, func(b *testing.B) {
			n, random := newNode(b), rand.New(rand.NewPCG(1, 0))
			n.load(keys, numbered(incrLine))
			n.load(c.prefixes, numbered("SEALPREFIX counter:%07d0:"))
			for i := range c.journals {
				n.check(fmt.Sprintf("JOURNAL CREATE %d "+c.journal, i, i), "+OK")
			}
			batches := make([]*fsm.Request, keys/batchSize)
			for i := range batches {
				for batches[i] = request(); batches[i].Len() < batchSize; {
					batches[i].Add(words(numbered(incrLine)(random.IntN(keys))...))
				}
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				n.execute(batches[i%len(batches)])
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batchSize), "ns/command")
		})
	}
}

// BenchmarkMemory reports the live heap, and what the machine computes, for each thing stored.
func BenchmarkMemory(b *testing.B) {
	for _, c := range []struct {
		name, line string
		count      int
	}{
		{"counter", incrLine, 2_000_000}, {"expiring-counter", "SET counter:%08d 1 EX 1000", 2_000_000},
		{"field", "HINCRBY h counter:%08d 1", 2_000_000}, {"hash-of-one-field", "HINCRBY counter:%08d f 1", 1_000_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				before, n := liveBytes(), newNode(b)
				n.load(c.count, numbered(c.line))
				b.ReportMetric((liveBytes()-before)/float64(c.count), "live-B/item")
				b.ReportMetric(float64(n.Stats().MemoryBytes)/float64(c.count), "computed-B/item")
			}
		})
	}
}

// BenchmarkSnapshot handles a million counters.
func BenchmarkSnapshot(b *testing.B) {
	n := newNode(b)
	n.load(1_000_000, numbered(incrLine))
	stream := written(b, n.Snapshot())
	for _, c := range []struct {
		name string
		run  func() error
	}{
		{"take", func() error { n.Snapshot(); return nil }},
		{"write", func() error { return n.Snapshot().Write(io.Discard) }},
		{"restore", func() error { return fsm.New().Restore(bytes.NewReader(stream)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := c.run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
