package fsm_test

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
)

func TestTheClockNeverRunsBackward(t *testing.T) {
	n := newNode(t)
	n.check("SET k 1 PX 10", "+OK")
	n.stamp.TimeMs += 11
	n.check("GET k", "nil")
	n.stamp.TimeMs -= 1000
	n.check("GET k", "nil")
	if got := n.Stats().ClockMs; got != startMs+11 {
		t.Fatalf("the clock is at %d", got)
	}
}

func TestWhatExpiresTogetherIsHiddenAtOnceAndCollectedByTicks(t *testing.T) {
	const count = 10_000
	n := newNode(t)
	n.check("HSET mixed keep 1", ":1")
	emptyBytes := n.Stats().MemoryBytes
	for _, line := range []string{"SET k%d 1 PX 5", "HSETEX h%d PX 5 FIELDS 1 f 1", "HSETEX mixed PX 5 FIELDS 1 f%d 1", "ONCE e%d EX 1 DEL x", "SEAL s%d EX 1"} {
		n.load(count, func(i int) []string { return strings.Fields(fmt.Sprintf(line, i)) })
	}
	if n.Due(startMs+5) || !n.Due(startMs+6) {
		t.Fatal("something is due before its deadline has passed, or not after")
	}
	n.stamp.TimeMs += 1001
	n.check("DBSIZE", ":1")
	n.check("HLEN mixed", ":1")
	n.check("HGETALL mixed", `["keep", "1"]`)
	n.check("RANDOMKEY", `"mixed"`)
	n.check("KEYS *", `["mixed"]`)
	if stats := n.Stats(); stats.Databases[0] != (fsm.DatabaseStats{Keys: 1}) || stats.OnceIDs+stats.SealedKeys != 0 || !n.Due(0) {
		t.Fatalf("dead things are counted, or were all collected at once: %+v", stats)
	}
	for ticks := 0; n.Due(0); ticks++ {
		if n.propose(fsm.Tick()); ticks > 10 {
			t.Fatal("ticks don't collect")
		}
	}
	if stats := n.Stats(); stats.MemoryBytes != emptyBytes || stats.ExpiredKeys != 2*count {
		t.Fatalf("after collecting: %+v, want %d bytes", stats, emptyBytes)
	}
}

func TestAScanFindsWhatStaysThroughout(t *testing.T) {
	const count = 2000
	for _, form := range []struct{ add, remove, scan string }{
		{"SET %s 1", "DEL %s", "SCAN %s COUNT 37"},
		{"HSET h %s 1", "HDEL h %s", "HSCAN h %s COUNT 37 NOVALUES"},
	} {
		n := newNode(t)
		change := func(line, prefix string, from, count int) {
			n.load(count, func(i int) []string { return strings.Fields(fmt.Sprintf(line, prefix+strconv.Itoa(from+i))) })
		}
		change(form.add, "stays", 0, count)
		change(form.add, "goes", 0, count)
		seen := map[string]int{}
		for cursor, page := "0", 0; cursor != "0" || page == 0; page++ {
			value, _ := parse(n.execute(request(fmt.Sprintf(form.scan, cursor))).Replies)
			cursor = value.Items[0].Text
			if at, err := strconv.ParseUint(cursor, 10, 53); err != nil {
				t.Fatalf("cursor %d does not fit a double", at)
			}
			for _, item := range value.Items[1].Items {
				seen[item.Text]++
			}
			change(form.remove, "goes", 50*page, 50)
			change(form.add, "comes", 20*page, 20)
			if page%20 == 0 {
				n.restart()
			}
		}
		for i := range count {
			if name := "stays" + strconv.Itoa(i); seen[name] != 1 {
				t.Fatalf("%s saw %s %d times", form.scan, name, seen[name])
			}
		}
	}
}

func TestRandomKeyGivesEveryKey(t *testing.T) {
	n := newNode(t)
	n.check("MSET a 1 b 1 c 1", "+OK")
	seen := map[string]bool{}
	for range 50 {
		seen[n.do("RANDOMKEY")] = true
	}
	if len(seen) != 3 || seen["nil"] {
		t.Fatalf("saw %v", seen)
	}
}

func TestEveryWriteIsRefusedOnASealedKey(t *testing.T) {
	lines := strings.Split("INCR s|DECR s|INCRBY s 1|DECRBY s 1|INCRBYFLOAT s 1|INCREX s|GETEX s PERSIST|GETDEL s|GETSET s 1|SET s 1|"+
		"SETNX s 1|SETEX s 1 1|PSETEX s 1 1|MSET s 1|MSETNX s 1|MSETEX 1 s 1|DELEX s IFEQ 1|APPEND s 1|SETRANGE s 0 1|SETBIT s 0 1|"+
		"BITFIELD s SET u1 0 1|HINCRBY h f 1|HINCRBYFLOAT h f 1|HSET h f 2|HMSET h f 2|HSETNX h g 1|HSETEX h FIELDS 1 f 2|"+
		"HGETEX h EX 1 FIELDS 1 f|HGETDEL h FIELDS 1 f|HDEL h f|HEXPIRE h 1 FIELDS 1 f|HPEXPIRE h 1 FIELDS 1 f|HEXPIREAT h 1 FIELDS 1 f|"+
		"HPEXPIREAT h 1 FIELDS 1 f|HPERSIST h FIELDS 1 f|DEL h|UNLINK s|RENAME s x|RENAMENX s x|COPY s h REPLACE|EXPIRE s 1|PEXPIRE h 1|"+
		"EXPIREAT s 1|PEXPIREAT s 1|PERSIST s|ONCE e INCR s|ATOMIC 2 INCR s|PFADD s a|PFMERGE s x|"+
		"LPUSH l a|RPUSH l a|LPUSHX l a|RPUSHX l a|LSET l 0 b|LINSERT l BEFORE a b|LTRIM l 1 0|LREM l 0 a|LPOP l|RPOP l|LMPOP 1 l LEFT|"+
		"LMOVE l x LEFT LEFT|RPOPLPUSH l x|SADD m b|SREM m a|SMOVE m x a|SPOP m|SUNIONSTORE m x|SINTERSTORE m x|SDIFFSTORE m x|"+
		"ZADD z 2 a|ZINCRBY z 1 a|ZRANGESTORE z x 0 1|ZREM z a|ZREMRANGEBYRANK z 0 1|ZREMRANGEBYSCORE z 0 1|ZREMRANGEBYLEX z - +|"+
		"ZPOPMIN z|ZPOPMAX z|ZMPOP 1 z MIN|ZUNIONSTORE z 1 x|ZINTERSTORE z 1 x|ZDIFFSTORE z 1 x", "|")
	sealedNode := func() *node {
		n := newNode(t)
		n.execute(request("SET s 1", "HSET h f 1", "RPUSH l a", "SADD m a", "ZADD z 1 a", "SEAL s EX 100", "SEAL h", "SEAL l", "SEAL m", "SEAL z"))
		return n
	}
	n := sealedNode()
	before := recordLines(t, n.Snapshot())
	tried := []string{"seal", "unseal", "sealprefix", "unsealprefix", "flushdb", "flushall", "amend"}
	for _, line := range lines {
		n.check(line, "-SEALED ")
		tried = append(tried, strings.ToLower(split(line)[0]))
		amended := sealedNode()
		amended.check("JOURNAL CREATE j ''", "+OK")
		if got := amended.do(split("AMEND why " + line)...); strings.HasPrefix(got, "-SEALED") || amended.Stats().SealedKeys != 5 {
			t.Errorf("under AMEND, %s gave %s or changed a seal", line, got)
		}
	}
	for _, cmd := range fsm.Commands() {
		if slices.Contains(cmd.Flags(), "write") && !slices.Contains(tried, cmd.Name()) {
			t.Errorf("%s was not tried", cmd.Name())
		}
	}
	if after := recordLines(t, n.Snapshot()); !slices.Equal(before, after) {
		t.Fatalf("%q became %q", before, after)
	}
}

func recordLines(t *testing.T, s *fsm.Snapshot) (lines []string) {
	t.Helper()
	err := s.Each(func(r fsm.Record) error {
		lines = append(lines, fmt.Sprintf("%d %s %s/%s=%s %d %t", r.DB, r.Type, r.Key, r.Field, r.Value, max(r.DeadlineMs-startMs, 0), r.Sealed))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(lines)
	return lines
}

func TestEachVisitsWhatIsAlive(t *testing.T) {
	n := newNode(t)
	n.load(1000, func(i int) []string { return []string{"SET", "dead" + strconv.Itoa(i), "1", "PX", "1"} })
	n.execute(request("SET s 1", "SEAL s", "SEAL none EX 2", "HSET h a 1 b 2 dead 3", "PEXPIRE h 50",
		"HPEXPIRE h 20 FIELDS 1 a", "HPEXPIRE h 1 FIELDS 1 dead", "SELECT 3", "ONCE e INCR n"))
	n.stamp.TimeMs += 2
	n.check("PING", "+PONG")
	want := []string{"0 hash h/a=1 20 false", "0 hash h/b=2 50 false", "0 none none/= 2000 true", "0 string s/=1 0 true", "3 string n/=1 0 false"}
	if got := recordLines(t, n.Snapshot()); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestReadAnswersOnlyWhatTimeCannotChange(t *testing.T) {
	n := newNode(t)
	n.execute(request("SET plain 1", "SET brief 2 PX 10", "HSET h a 1 b 2", "HPEXPIRE h 20 FIELDS 1 a", "SEAL s EX 1"))
	before := written(t, n.Snapshot())
	for _, c := range []struct {
		line    string
		afterMs int64
		want    string // empty if the log must answer
	}{
		{"GET plain", 5000, `"1"`}, {"GET brief", 10, `"2"`}, {"MGET plain brief", 11, ""},
		{"DBSIZE", 10, ":3"}, {"DBSIZE", 11, ""}, {"KEYS *", 11, ""}, {"SCAN 0", 11, ""},
		{"HLEN h", 20, ":2"}, {"HLEN h", 21, ""}, {"SEALED s", 1000, ":1"}, {"SEALED s", 1001, ""},
		{"TTL plain", 0, ""}, {"RANDOMKEY", 0, ""}, {"INCR plain", 0, ""}, {"EVAL_RO 'return 1' 0", 0, ""},
	} {
		encoded, ok := n.Read(fsm.Batch{Requests: []*fsm.Request{request(c.line)}}.Encode(), startMs+c.afterMs)
		got := ""
		if result, err := fsm.DecodeResult(encoded); ok && err == nil {
			got = render(result.Responses[0].Replies)
		}
		if got != c.want || ok != (c.want != "") {
			t.Errorf("%s after %d ms gave %q, %t, want %q", c.line, c.afterMs, got, ok, c.want)
		}
	}
	if !bytes.Equal(written(t, n.Snapshot()), before) {
		t.Fatal("reading changed the state")
	}
}

func TestSkipDropsSteps(t *testing.T) {
	r := request("INCR n")
	r.AddWatch(1, words("k"))
	r.AddTransaction(transaction("INCR n", "INCR n"), 1, 1)
	r.Add(words("GET", "n"))
	if r.Skip(2); r.Timeless() {
		t.Fatal("a transaction is timeless")
	}
	if r.Skip(1); !r.Timeless() || r.Len() != 1 || r.Size() != request("GET n").Size() {
		t.Fatalf("left with %+v", r)
	}
}

func TestStepsOfEveryKindRunInADatabaseLargeEnoughToPrefetch(t *testing.T) {
	const keys = 1<<18 + 10
	n := newNode(t)
	n.load(keys, numbered("INCR %d"))
	mixed := request("INCR 7", "DBSIZE", "EXISTS "+strings.Repeat("k", 1000), "GET missing")
	mixed.AddWatch(1, words("8"))
	mixed.AddTransaction(transaction("INCR 8"), 1, 1)
	mixed.Add(words("SELECT", "1"))
	mixed.Add(words("INCR", "9"))
	requests := []*fsm.Request{request(), mixed}
	for i := range 200 {
		requests = append(requests, request(fmt.Sprint("INCR ", 100+i)))
	}
	responses := n.expect(n.batch(requests...), fsm.OutcomeApplied).Responses
	want := fmt.Sprintf(":2\r\n:%d\r\n:0\r\n$-1\r\n+OK\r\n*1\r\n:2\r\n+OK\r\n:1\r\n", keys)
	if got := string(responses[1].Replies); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
	for i, response := range responses[2:] {
		if string(response.Replies) != ":2\r\n" {
			t.Fatalf("request %d gave %q", i, response.Replies)
		}
	}
}
