package fsm_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"tally/fsm"
	"tally/internal/ledger"
	"tally/snapshot"
)

var errDisk = errors.New("bad sector")

// watchedStore counts what is done to it, and fails when told to.
type watchedStore struct {
	ledger.Store
	gets, writes, visits, commits, views int

	getErr, commitErr error
	panics            bool
}

func newWatchedStore() *watchedStore { return &watchedStore{Store: ledger.NewMemory()} }

func (s *watchedStore) Get(key []byte) ([]byte, bool, error) {
	if s.gets++; s.panics {
		panic(errDisk)
	} else if s.getErr != nil {
		return nil, false, s.getErr
	}
	return s.Store.Get(key)
}

func (s *watchedStore) Ascend(from, to []byte, visit func(key, value []byte) bool) error {
	return s.Store.Ascend(from, to, func(key, value []byte) bool { s.visits++; return visit(key, value) })
}

func (s *watchedStore) Set(key, value []byte)       { s.writes++; s.Store.Set(key, value) }
func (s *watchedStore) Delete(key []byte)           { s.writes++; s.Store.Delete(key) }
func (s *watchedStore) DeleteRange(from, to []byte) { s.writes++; s.Store.DeleteRange(from, to) }
func (s *watchedStore) Commit() error               { s.commits++; return s.commitErr }
func (s *watchedStore) View() ledger.View           { s.views++; return watchedView{s.Store.View(), s} }

type watchedView struct {
	ledger.View
	of *watchedStore
}

func (v watchedView) Close() { v.of.views-- }

// stored counts the keys that start with a byte, dead or alive.
func (s *watchedStore) stored(first byte) (count int) {
	_ = s.Store.Ascend([]byte{first}, []byte{first + 1}, func(_, _ []byte) bool { count++; return true })
	return count
}

func (s *watchedStore) copied() *watchedStore {
	c := newWatchedStore()
	_ = s.Store.Ascend(nil, []byte{0xff}, func(key, value []byte) bool { c.Store.Set(key, value); return true })
	return c
}

// watch moves the node's ledger to a new store, by way of a whole stream.
func (n *node) watch() *watchedStore {
	n.t.Helper()
	store := newWatchedStore()
	if err := n.RestoreInto(bytes.NewReader(n.stream((*fsm.Snapshot).Write)), store); err != nil {
		n.t.Fatal(err)
	}
	return store
}

func (n *node) stream(write func(*fsm.Snapshot, io.Writer) error) []byte {
	n.t.Helper()
	s := n.Snapshot()
	defer s.Close()
	var stream bytes.Buffer
	if err := write(s, &stream); err != nil {
		n.t.Fatal(err)
	}
	return stream.Bytes()
}

func TestAFailedLedgerStopsTheMachineWhoeverMeetsIt(t *testing.T) {
	faults := map[string]func(*watchedStore){
		"read":   func(s *watchedStore) { s.getErr = errDisk },
		"panic":  func(s *watchedStore) { s.panics = true },
		"commit": func(s *watchedStore) { s.commitErr = errDisk },
		"value": func(s *watchedStore) {
			var id []byte
			_ = s.Ascend([]byte("i"), []byte("j"), func(key, _ []byte) bool { id = key; return false })
			s.Set(id, []byte{1})
		},
	}
	for name, fault := range faults {
		for _, line := range []string{
			"ONCE e INCR n", "RECEIPT e", `EVAL "return redis.pcall('ONCE', 'e', 'INCR', 'n')" 0`,
			`EVAL "pcall(redis.call, 'RECEIPT', 'e') return 1" 0`,
		} {
			n := newNode(t)
			n.check("ONCE e INCR n", ":1")
			store := n.watch()
			fault(store)
			for _, proposal := range [][]byte{n.batch(request(line)), fsm.Tick()} {
				if result, err := n.Apply(n.Index()+1, n.stamp.Entry(proposal)); !errors.Is(err, ledger.ErrFailed) {
					t.Errorf("%s: %s gave %q, %v", name, line, result, err)
				}
				store.getErr, store.commitErr, store.panics = nil, nil, false
			}
			if _, ok := n.Read(n.batch(request("GET n")), 0); ok {
				t.Errorf("%s: %s left a state that can be read", name, line)
			}
			if s := n.Snapshot(); s.Write(io.Discard) == nil || s.WriteMemory(io.Discard) == nil || s.Each(func(fsm.Record) error { return nil }) == nil {
				t.Errorf("%s: %s left a state that can be saved", name, line)
			}
		}
	}
}

func TestALedgerThatFailsOutsideTheLogStopsTheNextEntry(t *testing.T) {
	for name, ask := range map[string]func(*node) ([]byte, bool){
		"Read": func(n *node) ([]byte, bool) { return n.Read(n.batch(request("RECEIPT e")), 0) },
		"Repeat": func(n *node) ([]byte, bool) {
			n.sequence--
			return n.Repeat(n.batch(request("ONCE e INCR n")))
		},
	} {
		n := newNode(t)
		n.check("ONCE e INCR n", ":1")
		store := n.watch()
		store.getErr = errDisk
		if result, ok := ask(n); ok {
			t.Errorf("%s gave %q", name, result)
		}
		if _, err := n.Apply(n.Index()+1, n.stamp.Entry(fsm.Tick())); !errors.Is(err, errDisk) {
			t.Errorf("after %s, an entry gave %v", name, err)
		}
	}
}

func TestTheMemoryPartOpensOnlyBesideItsOwnLedger(t *testing.T) {
	n := newNode(t)
	store := n.watch()
	n.check("ONCE a INCR n", ":1")
	behind := store.copied()
	n.check("ONCE b INCR n", ":2")
	n.check("INCR n", ":3")
	memory, whole, own := n.stream((*fsm.Snapshot).WriteMemory), n.stream((*fsm.Snapshot).Write), store.copied()
	n.check("ONCE c INCR n", ":4")
	for name, err := range map[string]error{
		"a ledger that is ahead":  n.RestoreBeside(bytes.NewReader(memory), store.copied()),
		"a ledger that is behind": n.RestoreBeside(bytes.NewReader(memory), behind),
		"an empty ledger":         n.RestoreBeside(bytes.NewReader(memory), ledger.NewMemory()),
		"no ledger":               n.Restore(bytes.NewReader(memory)),
		"two ledgers":             n.RestoreBeside(bytes.NewReader(whole), own),
	} {
		if err == nil {
			t.Fatalf("restored with %s", name)
		}
	}
	n.check("ONCE c INCR n", ":4")
	if err := n.RestoreBeside(bytes.NewReader(memory), own); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(n.stream((*fsm.Snapshot).Write), whole) || n.Stats().OnceIDs != 2 || store.views+own.views != 0 {
		t.Fatalf("the state differs, or a view is still open: %+v", n.Stats())
	}
	for _, stream := range [][]byte{memory, whole} {
		tool := fsm.New()
		if err := tool.RestoreWithoutLedger(bytes.NewReader(stream)); err != nil || tool.Stats().OnceIDs != 2 || tool.Stats().Databases[0].Keys != 1 {
			t.Errorf("without the ledger: %v, %+v", err, tool.Stats())
		}
		if tool.Snapshot().Write(io.Discard) == nil {
			t.Error("a backup was written without its IDs")
		}
	}
}

func TestAStreamIsRefusedIfARecordOfTheLedgerIsMissingDoubledOrMoved(t *testing.T) {
	n := newNode(t)
	n.execute(request("ONCE a INCR n", "ONCE b EX 5 INCR n", "SELECT 3", "ONCE a INCR n"))
	reader, _ := snapshot.NewReader(bytes.NewReader(n.stream((*fsm.Snapshot).Write)))
	var records []string
	for record, err := reader.Next(); err == nil; record, err = reader.Next() {
		records = append(records, string(record))
	}
	const ledgerRecords = 6
	for at := len(records) - ledgerRecords; at < len(records); at++ {
		before, this, after := records[:at-1], records[at], records[at+1:]
		for name, middle := range map[string][]string{
			"missing": {records[at-1]}, "doubled": {records[at-1], this, this}, "moved": {this, records[at-1]},
			"cut": {records[at-1], this[:3]},
		} {
			var stream bytes.Buffer
			writer := snapshot.NewWriter(&stream)
			for _, part := range [][]string{before, middle, after} {
				for _, record := range part {
					_ = writer.Add([]byte(record))
				}
			}
			_ = writer.Close()
			if err := n.Restore(&stream); !errors.Is(err, snapshot.ErrDamaged) {
				t.Errorf("record %q, %s, gave %v", this, name, err)
			}
		}
	}
	n.check("ONCE b EX 5 INCR n", ":2")
}

func TestALargeLedgerIsRestoredPieceByPiece(t *testing.T) {
	n := newNode(t)
	n.do("SET", "text", strings.Repeat("x", 30_000))
	n.each(100, split("ONCE GETEX text PERSIST"))
	if store := n.watch(); store.commits < 10 || store.gets+store.visits > 0 {
		t.Fatalf("3 MB took %d commits and %d reads", store.commits, store.gets+store.visits)
	}
}
