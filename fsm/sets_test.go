package fsm_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
	"tally/internal/client"
)

// memberName is mostly a small integer, so that a set passes through all of its forms.
func (g *generator) memberName() string {
	if g.IntN(40) > 0 {
		return strconv.Itoa(g.IntN(700) - 100)
	}
	return g.pick("70000", "-5000000000", "70000", "x", "", "07", strings.Repeat("y", 65))
}

// setCommand works on the sets s and t, and the sorted sets y and z.
func (g *generator) setCommand() [][]byte {
	var args []string
	for _, word := range strings.Fields(g.pick(
		"SADD S M", "SADD S MANY", "SADD S MANY", "SREM S MANY", "SMOVE S S M", "SPOP S N", "SPOP S", "SUNIONSTORE S S S", "SDIFFSTORE S S S",
		"ZADD Z N M", "ZADD Z SCORED", "ZADD Z GT SCORED", "ZINCRBY Z N M", "ZREM Z MANY", "ZREMRANGEBYSCORE Z N N", "ZREMRANGEBYRANK Z N N",
		"ZREMRANGEBYLEX Z [2 (3", "ZPOPMAX Z N", "ZMPOP 2 Z Z MIN COUNT N", "ZUNIONSTORE Z 2 Z S", "ZRANGESTORE Z Z N -1", "SRANDMEMBER S -3",
		"ZRANDMEMBER Z 3", "COPY S S REPLACE", "COPY Z Z REPLACE", "RENAME S S", "RENAME Z Z", "EXPIRE S 1000", "EXPIRE Z 1000", "DEL S Z",
	)) {
		switch word {
		case "S":
			word = g.pick("s", "t")
		case "Z":
			word = g.pick("y", "z")
		case "M":
			word = g.memberName()
		case "N":
			word = strconv.Itoa(g.IntN(1 + g.IntN(100)))
		case "MANY", "SCORED":
			for range 1 + g.IntN(1+g.IntN(200)) {
				if word == "SCORED" {
					args = append(args, g.pick("0", "1", "-2.5", "inf", strconv.Itoa(g.IntN(100))))
				}
				args = append(args, g.memberName())
			}
			continue
		}
		args = append(args, word)
	}
	return words(args...)
}

func (n *node) ask(args ...string) client.Value {
	r := &fsm.Request{}
	r.Add(words(args...))
	value, _ := parse(n.execute(r).Replies)
	return value
}

func textsOf(list client.Value) (texts []string) {
	for _, item := range list.Items {
		texts = append(texts, item.Text)
	}
	return texts
}

// scanAll follows a cursor to its end.
func (n *node) scanAll(command, key string) (texts []string) {
	for cursor := ""; cursor != "0"; {
		page := n.ask(command, key, cmp.Or(cursor, "0"), "COUNT", "40")
		cursor, texts = page.Items[0].Text, append(texts, textsOf(page.Items[1])...)
	}
	return texts
}

func TestSetsAndSortedSetsAgreeWithAMap(t *testing.T) {
	for seed := range uint64(6) {
		g, n, scores := newGenerator(t, seed), newNode(t), map[string]float64{}
		for step := range 1200 {
			name, score := g.memberName(), float64(g.IntN(40)-20)/4
			if seed%2 == 0 && step < 1100 {
				name = strconv.Itoa(g.IntN(2000) << (step / 300 * 12))
			}
			_, had := scores[name]
			want := map[bool]string{true: ":1", false: ":0"}
			if g.IntN(4) > 0 {
				n.check(fmt.Sprintf("SADD s '%s'", name), want[!had])
				n.check(fmt.Sprintf("ZADD z %v '%s'", score, name), want[!had])
				scores[name] = score
			} else {
				n.check(fmt.Sprintf("SREM s '%s'", name), want[had])
				n.check(fmt.Sprintf("ZREM z '%s'", name), want[had])
				delete(scores, name)
			}
			if step%60 > 0 {
				continue
			}
			n.restart()
			names := slices.Sorted(maps.Keys(scores))
			ranked := slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return cmp.Compare(scores[a], scores[b]) })
			above := slices.DeleteFunc(slices.Clone(ranked), func(name string) bool { return scores[name] <= score })
			if !slices.Equal(slices.Sorted(slices.Values(n.scanAll("SSCAN", "s"))), names) || len(n.scanAll("ZSCAN", "z")) != 2*len(names) ||
				!slices.Equal(textsOf(n.ask("ZRANGE", "z", "0", "-1")), ranked) ||
				!slices.Equal(textsOf(n.ask("ZRANGEBYSCORE", "z", fmt.Sprint("(", score), "inf")), above) ||
				n.do("ZRANK", "z", name) != strings.Replace(fmt.Sprint(":", slices.Index(ranked, name)), ":-1", "nil", 1) {
				t.Fatalf("step %d: the collections differ from the map", step)
			}
		}
	}
}

func TestUndoneChangesToSetsLeaveNoTrace(t *testing.T) {
	g := newGenerator(t, 1)
	expectUndoLeavesNoTrace(t, g, 400, g.setCommand)
}

func expectUndoLeavesNoTrace(t *testing.T, g *generator, rounds int, next func() [][]byte) {
	w := twins{newNode(t), newNode(t)}
	for range rounds {
		kept := next()
		w.each(func(n *node) { n.inDB1(kept) })
		var commands [][][]byte
		for range 1 + g.IntN(8) {
			commands = append(commands, catching(next()))
		}
		args := atomicOf(append(commands, words("INCRBY", "n", "x"))...)
		if got := w.a.inDB1(args); !strings.HasPrefix(got, "-ERR value is not an integer") {
			t.Fatalf("%.40q gave %s", args, got)
		}
		if w.b.do("PING"); g.IntN(2) == 0 {
			w.expectEqual(t, args)
		}
	}
}

// A restart builds other trees than history did, and a snapshot must not follow later changes.
func TestRestartsAndSnapshotsChangeNothingAboutSets(t *testing.T) {
	g, w := newGenerator(t, 2), twins{newNode(t), newNode(t)}
	for range 100 {
		frozen := w.a.Snapshot()
		before := written(t, frozen)
		w.b.restart()
		for range 8 {
			args := g.setCommand()
			if a, b := w.a.inDB1(args), w.b.inDB1(args); a != b {
				t.Fatalf("%.40q gave %.200s, and after a restart %.200s", args, a, b)
			}
		}
		if w.expectEqual(t, nil); !bytes.Equal(written(t, frozen), before) {
			t.Fatal("the snapshot has changed")
		}
	}
}

func TestPicksAreFair(t *testing.T) {
	for _, size := range []int{10, 300} {
		n := newNode(t)
		n.do(append([]string{"SADD", "s"}, fields(0, size, "m#")...)...)
		n.do(append([]string{"ZADD", "z"}, fields(0, size, "# m#")...)...)
		for _, lines := range [][]string{
			{"SRANDMEMBER s"}, {"SRANDMEMBER s 3"}, {"ZRANDMEMBER z -3"}, {"ZRANDMEMBER z 3"}, {"COPY s t REPLACE", "SPOP t 3"},
		} {
			counts, total := map[string]float64{}, 0.0
			replies, _ := parse(n.exec(slices.Repeat(lines, 3000)...))
			for _, picks := range replies.Items {
				for _, name := range append(textsOf(picks), picks.Text) {
					if name != "" {
						counts[name]++
						total++
					}
				}
			}
			var chiSquare float64
			for _, name := range fields(0, size, "m#") {
				expected := total / float64(size)
				chiSquare += (counts[name] - expected) * (counts[name] - expected) / expected
			}
			if total < 3000 || chiSquare > 1.3*float64(size)+25 {
				t.Errorf("%q of %d: %v picks have a chi-square of %v", lines, size, total, chiSquare)
			}
		}
	}
}

// grow adds count members to a key, as a pattern for fields says.
func (n *node) grow(command, key string, count int, pattern string) {
	const each = 1000
	n.load(count/each, func(i int) []string { return append([]string{command, key}, fields(i*each, (i+1)*each, pattern)...) })
}

func TestAChangeDuringASnapshotCopiesLittleOfASet(t *testing.T) {
	n := newNode(t)
	n.grow("SADD", "s", 30_000, "member:#")
	n.grow("ZADD", "z", 30_000, "# member:#")
	n.Snapshot()
	r := request("SADD s new", "ZINCRBY z 20000 member:7")
	if allocated := allocatedBytes(func() { n.execute(r) }); allocated > 64<<10 {
		t.Errorf("%d bytes were allocated", allocated)
	}
}

func TestSetsTakeAboutWhatIsCounted(t *testing.T) {
	for name, grow := range map[string]func(n *node){
		"small":        func(n *node) { n.each(20_000, split("ZADD 1 a 2 b")) },
		"barely large": func(n *node) { n.each(300, append([]string{"ZADD"}, fields(0, 129, "# m#")...)) },
		"one long":     func(n *node) { n.each(10_000, []string{"ZADD", "1", strings.Repeat("x", 65)}) },
		"thinned out": func(n *node) {
			n.each(300, append([]string{"SADD"}, fields(0, 300, "m#")...), append([]string{"SREM"}, fields(5, 300, "m#")...))
		},
		"large": func(n *node) { n.grow("SADD", "s", 50_000, "member:#") },
	} {
		n := newNode(t)
		before := heldBytes()
		grow(n)
		n.do("PING")
		if held, counted := heldBytes()-before, int64(n.Stats().MemoryBytes); held > counted*3/2+512<<10 {
			t.Errorf("%s: %d bytes are held, and %d counted", name, held, counted)
		}
		runtime.KeepAlive(n)
	}
}

func TestWorkOnSetsIsRefusedBeforeItChangesAnything(t *testing.T) {
	n := newNode(t)
	n.grow("SADD", "s", 2000, "m#")
	n.grow("ZADD", "z", 2000, "# m#")
	n.check("SET out kept", "+OK")
	// This leaves the rest of its transaction less than one look at each member.
	drain := slices.Repeat([]string{"ZLEXCOUNT z - +"}, 99_999)
	n.check("SRANDMEMBER s -1250001", tooMuchWork)
	n.check("ZRANDMEMBER z -9223372036854775807", tooMuchWork)
	lines := []string{
		"SUNIONSTORE out s s", "SINTER s s", "SDIFFSTORE out s s", "SINTERCARD 2 s s", "SPOP s 1999", "SPOP s 2000", "COPY s out REPLACE",
		"ZUNIONSTORE out 2 z s", "ZRANGESTORE out z 0 -1", "ZREMRANGEBYRANK z 1 -1", "ZPOPMIN z 1999", "ZADD z " + strings.Repeat("1 a ", 100),
	}
	replies, _ := parse(n.exec(append(drain, lines...)...))
	for i, got := range replies.Items[len(drain):] {
		if !strings.HasPrefix(got.String(), tooMuchWork) {
			t.Errorf("%.40s gave %.40s", lines[i], got)
		}
	}
	if got := render(n.execute(request("GET out", "SCARD s", "ZCARD z")).Replies); got != `"kept" :2000 :2000` {
		t.Errorf("what is left is %s", got)
	}
}

func TestMembersThatNoReplyCanHoldAreNotPopped(t *testing.T) {
	n := newNode(t)
	for _, letter := range []string{"x", "y", "z"} {
		n.do("ZADD", "z", "1", strings.Repeat(letter, 11<<20))
	}
	n.check("ZPOPMIN z 3", "-ERR reply exceeds the limit of 32 MiB")
	n.check("ZCARD z", ":3")
}

func TestReadsOfSetsSkipTheLogUnlessTheyPick(t *testing.T) {
	n := newNode(t)
	n.execute(request("SADD s a", "ZADD z 1 a"))
	for line, want := range map[string]bool{
		"SMEMBERS s": true, "SINTERCARD 1 s": true, "SSCAN s 0": true, "ZRANK z a": true, "ZRANGE z 0 -1": true, "ZUNION 2 z s": true,
		"SRANDMEMBER s": false, "ZRANDMEMBER z": false,
	} {
		if _, got := n.Read(n.batch(request(line)), startMs); got != want {
			t.Errorf("%s skips the log: %t", line, got)
		}
	}
}
