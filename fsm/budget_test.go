package fsm_test

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
	"tally/internal/reply"
)

const (
	endlessScript = "EVAL 'while true do end' 0"
	tooMuchWork   = "-ERR work limit"
)

func (n *node) exec(lines ...string) []byte {
	r := &fsm.Request{}
	r.AddTransaction(transaction(lines...), 0, 0)
	return n.execute(r).Replies
}

func TestStepsPastTheBudgetComeBackUnrun(t *testing.T) {
	n := newNode(t)
	n.check("SETRANGE big 5000000 x", ":5000001")
	for _, costly := range []string{endlessScript, "GET big"} {
		other := request("INCR unrun")
		other.DB = 5
		responses := n.expect(n.batch(request("PING", costly, "INCR unrun"), other), fsm.OutcomeApplied).Responses
		if responses[0].Ran != 2 || responses[1].Ran != 0 || responses[1].DB != 5 || len(responses[1].Replies) != 0 {
			t.Fatalf("after %s, %d and %d steps ran", costly, responses[0].Ran, responses[1].Ran)
		}
	}
	n.check("EXISTS unrun", ":0")
}

func TestRepliesAreBounded(t *testing.T) {
	n := newNode(t)
	n.check("SETRANGE big 16777215 x", ":16777216")
	if element, _ := reply.Next(n.execute(request("GET big")).Replies); len(element.Text) != 16<<20 {
		t.Fatalf("read %d bytes", len(element.Text))
	}
	n.check("MGET"+strings.Repeat(" big", 1000), "-ERR reply exceeds the limit of 32 MiB")
	got := render(n.exec(slices.Concat([]string{"INCR n"}, slices.Repeat([]string{"GET big"}, 1000), []string{"INCR n"})...))
	if !strings.HasPrefix(got, "-ERR the write was applied, but its reply exceeds") {
		t.Fatalf("EXEC gave %.100s", got)
	}
	n.check("GET n", `"2"`)
}

func TestOneTransactionIsBoundedAndRunsToItsEnd(t *testing.T) {
	for name, c := range map[string]struct {
		line  string
		count int
	}{
		"scripts": {"EVAL 'while true do end' 0 %d", 50},
		"padding": {"SETRANGE k%d 16777215 x", 50},
		"copies":  {"COPY big k%d", 50},
		"floats":  {"INCRBYFLOAT k%d 1e-4000", 4000},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.check("SETRANGE big 16777215 x", ":16777216")
			var lines []string
			for i := range c.count {
				lines = append(lines, fmt.Sprintf(c.line, i))
			}
			value, _ := parse(n.exec(append(lines, "INCR last")...))
			if refused, last := value.Items[c.count-1].String(), value.Items[c.count].String(); !strings.HasPrefix(refused, tooMuchWork) || last != ":1" {
				t.Fatalf("the last two replies are %s and %s", refused, last)
			}
			if used := n.Stats().MemoryBytes; used > 300<<20 {
				t.Fatalf("one step took %d bytes", used)
			}
		})
	}
}

func TestAShortageRefusesATransactionWholeOrNotAtAll(t *testing.T) {
	n := newNode(t)
	n.check("ONCE event INCR usage", ":1")
	n.stamp.MaxMemoryBytes = 1
	if got := render(n.exec("DEL usage", "SELECT 1", "ONCE event INCR usage")); !strings.HasPrefix(got, "-EXECABORT") {
		t.Errorf("an ID that is new in its database gave %s", got)
	}
	if got := render(n.exec("RENAME usage final", "SEAL usage")); got != "[+OK, nil]" {
		t.Errorf("sealing a key that had just been moved gave %s", got)
	}
}

func TestWhatOnceKeepsInOneStepIsBounded(t *testing.T) {
	n := newNode(t)
	n.check("SETRANGE v 60000 x", ":60001")
	var lines []string
	for i := range 5000 {
		lines = append(lines, fmt.Sprintf("ONCE e%d SET v x NX GET", i))
	}
	n.exec(lines...)
	if kept := n.Stats().OnceIDs; kept == 0 || kept == len(lines) {
		t.Fatalf("kept %d replies", kept)
	}
}

func TestRepliesThatAreDroppedAreBoundedToo(t *testing.T) {
	n := newNode(t)
	value := strings.Repeat("v", 1<<20)
	n.do("SET", "text", value)
	n.do("HSET", "hash", "f", value)
	for _, failing := range []string{"SET text x GET IFDEQ short", "HGETEX hash FIELDS 1 f NONSENSE"} {
		r := request(slices.Repeat([]string{failing}, 1000)...)
		if ran := n.execute(r).Ran; ran != r.Len() {
			t.Errorf("%s copied its value: only %d fit in an entry", failing, ran)
		}
	}
	tooLarge := "HGETEX hash FIELDS 40" + strings.Repeat(" f", 40)
	var lines []string
	for i := range 20 {
		lines = append(lines, fmt.Sprintf("ONCE e%d %s", i, tooLarge))
	}
	if replies, _ := parse(n.exec(lines...)); !strings.HasPrefix(replies.Items[len(lines)-1].String(), tooMuchWork) {
		t.Errorf("the last ONCE gave %s", replies.Items[len(lines)-1])
	}
}

func TestALongNameIsPaidForWithEachField(t *testing.T) {
	const fields = 5000
	n := newNode(t)
	name, write := strings.Repeat("k", 1<<20), []string{"HSETEX", "short", "PX", "10", "FIELDS", strconv.Itoa(fields)}
	for i := range fields {
		write = append(write, strconv.Itoa(i), "1")
	}
	n.do(write...)
	n.check("HSET short lasting 1", ":1")
	n.do("RENAME", "short", name)
	if write[1] = name; !strings.HasPrefix(n.do(write...), tooMuchWork) {
		t.Error("a write of many fields under a long name was not refused")
	}

	n.Snapshot()
	n.stamp.TimeMs += 100
	if allocated := allocatedBytes(func() { n.propose(fsm.Tick()) }); allocated > 16<<20 || n.Due(n.stamp.TimeMs) {
		t.Errorf("collecting allocated %d bytes, or left dead fields", allocated)
	}
	if got := n.do("HGETALL", name); got != `["lasting", "1"]` {
		t.Errorf("the hash holds %.100s", got)
	}
}

func TestAPatternCannotRunForEver(t *testing.T) {
	n := newNode(t)
	n.do("SET", strings.Repeat("a", 1<<20), "1")
	pattern := "*" + strings.Repeat("a", 1<<10) + "b*"
	n.check("KEYS "+pattern, tooMuchWork)
	n.check(`ATOMIC 2 INCR n 4 EVAL "return type(redis.pcall('KEYS', ARGV[1]))" 0 `+pattern, tooMuchWork)
	n.check("EXISTS n", ":0")
}

func TestCallsCountAgainstAScriptsBudget(t *testing.T) {
	n := newNode(t)
	n.load(5000, func(i int) []string { return []string{"INCR", strconv.Itoa(i)} })
	n.check(`EVAL "while true do redis.call('INCR','turns') redis.pcall('KEYS','none') end" 0`, "-ERR")
	if turns, _ := strconv.Atoi(strings.Trim(n.do("GET", "turns"), `"`)); turns < 1 || turns > 1000 {
		t.Fatalf("the script took %d turns", turns)
	}
	n.check(`EVAL "local v=string.rep('x',9000000) return redis.pcall('MSET','a',v,'b',v)" 0`, "-ERR command exceeds the limit of 16 MiB")
}

func TestWatchesAreBounded(t *testing.T) {
	const perWatch = 1 << 16
	n := newNode(t)
	var keys [][]byte
	for i := range perWatch {
		keys = append(keys, strconv.AppendInt(nil, int64(i), 10))
	}
	watch := func(id uint64, keys [][]byte, want string) {
		t.Helper()
		r := &fsm.Request{}
		r.AddWatch(id, keys)
		if got := render(n.execute(r).Replies); !strings.HasPrefix(got, want) {
			t.Fatalf("watch %d gave %s, want %s", id, got, want)
		}
	}
	watch(1, keys, "+OK")
	watch(1, words("more"), "-ERR a connection may watch at most 65536 keys")
	watch(2, keys, "+OK")
	watch(3, keys, "+OK")
	watch(4, keys, "+OK")
	watch(5, words("more"), "-ERR all connections together may watch at most 262144 keys")
}

func TestTheScriptCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	n := newNode(t)
	load := func(source string) string { return strings.Trim(n.do("SCRIPT", "LOAD", source), `"`) }
	used, idle := load("return 'used'"), load("return 'idle'")
	n.load(1500, func(i int) []string { return []string{"EVAL", "return " + strconv.Itoa(i), "0"} })
	n.check("SCRIPT EXISTS "+used+" "+idle, "[:1, :1]")
	n.check("EVALSHA "+used+" 0", `"used"`)
	n.restart()
	n.load(999, func(i int) []string { return []string{"SCRIPT", "LOAD", "return -" + strconv.Itoa(i)} })
	n.check("SCRIPT EXISTS "+used+" "+idle, "[:1, :0]")
	if scripts := n.Stats().Scripts; scripts != 2000 {
		t.Fatalf("%d scripts are cached", scripts)
	}
}

func TestAShebangDeclaresWrites(t *testing.T) {
	n := newNode(t)
	n.check("INCR n", ":1")
	n.check("EVAL_RO '#!lua\nreturn 1' 0", "-ERR Can not execute a script with write flag")
	n.check("EVAL \"#!lua flags=no-writes\nreturn redis.pcall('DEL','n')\" 0", "-ERR Write commands are not allowed")
	n.stamp.MaxMemoryBytes = 1
	n.check("EVAL '#!lua\nreturn 1' 0", "-OOM")
	n.check("EVAL \"#!lua flags=allow-oom\nreturn redis.call('INCR','n')\" 0", ":2")
}

func TestChangingALargeValueDoesNotCopyIt(t *testing.T) {
	n := newNode(t)
	n.check("SETRANGE big 8000000 x", ":8000001")
	frozen := n.Snapshot()
	want := written(t, frozen)
	r := request("APPEND big xyz", "SETBIT big 7 1", "BITFIELD big INCRBY u8 8 1", "EXPIRE big 100", "INCR other", "DEL other")
	n.execute(r)
	allocated := allocatedBytes(func() {
		for range 1000 {
			n.execute(r)
		}
	})
	if allocated > 30<<20 || !bytes.Equal(written(t, frozen), want) {
		t.Fatalf("allocated %d bytes, or changed the snapshot", allocated)
	}
}
