package fsm_test

import (
	"bytes"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
)

// listCommand keeps three lists near the size at which they change their form.
func (g *generator) listCommand() [][]byte {
	var args []string
	element := func() string { return g.pick("1", "1", "2", "x", "", strings.Repeat("y", g.IntN(1+g.IntN(3000)))) }
	for _, word := range strings.Fields(g.pick(
		"LPUSH K MANY", "RPUSH K MANY", "RPUSH K MANY", "LPUSHX K E", "LPOP K N", "RPOP K", "LSET K N E", "LINSERT K AFTER E E", "LREM K I E",
		"LREM K 0 E", "LTRIM K N I", "LMOVE K K LEFT RIGHT", "RPOPLPUSH K K", "LMOVE K K LEFT LEFT", "LMPOP 2 K K RIGHT COUNT N",
		"COPY K K REPLACE", "RENAME K K", "EXPIRE K 1000", "PERSIST K", "PFADD h N N N", "PFMERGE g h",
	)) {
		switch word {
		case "K":
			word = g.pick("a", "b", "c")
		case "E":
			word = element()
		case "N":
			word = strconv.Itoa(g.IntN(1 + g.IntN(100)))
		case "I":
			word = strconv.Itoa(g.IntN(200) - 20)
		case "MANY":
			for range g.IntN(150) {
				args = append(args, g.pick("1", "2", "x"))
			}
			word = element()
		}
		args = append(args, word)
	}
	return words(args...)
}

func TestUndoneChangesToListsLeaveNoTrace(t *testing.T) {
	g := newGenerator(t, 1)
	expectUndoLeavesNoTrace(t, g, 500, g.listCommand)
}

func TestEqualListsAreStoredAlikeWhateverTheirHistory(t *testing.T) {
	g := newGenerator(t, 2)
	for range 40 {
		w, changes := twins{newNode(t), newNode(t)}, &fsm.Request{}
		for range 60 {
			changes.Add(g.listCommand())
		}
		changes.Add(words("DEL", "b", "c", "g", "h"))
		changes.Add(words("PERSIST", "a"))
		w.a.execute(changes)
		elements, _ := parse(w.a.execute(request("LRANGE a 0 -1")).Replies)
		push := []string{"RPUSH", "a"}
		for _, element := range elements.Items {
			push = append(push, element.Text)
		}
		w.b.do(push...)
		w.b.do("PING")
		w.expectEqual(t, words(push...))
	}
}

func TestASnapshotKeepsAListAsItWas(t *testing.T) {
	g, n := newGenerator(t, 3), newNode(t)
	n.do(append([]string{"RPUSH", "a"}, fields(0, 10_000, "#")...)...)
	for range 30 {
		frozen := n.Snapshot()
		before := written(t, frozen)
		for range 10 {
			r := &fsm.Request{}
			r.Add(g.listCommand())
			n.execute(r)
		}
		if !bytes.Equal(written(t, frozen), before) {
			t.Fatal("the snapshot has changed")
		}
	}
}

func TestListsTakeAboutWhatIsCounted(t *testing.T) {
	numbers := append([]string{"RPUSH"}, fields(0, 1000, "#")...)
	for name, grow := range map[string]func(n *node){
		"small":        func(n *node) { n.each(20_000, []string{"RPUSH", "1", "2", "3"}) },
		"barely large": func(n *node) { n.each(3000, numbers[:130]) },
		"trimmed":      func(n *node) { n.each(1000, numbers, []string{"LTRIM", "400", "600"}) },
		"one at a time": func(n *node) {
			n.load(200_000, func(i int) []string { return []string{"LPUSH", "l", strconv.Itoa(i)} })
		},
	} {
		n := newNode(t)
		before := heldBytes()
		grow(n)
		if held, counted := heldBytes()-before, int64(n.Stats().MemoryBytes); held > counted*3/2+256<<10 {
			t.Errorf("%s: %d bytes are held, and %d counted", name, held, counted)
		}
		runtime.KeepAlive(n)
	}
}

func TestWorkOnListsAndEstimatesIsBounded(t *testing.T) {
	n := newNode(t)
	n.do(append([]string{"RPUSH", "l"}, slices.Repeat([]string{"1", "2"}, 250_000)...)...)
	n.do(append([]string{"PFADD", "h"}, fields(0, 5000, "#")...)...)
	for _, line := range []string{"LPOS l 3", "LINSERT l BEFORE 3 4", "LREM l 0 3", "PFCOUNT" + strings.Repeat(" h", 1000)} {
		replies, _ := parse(n.exec(slices.Repeat([]string{line}, 70)...))
		if first, last := replies.Items[0].String(), replies.Items[69].String(); first[0] == '-' || !strings.HasPrefix(last, tooMuchWork) {
			t.Errorf("%.20s gave %s at first, and %s at last", line, first, last)
		}
	}
	n.check("LREM l 0 1", ":250000")
	// Neither of these passes over the list.
	replies, _ := parse(n.exec(slices.Repeat([]string{"LPOS l 2", "LPUSH l 2", "LTRIM l 0 249999"}, 1000)...))
	if last := replies.Items[len(replies.Items)-1].String(); last != "+OK" {
		t.Errorf("the last trim gave %s", last)
	}
}

func TestAPopThatCannotReplyRemovesNothing(t *testing.T) {
	n := newNode(t)
	for range 3 {
		n.do("RPUSH", "l", strings.Repeat("x", 11<<20))
	}
	for _, line := range []string{"LPOP l 3", "LMPOP 1 l RIGHT COUNT 9", "LRANGE l 0 -1"} {
		n.check(line, "-ERR reply exceeds the limit of 32 MiB")
	}
	n.check("LLEN l", ":3")
	n.check("SEAL l", "-ERR the write was applied, but its reply exceeds the limit of 32 MiB")
	n.check("SEALED l", ":1")
}

func TestLevel1KnowsNeitherTheNewCommandsNorTheRefusals(t *testing.T) {
	n := newLevel1Node(t)
	for _, name := range []string{"LPUSH", "PFADD", "BLPOP", "PUBLISH"} {
		n.check(name, "-ERR unknown command '"+name+"'")
	}
}

func BenchmarkPushAndTrim(b *testing.B) {
	for _, length := range []int{100, 128, 100_000, 1_000_000} {
		b.Run(strconv.Itoa(length), func(b *testing.B) {
			n := newNode(b)
			n.load(length, numbered("LPUSH l 1767225600.%06d"))
			r := request(slices.Repeat([]string{"LPUSH l 1767225600.123456", "LTRIM l 0 " + strconv.Itoa(length-1)}, 100)...)
			for b.Loop() {
				n.execute(r)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(100*b.N), "ns/pair")
		})
	}
}
