package resp

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tally/fsm"
	"tally/internal/client"
	"tally/resp/internal/frame"
)

// replica is the backend's own machine, which is never behind.
type replica struct{ *backend }

func (r replica) CatchUp(deadline time.Time) error {
	var query fsm.Request
	query.AddIndexQuery()
	_, err := r.Execute(&query, deadline)
	return err
}

func (r replica) Read(_ time.Time, read func(*fsm.View) error) error {
	view := r.machine.View()
	defer view.Close()
	return read(view)
}

func (r replica) AfterChange(end fsm.JournalEnd, wake func()) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for _, applied := r.machine.Progress(); !r.machine.Moved(end); {
			select {
			case <-applied:
				_, applied = r.machine.Progress()
			case <-stopped:
				return
			}
		}
		wake()
	}()
	return func() { close(stopped) }
}

func withReplica(s *Server) { s.config.Replica = replica{s.config.Backend.(*backend)} }

// startJournaled gives a node whose clock stands at 2000 ms, with a journal "j" for "u:" that was made at 1000 ms.
func startJournaled(t *testing.T, config Config) (*node, *caller) {
	n := start(t, config, withReplica, func(s *Server) {
		b := s.config.Backend.(*backend)
		b.machine, b.index, b.nowMs = fsm.New(), 0, 1000
		_, err := b.apply(fsm.Registration{Member: fsm.Member{ID: "id-a", Level: fsm.Level, Boot: 1}, Origin: 1}.Encode())
		must(t, err)
	})
	c := n.dial()
	c.check("XLEN j;HISTORY u:a", times(2, "-ERR unknown command...")...)
	n.raiseLevel()
	c.check("JOURNAL CREATE j u:", "+OK")
	n.setClock(2000)
	return n, c
}

func (n *node) setClock(ms int64) { n.with(func() { n.nowMs = ms }) }

func (n *node) awaitBlocked(readers int32) {
	n.t.Helper()
	n.await(fmt.Sprint(readers, " blocked readers"), func() bool { return n.server.blocked.Load() == readers })
}

func idsOf(entries client.Value) string {
	var ids []string
	for _, entry := range entries.Items {
		ids = append(ids, entry.Items[0].Text)
	}
	return strings.Join(ids, " ")
}

const firstIncr = `["2000-0", ["op", "set", "key", "u:a", "new", "1", "type", "string", "by", "1", "command", "incr", "user", "default"]]`

func TestJournalReadsKeepTheirPlaceInAPipeline(t *testing.T) {
	_, c := startJournaled(t, Config{})
	c.check("XLEN j;INCR u:a;XLEN j;XRANGE j - +;PING;HISTORY u:a;XREAD STREAMS j 0;INCR u:a;XLEN j;SELECT 1;XLEN j",
		":0", ":1", ":1", "["+firstIncr+"]", "+PONG", "["+firstIncr+"]", `[["j", [`+firstIncr+"]]]", ":2", ":2", "+OK", "-ERR no such journal...")
}

func TestJournalReadsInRESP3(t *testing.T) {
	_, c := startJournaled(t, Config{})
	c.ask("HELLO 3")
	c.check("INCR u:a;XREAD STREAMS j 0;XREAD STREAMS j $", ":1", `%["j", [`+firstIncr+"]]", "nil")
}

func TestJournalReadsSelectRecords(t *testing.T) {
	n, c := startJournaled(t, Config{})
	c.check("HSET u:h a 1 b 2;INCR u:n", ":2", ":1")
	n.setClock(3000)
	c.check("HINCRBY u:h a 1;INCR other", ":2", ":1")
	for command, want := range map[string]string{
		"XRANGE j - +":                          "2000-0 2000-1 2000-2 3000-0",
		"XRANGE j 2000 2000":                    "2000-0 2000-1 2000-2",
		"XRANGE j (2000-0 (3000-0":              "2000-1 2000-2",
		"XRANGE j 2000-1 + count 2":             "2000-1 2000-2",
		"XRANGE j + -":                          "",
		"XREVRANGE j + - COUNT 3":               "3000-0 2000-2 2000-1",
		"XREVRANGE j (2000-2 2000":              "2000-1 2000-0",
		"HISTORY u:h":                           "2000-0 2000-1 3000-0",
		"HISTORY u:h REV COUNT 2":               "3000-0 2000-1",
		"HISTORY u:h FIELD a":                   "2000-0 3000-0",
		"HISTORY u:h FIELD a COUNT 1 FROM 2001": "3000-0",
		"HISTORY u:h FROM (2000-0 TO 2000 REV":  "2000-1",
		`HISTORY u:n FIELD ""`:                  "",
		"HISTORY u:unused":                      "",
	} {
		if got := c.ask(command); idsOf(got) != want || !strings.HasPrefix(got.String(), "[") {
			t.Errorf("%s gave %v, want %s", command, got, want)
		}
	}
	for id, want := range map[string]string{"0-0": "2000-0 2000-1", "2000": "2000-1 2000-2", "2000-2": "3000-0", "+": "3000-0"} {
		if got := idsOf(c.ask("XREAD COUNT 2 STREAMS j " + id).Items[0].Items[1]); got != want {
			t.Errorf("XREAD after %s gave %s, want %s", id, got, want)
		}
	}
}

func TestJournalReadsThatAreRefused(t *testing.T) {
	_, c := startJournaled(t, Config{})
	c.check("XRANGE k - +;XREVRANGE k + -;XREAD BLOCK 0 STREAMS j k 0 0", times(3, "-ERR no such journal 'k'...")...)
	c.check("HISTORY other", "-ERR no journal covers...")
	c.check("HISTORY u:a FIELD;HISTORY u:a LIMIT 1;XRANGE j - + COUNT;XREAD COUNT 1 j 0", times(4, "-ERR syntax error")...)
	c.check("XRANGE j 1-x +;XRANGE j (- +;HISTORY u:a TO $;XREAD STREAMS j -", times(4, "-ERR Invalid stream ID...")...)
	c.check("XRANGE j - (0-0;XREAD BLOCK -1 STREAMS j 0;XREAD STREAMS j j 0", "-ERR invalid end ID...", "-ERR timeout is negative", "-ERR Unbalanced...")
	c.check("XREAD STREAMS"+strings.Repeat(" j", 257)+strings.Repeat(" 0", 257), "-ERR the limit is 256...")
	for _, read := range []string{"XLEN j", "XRANGE j - +", "XREVRANGE j + -", "XREAD STREAMS j 0", "HISTORY u:a"} {
		words := strings.Fields(read)
		c.check("MULTI;"+read+";EXEC", "+OK", "-ERR Command not allowed inside a transaction", "-EXECABORT...")
		c.check(`EVAL "return redis.call(unpack(ARGV))" 0 `+read, "-ERR This Redis command is not allowed from script...")
		c.check(fmt.Sprint("ATOMIC ", len(words), " ", read, ";ONCE id ", read), "-ERR...", "-ERR...")
	}
}

func TestXREADNeverSkipsRecordsInSilence(t *testing.T) {
	n, c := startJournaled(t, Config{})
	c.check("INCR u:a;INCR u:a;XREAD STREAMS j 999", ":1", ":2", "-TRIMMED...")
	n.setClock(9000)
	c.check("INCR u:a;JOURNAL CREATE j u: KEEP 1;XLEN j", ":3", "+OK", ":1")
	c.check("XREAD STREAMS j 2000-0", "-TRIMMED records after 2000-0 are gone from the journal 'j'; it goes on after 2000-1")
	c.check("XREAD STREAMS j 2000-1;XREAD STREAMS j 0", times(2, `[["j", [["9000-0"...`)...)
}

func TestJournalRepliesHaveALimit(t *testing.T) {
	_, c := startJournaled(t, Config{})
	const writes = 270 // each records an old and a new value of 64 KiB
	c.check(fmt.Sprintf(`EVAL "for i = 1, %d do redis.call('SETRANGE', 'u:big', 65535, i %% 10) end" 0`, writes), "nil")
	c.check("XRANGE j - +;HISTORY u:big;XREAD STREAMS j 0", times(3, "-ERR the reply would pass the limit...")...)
	// A short range would pass for the last one. XREAD's reader goes on from its last ID anyway.
	c.check("XRANGE j - + COUNT 1000;XREVRANGE j + - COUNT 1000;HISTORY u:big COUNT 1000", times(3, "-ERR the reply would pass the limit...")...)
	first := c.ask("XREAD COUNT 1000 STREAMS j 0").Items[0].Items[1].Items
	rest := c.ask("XRANGE j (" + first[len(first)-1].Items[0].Text + " + COUNT 100").Items
	if len(rest) == 0 || len(first)+len(rest) != writes {
		t.Errorf("pages of %d and %d records, want %d in all", len(first), len(rest), writes)
	}
}

func TestABlockedXREADWakesForItsJournalWithoutAskingTheLeader(t *testing.T) {
	n, writer := startJournaled(t, Config{})
	writer.check("JOURNAL CREATE k v:", "+OK")
	reader := n.dial()
	reader.check("PING;XREAD BLOCK 0 STREAMS k j $ $", "+PONG")
	n.awaitBlocked(1)
	reader.send("GET u:a")
	n.takeRequests()
	writer.check("INCR other", ":1")
	writer.check("INCR u:a", ":1")
	reader.expect(`[["j", [`+firstIncr+"]]]", `"1"`)
	if requests := n.takeRequests(); requests != 3 {
		t.Errorf("%d requests for two writes and a GET", requests)
	}
}

func TestABlockedXREADEnds(t *testing.T) {
	for name, end := range map[string]func(n *node, reader *caller){
		"when its client goes": func(n *node, reader *caller) { must(n.t, reader.Close()) },
		"when its journal goes": func(n *node, reader *caller) {
			n.dial().check("JOURNAL DROP j", "+OK")
			reader.expect("-ERR no such journal...")
		},
		"when the node has lost its quorum": func(n *node, reader *caller) {
			n.inject(noQuorum)
			n.with(func() { n.status.Serving = false })
			reader.expect("-TRYAGAIN...")
		},
		"when too much waits behind it": func(_ *node, reader *caller) {
			reader.check("ECHO "+strings.Repeat("x", 50_000)+strings.Repeat(";PING", 20_000), "-ERR too many commands wait...", `"xx...`, "+PONG")
			must(reader.t, reader.Close())
		},
		"when the node stops": func(n *node, reader *caller) {
			go func() { _ = n.shutDown() }()
			reader.expect("-TRYAGAIN this node is stopping...")
			reader.expectEnd()
		},
	} {
		t.Run(name, func(t *testing.T) {
			n, reader := startJournaled(t, Config{RequestTimeout: 20 * time.Millisecond})
			reader.check("XREAD BLOCK 1 STREAMS j $;XREAD BLOCK 0 STREAMS j $", "nil-array")
			n.awaitBlocked(1)
			end(n, reader)
			n.awaitBlocked(0)
		})
	}
}

func TestCommandsThatHaveRunTakeNoRoomBehindABlockedXREAD(t *testing.T) {
	n, reader := startJournaled(t, Config{})
	n.server.inputPool.Add(frame.PoolBytes) // so that the buffer can't grow
	defer n.server.inputPool.Add(-frame.PoolBytes)
	const bufferBytes = 4 << 10
	reader.check(fmt.Sprintf("%*s", bufferBytes-len("\r\n"), "XREAD BLOCK 50 STREAMS j $"), "nil-array")
}

func TestBlockedReadersHaveALimit(t *testing.T) {
	n, c := startJournaled(t, Config{})
	n.server.blocked.Store(maxBlockedReaders)
	c.check("XREAD BLOCK 0 STREAMS j $;INCR u:a;XREAD BLOCK 0 STREAMS j 0", "-ERR this node's limit of 1024 blocked readers...", ":1", `[["j"...`)
}

func TestAJournalReadWithoutAQuorumFailsWhatIsBehindIt(t *testing.T) {
	n, c := startJournaled(t, Config{RequestTimeout: 20 * time.Millisecond})
	n.inject(noQuorum)
	c.check("XLEN j;INCR u:a;XLEN j", times(3, "-UNKNOWN...")...)
	n.dial().check("XLEN j", ":0")
}
