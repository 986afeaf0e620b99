package fsm_test

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
)

func atomicOf(commands ...[][]byte) [][]byte {
	args := words("ATOMIC")
	for _, command := range commands {
		args = append(append(args, []byte(strconv.Itoa(len(command)))), command...)
	}
	return args
}

// undoable gives a command that ATOMIC can hold. Its keys are few, so that commands meet each other's changes.
func (g *generator) undoable() [][]byte {
	for {
		args := g.command()
		if slices.Contains([]string{"ONCE", "ATOMIC", "SELECT", "FLUSHDB", "SEALPREFIX", "UNSEALPREFIX"}, string(args[0])) {
			continue
		}
		if g.hashesOnly && args[0][0] != 'H' && !slices.Contains([]string{"RENAME", "COPY", "SEAL", "UNSEAL", "PEXPIRE"}, string(args[0])) {
			continue
		}
		for i, arg := range args {
			if len(arg) > 1 && arg[0] == 'k' {
				args[i] = []byte("k" + strconv.Itoa(g.IntN(8)))
			}
		}
		return args
	}
}

// twins are two machines that are given the same history.
type twins struct{ a, b *node }

func (w twins) each(do func(n *node)) {
	do(w.a)
	do(w.b)
}

// live moves both on: it changes keys, watches one, and leaves more dead fields than the next entries collect.
func (w twins) live(g *generator) {
	r := &fsm.Request{DB: 1, Admin: true}
	for range 6 {
		r.Add(g.undoable())
	}
	r.Add(words(g.pick("SEALPREFIX", "UNSEALPREFIX", "UNSEALPREFIX", "UNSEALPREFIX"), "k7"))
	r.AddWatch(1+g.Uint64N(1000), words("k"+strconv.Itoa(g.IntN(8))))
	if g.IntN(10) == 0 {
		key := "k" + strconv.Itoa(g.IntN(8))
		r.Add(words("HSET", key, "lasting", "1"))
		for i := range 600 {
			r.Add(words("HSETEX", key, "PX", "1", "FIELDS", "1", "f"+strconv.Itoa(i), "1"))
		}
	}
	passedMs := 2 + g.Int64N(60)
	w.each(func(n *node) {
		n.execute(r)
		n.stamp.TimeMs += passedMs
	})
}

func (w twins) expectEqual(t *testing.T, after [][]byte) {
	t.Helper()
	w.each(func(n *node) { n.do("PING") }) // the last replies are part of the state
	if !bytes.Equal(written(t, w.a.Snapshot()), written(t, w.b.Snapshot())) || replicated(w.a.Stats()) != replicated(w.b.Stats()) {
		t.Fatalf("the states differ after %.40q", after)
	}
}

func (n *node) inDB1(args [][]byte) string {
	r := &fsm.Request{DB: 1, Admin: true}
	r.Add(args)
	return render(n.execute(r).Replies)
}

// A script catches the errors of single commands, so that long runs of changes come about.
func catching(args [][]byte) [][]byte {
	return append(words("EVAL", "redis.pcall(unpack(ARGV))", "0"), args...)
}

func TestAnUndoneAtomicLeavesNoTrace(t *testing.T) {
	for seed := range uint64(4) {
		g, w := newGenerator(t, seed), twins{newNode(t), newNode(t)}
		g.hashesOnly = seed%2 == 1
		for range 400 {
			w.live(g)
			var commands [][][]byte
			for range 1 + g.IntN(20) {
				if args := g.undoable(); g.IntN(10) == 0 {
					commands = append(commands, args)
				} else {
					commands = append(commands, catching(args))
				}
			}
			args := atomicOf(append(commands, words("INCRBY", "n", "x"))...)
			if got := w.a.inDB1(args); got[0] != '-' {
				t.Fatalf("%.40q gave %s", args, got)
			}
			w.b.do("PING")
			if g.IntN(2) == 0 { // otherwise the next ATOMIC meets values that no snapshot shares
				w.expectEqual(t, args)
			}
		}
		w.expectEqual(t, nil)
	}
}

func TestAnAtomicThatSucceedsIsATransaction(t *testing.T) {
	g, w := newGenerator(t, 1), twins{newNode(t), newNode(t)}
	succeeded := 0
	for range 1000 {
		w.live(g)
		commands := [][][]byte{g.undoable(), g.undoable(), g.undoable()}
		if slices.ContainsFunc(commands, isRandom) {
			continue
		}
		got := w.a.inDB1(atomicOf(commands...))
		if got[0] == '-' {
			w.b.do("PING")
			continue
		}
		var tx fsm.Transaction
		for _, args := range commands {
			tx.Add(args)
		}
		r := &fsm.Request{DB: 1, Admin: true}
		r.AddTransaction(&tx, 0, 0)
		if want := render(w.b.execute(r).Replies); got != want {
			t.Fatalf("%.40q gave %.200s, and as a transaction %.200s", commands, got, want)
		}
		w.expectEqual(t, atomicOf(commands...))
		succeeded++
	}
	if succeeded < 100 {
		t.Fatalf("only %d succeeded", succeeded)
	}
}

func isRandom(args [][]byte) bool {
	return bytes.Contains(bytes.ToLower(bytes.Join(args, nil)), []byte("random"))
}

func TestAKeyThatAtomicFoundExpiredStaysRemoved(t *testing.T) {
	n := newNode(t)
	const keys = 1000
	n.load(keys, func(i int) []string { return []string{"SET", "k" + strconv.Itoa(i), "1", "PX", "1"} })
	n.stamp.TimeMs += 2
	var commands [][][]byte
	for i := range keys {
		commands = append(commands, words("INCR", "k"+strconv.Itoa(i)))
	}
	r := request()
	r.Add(atomicOf(append(commands, words("INCRBY", "n", "x"))...))
	n.execute(r)
	if stats := n.Stats(); stats.MemoryBytes != 0 || stats.ExpiredKeys != keys {
		t.Fatalf("%d bytes are left, and %d keys expired", stats.MemoryBytes, stats.ExpiredKeys)
	}
}

func TestAHashThatASnapshotSharesGetsItsDeadlinesBack(t *testing.T) {
	n := newNode(t)
	n.execute(request("HSET h lasting 1", "HSETEX h PX 5 FIELDS 1 f 1"))
	n.Snapshot()
	n.check("ATOMIC 3 RENAME h g 5 HPERSIST g FIELDS 1 f 2 INCR g", "-WRONGTYPE")
	n.stamp.TimeMs += 6
	n.check("HLEN h", ":1")
}

func TestALimitUndoesAnAtomic(t *testing.T) {
	n := newNode(t)
	n.check("SETRANGE big 12000000 x", ":12000001")
	for line, want := range map[string]string{
		"ATOMIC 2 INCR n" + strings.Repeat(" 2 GET big", 3):                               "-ERR reply exceeds",
		"ATOMIC 2 INCR n" + strings.Repeat(" 3 RENAME big other 3 RENAME other big", 100): "-ERR work limit",
		"ATOMIC 2 INCR n 4 SETRANGE big 20000000 x":                                       "-ERR string exceeds",
		"ATOMIC 2 INCR n 3 EVAL 'while true do end' 0":                                    "-ERR",
	} {
		n.check("ONCE id "+line, want)
		n.check("EXISTS n other", ":0")
		n.check("STRLEN big", ":12000001")
		n.check("RECEIPT id", "nil")
	}
}

func TestTheDiskScreenSeesIntoAtomicAndPastAS(t *testing.T) {
	n := newNode(t)
	n.check("ONCE known AS e INCR n", ":1")
	n.stamp.DiskLow = true
	for line, want := range map[string]fsm.Growth{
		"ATOMIC 2 DEL a 2 INCR b": fsm.GrowthCertain, "ATOMIC 3 EVAL return 0": fsm.GrowthCertain, "ATOMIC 2 INCR b 9": fsm.GrowthCertain,
		"ATOMIC 2 DEL a 2 GET b": fsm.GrowthNone, "ATOMIC 4 ONCE e INCR n": fsm.GrowthNone, "SEALPREFIX p": fsm.GrowthNone,
		"RECEIPT e": fsm.GrowthNone, "ONCE known AS e ATOMIC 2 INCR b": fsm.GrowthUnlessRepeat,
	} {
		step := firstStep(request(line))
		refused := bytes.Equal(n.execute(request(line)).Replies, step.AppendDiskRefusal(nil))
		if got := step.Growth(); got != want || refused != (want == fsm.GrowthCertain) {
			t.Errorf("%s has growth %d, want %d; refused: %t", line, got, want, refused)
		}
	}
	again := request("ONCE known AS e EX 5 ATOMIC 2 INCR b 2 DECR c")
	var names []string
	for args := range firstStep(again).Commands() {
		names = append(names, string(args[0]))
	}
	var probe fsm.Request
	probe.AddOnceProbe(firstStep(again))
	if verdict := fsm.ReadOnceProbe(n.execute(&probe).Replies); verdict != fsm.OnceKnown || !slices.Equal(names, []string{"INCR", "DECR"}) {
		t.Fatalf("the verdict is %d, and the commands are %q", verdict, names)
	}
	encoded, _ := n.Repeat(fsm.Batch{Origin: testOrigin, Sequence: n.sequence, Requests: []*fsm.Request{again}}.Encode())
	if result, err := fsm.DecodeResult(encoded); err != nil || render(result.Responses[0].Replies) != ":1" {
		t.Fatalf("the repeat gave %+v, %v", result, err)
	}
}

func TestALimitUndoesAnAtomicWhateverItsScriptMakesOfIt(t *testing.T) {
	n := newNode(t)
	for _, field := range []string{"a", "b", "c"} {
		n.do("HSET", "big", field, strings.Repeat("x", 12<<20))
	}
	longKey := strings.Repeat("k", 1<<20)
	for _, c := range []struct{ script, want string }{
		{"return redis.call('SEAL', 'big')", "-ERR reply exceeds"},
		{"redis.pcall('SEAL', 'big') return 1", "-ERR reply exceeds"},
		{"local f = {} for i = 1, 4000 do f[i] = 'f' end redis.pcall('HSET', KEYS[1], unpack(f)) return 1", "-ERR work limit"},
	} {
		if got := n.do("ONCE", "id", "ATOMIC", "2", "INCR", "n", "4", "EVAL", c.script, "1", longKey); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s gave %.200s, want %s", c.script, got, c.want)
		}
		n.check("EXISTS n", ":0")
		n.check("SEALED big", ":0")
		n.check("RECEIPT id", "nil")
	}
	n.check("ATOMIC 2 INCR n", "[:1]")
}

func TestOneCommandCannotKeepMoreThanTheLimitToUndo(t *testing.T) {
	n := newNode(t)
	var keys []string
	for _, key := range strings.Split("abcdefghijklmnopq", "") {
		n.check("SETRANGE "+key+" 15999999 x", ":16000000")
		keys = append(keys, key)
	}
	n.check("ATOMIC 18 DEL "+strings.Join(keys, " "), "-ERR work limit")
	n.check("EXISTS "+strings.Join(keys, " "), ":17")
	n.check("ATOMIC 3 DEL a b", "[:2]")
}
