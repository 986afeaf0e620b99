package fsm_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"tally/fsm"
)

// timeCommands applies batches of 200 commands a millisecond apart, and doesn't time their building.
func timeCommands(b *testing.B, n *node, command func() []string) {
	const batchSize = 200
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		r := &fsm.Request{}
		for range batchSize {
			r.Add(words(command()...))
		}
		n.stamp.TimeMs++
		entry := n.stamp.Entry(n.batch(r))
		b.StartTimer()
		if _, err := n.Apply(n.Index()+1, entry); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batchSize), "ns/command")
}

// BenchmarkSlidingLog keeps a thousand logs at about a length.
func BenchmarkSlidingLog(b *testing.B) {
	const script = `local now, window = tonumber(ARGV[1]), tonumber(ARGV[2])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - window)
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[3]) then return 0 end
redis.call('ZADD', KEYS[1], now, ARGV[4])
redis.call('PEXPIRE', KEYS[1], window)
return 1`
	for _, length := range []int{10, 80, 200} {
		b.Run(strconv.Itoa(length), func(b *testing.B) {
			n, random := newNode(b), rand.New(rand.NewPCG(1, 0))
			sha := n.ask("SCRIPT", "LOAD", script).Text
			timeCommands(b, n, func() []string {
				key, id := fmt.Sprint("log:", random.IntN(1000)), strconv.FormatUint(random.Uint64(), 36)
				return []string{"EVALSHA", sha, "1", key, fmt.Sprint(n.stamp.TimeMs), strconv.Itoa(5 * length), "1000", id}
			})
		})
	}
}

func BenchmarkLargeSets(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		n, random := newNode(b), rand.New(rand.NewPCG(1, 0))
		n.grow("SADD", "s", size, "member:#")
		n.grow("ZADD", "z", size, "# member:#")
		number := func() string { return strconv.Itoa(random.IntN(size)) }
		for name, command := range map[string]func() []string{
			"ZADD":      func() []string { return []string{"ZADD", "z", number(), "member:" + number()} },
			"ZRANK":     func() []string { return []string{"ZRANK", "z", "member:" + number()} },
			"SADD-SREM": func() []string { return []string{[]string{"SADD", "SREM"}[random.IntN(2)], "s", "member:" + number()} },
		} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) { timeCommands(b, n, command) })
		}
	}
}
