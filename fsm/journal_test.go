package fsm_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
	"tally/fsm/internal/journal"
	"tally/internal/client"
	"tally/internal/ledger"
	"tally/internal/reply"
	"tally/internal/transcript"
	"tally/internal/wire"
	"tally/snapshot"
)

func streamRecords(t testing.TB, stream []byte) (records [][]byte) {
	t.Helper()
	in, err := snapshot.NewReader(bytes.NewReader(stream))
	for err == nil {
		var record []byte
		if record, err = in.Next(); err == nil {
			records = append(records, bytes.Clone(record))
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return records
}

// journals reads the journals back from the node's snapshot stream.
func (n *node) journals() (*journal.Set, ledger.Reader) {
	n.t.Helper()
	set, store := &journal.Set{}, ledger.NewMemory()
	loader := journal.NewLoader(set, ledger.NewGuard(store))
	for _, record := range streamRecords(n.t, written(n.t, n.Snapshot())) {
		switch record[0] {
		case journal.KindJournal:
			set.LoadJournal(wire.NewReader(record[1:]), fsm.Databases, func([]byte) uint64 { return 0 })
		case journal.KindRecord:
			if err := loader.Load(record); err != nil {
				n.t.Fatal(err)
			}
		}
	}
	return set, store
}

// follow visits the records of the journal "j" of database 0 that come after seen, and moves seen on.
func (n *node) follow(seen *journal.ID, visit func(*journal.Record)) {
	n.t.Helper()
	set, store := n.journals()
	err := set.Named(0, []byte("j")).Range(store, journal.Span{From: seen.Next(), To: journal.MaxID()}, func(id journal.ID, r *journal.Record) bool {
		*seen = id
		visit(r)
		return true
	})
	if err != nil {
		n.t.Fatal(err)
	}
}

// describe gives a record on one line, with times counted from the test's start, and without the default user.
func describe(r *journal.Record) string {
	var parts []string
	for name, value := range r.Fields {
		text := string(value)
		if timeMs, err := strconv.ParseInt(text, 10, 64); err == nil && (name == "deadline" || r.Op == journal.OpDeadline && timeMs > startMs) {
			text = fmt.Sprintf("@%d", timeMs-startMs)
		}
		if name == "op" {
			parts = append(parts, text)
		} else if name != "user" || text != "default" {
			parts = append(parts, name+"="+text)
		}
	}
	return strings.Join(parts, " ")
}

// journalSession answers "TEST record" with the next record of the journal "j", or with nil.
type journalSession struct {
	*session
	restarts bool
	seen     journal.ID
	unread   []string
}

func (s *journalSession) Do(args ...string) client.Value {
	if s.restarts {
		s.restart()
	}
	if !slices.Equal(args, []string{"TEST", "record"}) {
		return s.session.Do(args...)
	}
	s.follow(&s.seen, func(r *journal.Record) { s.unread = append(s.unread, describe(r)) })
	encoded := reply.RESP2.Null(nil)
	if len(s.unread) > 0 {
		encoded, s.unread = reply.BulkString(nil, s.unread[0]), s.unread[1:]
	}
	value, _ := parse(encoded)
	return value
}

func TestJournalTranscripts(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		transcript.RunFiles(t, "testdata/journal/*.cases", func(t *testing.T) transcript.Session {
			return &journalSession{session: newSession(t).(*session), restarts: restarts}
		})
	}
}

func (n *node) records() (lines []string) {
	n.follow(&journal.ID{}, func(r *journal.Record) { lines = append(lines, describe(r)) })
	return lines
}

func TestAWriteThatBreaksAJournalsLimitsChangesNothing(t *testing.T) {
	n, large := newNode(t), strings.Repeat("x", 64<<10+1)
	n.execute(request("JOURNAL CREATE j j:", "SET j:s "+large[1:], "HSET j:h f 1", "SET large "+large, "HSET wide a 1 b "+large, "SET open 1"))
	keys, records := recordLines(t, n.Snapshot()), n.records()
	for _, line := range []string{
		"SET j:new L", "APPEND j:s x", "SETRANGE j:new 65536 x", "SETBIT j:new 524288 1", "MSET open 2 j:new 1 j:s L", "HSET j:h f 2 g L",
		"RENAME large j:s", "RENAME wide j:h", "COPY large j:new", "COPY wide j:h REPLACE", "ONCE id SET j:new L", "ATOMIC 2 INCR open 3 SET j:new L",
		"ATOMIC 2 INCR open 8 EVAL redis.pcall(unpack(ARGV)) 0 MSET open 5 j:new L",
	} {
		n.check(strings.ReplaceAll(line+" ", " L ", " "+large+" "), "-ERR under a journal, a value has at most 64 KiB")
	}
	n.check("HSET j:h "+large+" 1", "-ERR under a journal, the name of")
	n.check("INCR j:"+large, "-ERR under a journal, the name of")
	if n.check("RECEIPT id", "nil"); !slices.Equal(keys, recordLines(t, n.Snapshot())) || !slices.Equal(records, n.records()) {
		t.Fatal("a refused write has left something")
	}
	n.check("COPY large j:new DB 1", ":1")
	n.execute(request("SELECT 1", "JOURNAL CREATE j k:"))
	n.check("COPY large k:new DB 1", "-ERR under a journal")
}

func TestAKeyOlderThanItsJournalCanGoWhateverItHolds(t *testing.T) {
	n, large := newNode(t), strings.Repeat("x", 64<<10+1)
	n.execute(request("SET s "+large, "SET t "+large, "HSET h a 1 b "+large, "HSET g a 1 b "+large, "JOURNAL CREATE j ''", "PEXPIRE h 5"))
	n.check("APPEND s x", "-ERR under a journal")
	n.stamp.TimeMs += 6
	n.execute(request("DEL s", "SET t 1", "HDEL g b"))
	want := []string{
		"deadline key=h new=@5 type=hash deadline=@5 command=pexpire", "expired key=h type=hash", "del key=s type=string command=del",
		"del key=t type=string command=set", "set key=t new=1 type=string command=set", "del key=g field=b type=hash command=hdel",
	}
	if got := n.records(); !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
}

// countingStore counts the keys of a ledger by their first byte.
type countingStore struct{ *ledger.Memory }

func (s countingStore) count(tag byte) (count int) {
	_ = s.Ascend([]byte{tag}, []byte{tag + 1}, func(_, _ []byte) bool {
		count++
		return true
	})
	return count
}

func newCountedNode(t *testing.T) (*node, countingStore) {
	n, store := newNode(t), countingStore{ledger.NewMemory()}
	if err := n.RestoreInto(bytes.NewReader(written(t, n.Snapshot())), store); err != nil {
		t.Fatal(err)
	}
	return n, store
}

func TestAJournaledKeyHasAtMost100000Fields(t *testing.T) {
	n, fields := newNode(t), []string{"HSET", "h"}
	for i := range 100_000 {
		fields = append(fields, strconv.Itoa(i), "1")
	}
	n.do(fields...)
	n.execute(request("COPY h over", "HSET over one more", "JOURNAL CREATE j ''"))
	n.check("HSET h 7 2 one more", "-ERR under a journal, a key has at most 100000 fields")
	n.check("HINCRBY h 7 1", ":2")
	n.check("RENAME over moved", "-ERR under a journal, a key has at most 100000 fields")
	n.check("RENAME h "+strings.Repeat("k", 2000), "-ERR under a journal, a key has at most 128 MiB")
	n.check("DEL over h", ":2")
	n.check("JOURNAL LIST", `[["name", "j", "prefix", "", "keep", nil, "length", :100002`)
}

func TestRecordsAreChargedAsWork(t *testing.T) {
	n := newNode(t)
	n.execute(request("SET j:s "+strings.Repeat("x", 64<<10), "JOURNAL CREATE j j:"))
	ran := func(key string) int {
		return n.execute(request(slices.Repeat([]string{"SETRANGE " + key + " 0 y"}, 500)...)).Ran
	}
	if open, journaled := ran("s"), ran("j:s"); open != 500 || journaled > 250 {
		t.Fatalf("an entry ran %d writes to an open key, and %d to a journaled one", open, journaled)
	}
}

func TestTrimmedRecordsAreSweptAtAPace(t *testing.T) {
	n, store := newCountedNode(t)
	n.check("JOURNAL CREATE j '' KEEP 10", "+OK")
	n.load(3000, numbered("INCR %d"))
	n.stamp.TimeMs += 5000
	n.load(10, numbered("INCR %d"))
	if n.Due(startMs+10_000) || !n.Due(startMs+10_001) {
		t.Fatal("no tick is due just when the first record is to go")
	}
	n.stamp.TimeMs = startMs + 10_001
	n.check("JOURNAL LIST", `[["name", "j", "prefix", "", "keep", :10, "length", :10,`)
	unswept := written(t, n.Snapshot())
	if left := store.count('h'); left < 2000 || left == 3010 || !n.Due(n.stamp.TimeMs) {
		t.Fatalf("one entry has left %d of 3010 in the index", left)
	}
	n.propose(fsm.Tick())
	if store.count('j') != 10 || store.count('h') != 10 || n.Due(n.stamp.TimeMs) {
		t.Fatalf("%d records and %d entries of the index are left", store.count('j'), store.count('h'))
	}
	if !slices.EqualFunc(streamRecords(t, unswept)[1:], streamRecords(t, written(t, n.Snapshot()))[1:], bytes.Equal) {
		t.Fatal("the sweep shows in the snapshot")
	}
	if n.check("JOURNAL DROP j", "+OK"); store.count('j')+store.count('h') > 0 {
		t.Fatal("a dropped journal has left bytes")
	}
}

func (n *node) checkFollow(seen, want journal.ID, wantLost bool) {
	n.t.Helper()
	set, _ := n.journals()
	if got, lost := set.Named(0, []byte("j")).Follow(seen); got != want || lost != wantLost {
		n.t.Fatalf("following from %s gave %s, %t; want %s, %t", seen, got, lost, want, wantLost)
	}
}

func idAt(afterMs, seq uint64) journal.ID { return journal.ID{Ms: startMs + afterMs, Seq: seq} }

func TestAReaderLearnsOfEveryRecordThatIsGone(t *testing.T) {
	n := newNode(t)
	n.execute(request("JOURNAL CREATE j ''", "INCR n", "INCR n", "JOURNAL DROP j", "JOURNAL CREATE j '' KEEP 1", "INCR n", "INCR n"))
	n.checkFollow(idAt(0, 2), idAt(0, 3), true)
	n.checkFollow(journal.ID{}, idAt(0, 5), false)

	n.Machine = restored(t, written(t, n.Snapshot().WithoutMembers()))
	n.stamp.TimeMs += 500
	n.expect(registration("b", 1, testOrigin).Encode(), fsm.OutcomeApplied)
	n.check("INCR n", ":5")
	n.checkFollow(idAt(0, 4), idAt(0, 5), false)
	n.checkFollow(idAt(0, 5), idAt(500, 0), true)
	n.checkFollow(idAt(200, 7), idAt(500, 0), true)
	n.checkFollow(idAt(500, 0), idAt(500, 1), false)

	n.stamp.TimeMs += 600
	n.propose(fsm.Tick())
	n.checkFollow(journal.ID{}, idAt(500, 1), false)
	n.stamp.TimeMs += 5000
	n.check("JOURNAL CREATE j '' KEEP 1000", "+OK")
	n.checkFollow(idAt(500, 0), idAt(500, 1), true)
	n.checkFollow(idAt(500, 1), idAt(500, 1), false)
}

func TestAStreamThatLacksARecordIsDamaged(t *testing.T) {
	n := newNode(t)
	n.execute(request("JOURNAL CREATE j ''", "INCR a", "INCR b", "INCR c"))
	records := streamRecords(t, written(t, n.Snapshot()))
	tried := 0
	for at, record := range records {
		if record[0] != journal.KindRecord && record[0] != journal.KindJournal {
			continue
		}
		var stream bytes.Buffer
		out := snapshot.NewWriter(&stream)
		for _, kept := range slices.Concat(records[:at], records[at+1:]) {
			_ = out.Add(kept)
		}
		_ = out.Close()
		if tried++; !errors.Is(fsm.New().Restore(&stream), snapshot.ErrDamaged) {
			t.Errorf("the loss of record %d went unnoticed", at)
		}
	}
	if tried != 4 {
		t.Fatalf("tried %d", tried)
	}
}

func TestAJournalThatIsDamagedStopsTheMachine(t *testing.T) {
	n, store := newCountedNode(t)
	n.execute(request("JOURNAL CREATE j '' KEEP 1", "INCR n"))
	store.DeleteRange([]byte("j"), []byte("k"))
	if err := n.Snapshot().Write(io.Discard); !errors.Is(err, ledger.ErrFailed) {
		t.Fatalf("a backup gave %v", err)
	}
	n.stamp.TimeMs += 2000
	if _, err := n.Apply(n.Index()+1, n.stamp.Entry(fsm.Tick())); !errors.Is(err, ledger.ErrFailed) {
		t.Fatalf("trimming gave %v", err)
	}
}
