package fsm_test

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
)

func heldBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// fields repeats a pattern of words for each number from first up to end.
func fields(first, end int, pattern string) (args []string) {
	for i := first; i < end; i++ {
		args = append(args, strings.Fields(strings.ReplaceAll(pattern, "#", strconv.Itoa(i)))...)
	}
	return args
}

// each runs the commands that lines gives, for count keys.
func (n *node) each(count int, lines ...[]string) {
	for _, line := range lines {
		n.load(count, func(i int) []string { return slices.Insert(slices.Clone(line), 1, "key:"+strconv.Itoa(i)) })
	}
	for n.stamp.TimeMs += 100; n.Due(n.stamp.TimeMs); {
		n.propose(fsm.Tick())
	}
}

func TestWhatStaysTakesAboutWhatIsCounted(t *testing.T) {
	const slackBytes = 256 << 10 // for buffers that the next entry reuses
	large := strings.Repeat("x", 5000)
	line := func(start string, rest ...string) []string { return append(strings.Fields(start), rest...) }
	for name, grow := range map[string]func(n *node){
		"counters":           func(n *node) { n.each(50_000, line("INCR")) },
		"deadlines":          func(n *node) { n.each(50_000, line("SET 1 EX 100")) },
		"seals":              func(n *node) { n.each(50_000, line("SEAL EX 100")) },
		"ONCE IDs":           func(n *node) { n.each(50_000, line("ONCE INCR n")) },
		"small hashes":       func(n *node) { n.each(20_000, line("HSET f 1")) },
		"one expiring field": func(n *node) { n.each(20_000, line("HSETEX EX 100 FIELDS 1 f 1")) },
		"expired fields": func(n *node) {
			n.each(6000, line("HSET stays 1"), line("HSETEX PX 5 FIELDS 60", fields(0, 60, "f# 1")...))
		},
		"all fields but one expired": func(n *node) {
			n.each(2000, line("HSETEX EX 100 FIELDS 1 stays 1"), line("HSETEX PX 5 FIELDS 200", fields(0, 200, "f# 1")...))
		},
		"deleted fields": func(n *node) {
			n.each(6000, line("HSET", fields(0, 40, "f# 1")...), line("HDEL", fields(1, 40, "f#")...))
		},
		"shortened fields": func(n *node) {
			n.each(1000, line("HSET", fields(0, 10, "f# "+large)...), line("HSET", fields(0, 10, "f# 1")...))
		},
		"shortened values": func(n *node) { n.each(10_000, line("SET", large), line("SET 1")) },
		"deleted keys":     func(n *node) { n.each(100_000, line("SET 1 EX 100"), line("DEL")) },
		"ended watches":    watchesThatEnd,
		"entries that get shorter": func(n *node) {
			for count := 50; count > 0; count-- {
				requests := slices.Repeat([]*fsm.Request{request("PING")}, count)
				last := request()
				last.Add(words(append(append([]string{"EXISTS"}, fields(0, count, "#")...), strings.Repeat("k", 1<<20))...))
				n.propose(n.batch(append(requests, last)...))
			}
		},
		"a large reply": func(n *node) {
			n.execute(request("SETRANGE big 8000000 x", "ONCE e GETDEL big"))
			n.execute(request("PING"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newLevel1Node(t)
			before := heldBytes()
			grow(n)
			held, counted := heldBytes()-before, int64(n.Stats().MemoryBytes)
			runtime.KeepAlive(n)
			if held > counted*3/2+slackBytes {
				t.Errorf("%d bytes are held, and %d counted", held, counted)
			}
		})
	}
}

// watchesThatEnd has many connections watch one key after another, while one of them stays.
func watchesThatEnd(n *node) {
	const connections, keys = 500, 200
	for key := range keys {
		r, name := request(), words(strconv.Itoa(key))
		var ended []uint64
		for id := range uint64(connections) {
			r.AddWatch(id+1, name)
			ended = append(ended, id+1)
		}
		n.execute(r)
		n.sequence++
		n.propose(fsm.Batch{Origin: testOrigin, Sequence: n.sequence, Released: ended[1:]}.Encode())
	}
}

func denseScript(i int) string {
	return fmt.Sprintf("if false then %s end return %d", strings.Repeat("a()", 20_000), i)
}

func TestLevel2BoundsTheCompiledScripts(t *testing.T) {
	const scripts, poolBytes = 60, 32 << 20 // their source fits
	n := newLevel1Node(t)
	before := heldBytes()
	n.load(scripts, func(i int) []string { return []string{"SCRIPT", "LOAD", denseScript(i)} })
	if cached := n.Stats().Scripts; cached != scripts {
		t.Fatalf("level 1 keeps %d scripts", cached)
	}
	n.expect(fsm.RaiseLevel(2), fsm.OutcomeApplied)
	newest := strings.Trim(n.do("SCRIPT", "LOAD", denseScript(scripts)), `"`)
	// The number follows from the sizes that scripts are taken to have, which old logs rely on.
	if cached, held := n.Stats().Scripts, heldBytes()-before; cached != 41 || held > poolBytes*5/4 {
		t.Errorf("level 2 keeps %d scripts in %d bytes", cached, held)
	}
	n.check("EVALSHA "+newest+" 0", ":60")
}
