package fsm_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"tally/fsm"
	"tally/fsm/internal/command"
	"tally/internal/wire"
	"tally/snapshot"
)

func recordsOf(t testing.TB, stream []byte) (records [][]byte) {
	r, err := snapshot.NewReader(bytes.NewReader(stream))
	for err == nil {
		var record []byte
		if record, err = r.Next(); err == nil {
			records = append(records, bytes.Clone(record))
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return records
}

func streamOf(t testing.TB, records [][]byte) []byte {
	var stream bytes.Buffer
	w := snapshot.NewWriter(&stream)
	for _, record := range records {
		if err := w.Add(record); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

// furnishedNode holds a little of every kind of state.
func furnishedNode(t testing.TB) *node {
	n := newNode(t)
	r := request("SET s 1 PX 5", "HSET h a 1 b 2", "HPEXPIRE h 5 FIELDS 1 a", "ONCE e INCR n", "SEAL n EX 1", "SCRIPT LOAD 'return 1'")
	r.AddWatch(1, words("s", "h"))
	n.execute(r)
	n.propose(fsm.RemoveMember("gone"))
	return n
}

func FuzzApply(f *testing.F) {
	r := request("INCR s", "HGETALL h")
	r.AddWatch(2, words("s"))
	r.AddTransaction(transaction("SELECT 1", "INCR n"), 1, 1)
	batch := fsm.Batch{Origin: testOrigin, Sequence: 9, Released: []uint64{3}, Requests: []*fsm.Request{r}}
	for _, proposal := range [][]byte{
		batch.Encode(), registration("b", 1, 8).Encode(), fsm.Tick(), fsm.SetRole("a", fsm.RoleLeaving), fsm.RemoveMember("a"), fsm.RaiseLevel(2),
		fsm.Batch{Origin: testOrigin, Sequence: 9, Requests: []*fsm.Request{r}, Level: 2}.Encode(), fsm.EndWatches("a"),
	} {
		f.Add(fsm.Stamp{TimeMs: startMs + 9}.Entry(proposal))
	}
	f.Fuzz(func(t *testing.T, entry []byte) {
		n := furnishedNode(t)
		before := written(t, n.Snapshot())
		n.Read(entry, startMs)
		result, err := n.Apply(9, entry)
		after := written(t, n.Snapshot())
		if err != nil {
			if !bytes.Equal(before, after) {
				t.Fatalf("an entry refused with %v changed the state", err)
			}
			return
		}
		if _, err := fsm.DecodeResult(result); err != nil || n.Stats().Panics > 0 {
			t.Fatalf("result: %v, panics: %d", err, n.Stats().Panics)
		}
		restored(t, after)
	})
}

func FuzzCommand(f *testing.F) {
	for _, template := range templates {
		f.Add(strings.NewReplacer(" K", " h", " F ", " a ", " N ", " -1 ", " T", " 9").Replace(template))
	}
	f.Fuzz(func(t *testing.T, line string) {
		n := furnishedNode(t)
		before := recordLines(t, n.Snapshot())
		args := words(strings.Split(line, " ")...)
		r := &fsm.Request{}
		r.Add(args)
		value, rest := parse(n.execute(r).Replies)
		if cmd := command.Newest().Lookup(args[0]); cmd != nil {
			cmd.Keys(args)
		}
		changed := strings.Join(before, "\n") != strings.Join(recordLines(t, n.Snapshot()), "\n")
		if len(rest) > 0 || changed && value.Kind == '-' && !strings.Contains(strings.ToLower(line), "eval") {
			t.Fatalf("gave %s and %q; changed the data: %t", value, rest, changed)
		}
	})
}

func FuzzDecodeResult(f *testing.F) {
	n := newNode(f)
	result, _ := n.Apply(2, n.stamp.Entry(n.batch(request("INCR n", "GET n"), request())))
	f.Add(result)
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if result, err := fsm.DecodeResult(encoded); err == nil && len(result.Responses) > len(encoded) {
			t.Fatalf("%d responses from %d bytes", len(result.Responses), len(encoded))
		}
	})
}

// FuzzRestore wraps the records in a sound stream, since the checksums would stop nearly all input.
func FuzzRestore(f *testing.F) {
	f.Add(wire.AppendList(nil, recordsOf(f, written(f, furnishedNode(f).Snapshot()))))
	f.Fuzz(func(t *testing.T, list []byte) {
		n := &node{t: t, Machine: fsm.New(), stamp: fsm.Stamp{TimeMs: startMs + 9}, sequence: 9}
		if n.Restore(bytes.NewReader(streamOf(t, wire.NewReader(list).List(nil)))) != nil {
			return
		}
		stream := written(t, n.Snapshot())
		if !bytes.Equal(written(t, restored(t, stream).Snapshot()), stream) {
			t.Fatal("the state does not survive another snapshot")
		}
		n.propose(n.batch(request("HGETALL h", "HINCRBY h a 1", "ONCE f INCR s", "KEYS *", "RENAME h s", "SEAL s")))
	})
}
