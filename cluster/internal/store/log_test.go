package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

func TestLogFollowsAModel(t *testing.T) {
	const seed = 1
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	f := newFixture(t)
	model := []raft.Log{{}} // by index
	first, covered := uint64(1), uint64(1)
	add := func(term uint64) *raft.Log {
		entry := raft.Log{Index: uint64(len(model)), Term: term, Type: raft.LogType(random.IntN(6))}
		entry.Data = bytes.Repeat([]byte{byte(term)}, 1+random.IntN(1<<random.IntN(18)))
		if random.IntN(4) == 0 {
			entry.Extensions = []byte("extra")
		}
		model = append(model, entry)
		return &entry
	}
	must(t, f.Log().StoreLog(add(1)))
	for term := uint64(2); term < 200; term++ {
		last := uint64(len(model) - 1)
		switch at := covered + random.Uint64N(last-covered+1); random.IntN(6) {
		case 0:
			must(t, f.Log().DeleteRange(at+1, last))
			model = model[:at+1]
		case 1:
			must(t, errors.Join(f.snapshot(at, model[at].Term, stream("state")), f.Log().DeleteRange(first, at)))
			first, covered = at, at // the snapshot's own entry is spared
		case 2:
			f = f.reopen()
		default:
			entries := make([]*raft.Log, 1+random.IntN(60))
			for i := range entries {
				entries[i] = add(term)
			}
			must(t, f.Log().StoreLogs(entries))
			if !reflect.DeepEqual(*entries[0], model[last+1]) {
				t.Fatal("the caller's entry was changed")
			}
		}
		f.wantRange(first, uint64(len(model)-1))
		for _, want := range model[first:] {
			var got raft.Log
			if must(t, f.Log().GetLog(want.Index, &got)); !reflect.DeepEqual(got, want) {
				t.Fatalf("entry %d differs in term %d", want.Index, term)
			}
		}
		f.wantAbsent(first - 1)
		f.wantAbsent(uint64(len(model)))
	}
}

func (f *fixture) wantAbsent(index uint64) {
	f.t.Helper()
	if err := f.Log().GetLog(index, new(raft.Log)); err != raft.ErrLogNotFound { //nolint:errorlint // raft compares with ==
		f.t.Fatalf("entry %d: %v", index, err)
	}
}

func TestLogRefusesGaps(t *testing.T) {
	f := filled(t)
	wantLine(t, f.Log().StoreLog(testEntry(122, 2)), "doesn't continue")
	wantLine(t, f.Log().DeleteRange(50, 60), "gap")
	wantLine(t, f.Log().DeleteRange(11, 60), "gap")
	f.wantRange(11, 120)
}

func TestCompactionGoesInChunksBesideAppendsAndReads(t *testing.T) {
	const last = 3 * sweepChunkEntries
	f := newFixture(t)
	f.append(1, last, 1)
	must(t, f.snapshot(last, 1, stream("state")))
	f = f.reopen()
	before, appends := f.log.file.tx, uint64(0)
	done := make(chan error, 1)
	go func() { done <- f.Log().DeleteRange(1, last) }()
	for ; len(done) == 0; appends++ {
		f.append(last+1+appends, last+1+appends, 1)
		if err := f.Log().GetLog(1+appends, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
			must(t, err)
		}
	}
	must(t, <-done)
	lowest, _ := f.log.file.store.FirstIndex()
	if commits := f.log.file.tx - before - appends; commits != 1+3*2 || lowest != keyOf(last) {
		t.Fatalf("%d commits left the file starting at %d", commits, lowest)
	}
	f.reopen().wantRange(last, last+appends)
}

func TestCompactionRestsForAppendsUntilTheyCouldOutgrowIt(t *testing.T) {
	const covered, entriesPerChunk = 24, 2
	f, large, last := newFixture(t), make([]byte, sweepChunkBytes/entriesPerChunk), uint64(0)
	add := func(data []byte) {
		last++
		must(t, f.Log().StoreLog(&raft.Log{Index: last, Term: 1, Data: data}))
	}
	for last < covered {
		if add(large); last == entriesPerChunk {
			f = f.reopen() // the first chunk's end is found at the start, and the others' by appends
		}
	}
	must(t, f.snapshot(covered, 1, stream("state")))
	f.log.head.First = covered
	s := f.log.newSweeper()
	for _, step := range []struct {
		appended [][]byte
		rests    bool
		lowest   uint64
	}{
		{nil, false, 3},
		{[][]byte{{1}}, true, 5},
		{nil, false, 7},
		{[][]byte{large, large}, false, 13},
		{[][]byte{{1}}, false, 15},
		{[][]byte{large}, false, 17},
		{[][]byte{large}, false, 23}, // two halves of a chunk count as one
	} {
		for _, data := range step.appended {
			add(data)
		}
		_, rest, err := s.step()
		must(t, err)
		if lowest, _ := f.log.file.store.FirstIndex(); lowest != keyOf(step.lowest) || rest > 0 != step.rests {
			t.Fatalf("the file starts at entry %d, want %d; the rest is %s", lowest/keysPerIndex, step.lowest, rest)
		}
	}
}

func TestCacheIsBounded(t *testing.T) {
	var c cache
	for index := range uint64(2 * maxCachedEntries) {
		c.add([]*raft.Log{{Index: index}})
	}
	if len(c.entries) != maxCachedEntries {
		t.Fatalf("%d entries", len(c.entries))
	}
	large := make([]byte, 17<<20)
	c.add([]*raft.Log{{Index: 1, Data: large}, {Index: 2, Data: large}})
	if c.get(1, new(raft.Log)) || !c.get(2, new(raft.Log)) || c.bytes != len(large) {
		t.Fatalf("%d entries of %d bytes", len(c.entries), c.bytes)
	}
}

func TestVoteIsStoredWholeOrNotAtAll(t *testing.T) {
	f := newFixture(t)
	if _, err := f.Stable().Get([]byte(keyVotedFor)); err == nil || err.Error() != "not found" {
		t.Fatalf("before any vote: %v", err)
	}
	f.vote(2, "a")
	must(t, f.Stable().SetUint64([]byte(keyVoteTerm), 3))
	f.append(1, 1, 2)
	f = f.reopen()
	term, _ := f.Stable().GetUint64([]byte(keyVoteTerm))
	if candidate, _ := f.Stable().Get([]byte(keyVotedFor)); term != 2 || string(candidate) != "a" {
		t.Fatalf("voted for %q in term %d", candidate, term)
	}
}

func TestWritesAreObserved(t *testing.T) {
	f := newFixture(t)
	var took time.Duration
	f.ObserveSyncs(func(d time.Duration) { took = d })
	f.append(1, 1, 1)
	var during time.Time
	must(t, f.log.write(func() error { during = f.WritingSince(); return nil }))
	if took <= 0 || during.IsZero() || !f.WritingSince().IsZero() {
		t.Fatalf("took %v, writing since %v and then %v", took, during, f.WritingSince())
	}
}

func TestEntriesAroundThePieceSizeComeBackWhole(t *testing.T) {
	f := newFixture(t)
	f.append(1, 1, 1)
	random := rand.NewChaCha8([32]byte{1})
	// Each replaces the one before, whose further pieces stay in the file.
	for _, size := range []int{3*pieceBytes + 1, 2 * pieceBytes, pieceBytes + 1, pieceBytes, pieceBytes - 1, 5 * pieceBytes} {
		want := raft.Log{Index: 2, Term: 1, Data: make([]byte, size)}
		_, _ = random.Read(want.Data)
		must(t, f.Log().StoreLog(&want))
		f = f.reopen()
		var got raft.Log
		if must(t, f.Log().GetLog(2, &got)); !reflect.DeepEqual(got, want) {
			t.Errorf("an entry of %d bytes came back different", size)
		}
		must(t, f.Log().DeleteRange(2, 2))
	}
}

func TestAnEntryThatIsReplacedWhileItIsReadIsNotDamage(t *testing.T) {
	f := newFixture(t)
	f.append(1, 1, 1)
	replaced := make(chan error, 1)
	go func() {
		var err error
		for term := uint64(2); term < 40 && err == nil; term++ {
			entry := &raft.Log{Index: 2, Term: term, Data: bytes.Repeat([]byte{byte(term)}, 8*pieceBytes)}
			// The filler crowds it out of the cache.
			filler := &raft.Log{Index: 3, Term: term, Data: make([]byte, 0, maxCachedBytes)}
			err = errors.Join(f.Log().DeleteRange(2, 3), f.Log().StoreLogs([]*raft.Log{entry, filler}))
		}
		replaced <- err
	}()
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			for len(replaced) == 0 {
				var got raft.Log
				if err := f.Log().GetLog(2, &got); err == nil && bytes.Count(got.Data, []byte{byte(got.Term)}) != 8*pieceBytes {
					t.Errorf("the entry of term %d is mixed with another", got.Term)
				}
			}
		})
	}
	readers.Wait()
	must(t, <-replaced)
}

func TestLaterAppendsDoNotWriteALargeEntryAgain(t *testing.T) {
	f := newFixture(t)
	large := testEntry(1, 1)
	marker := large.Data
	large.Data = append(large.Data, make([]byte, 1<<20)...)
	must(t, f.Log().StoreLog(large))
	f.append(2, 2, 1)
	content, err := os.ReadFile(f.file(logFile))
	must(t, err)
	// bbolt never writes in place, so a second write would leave a second copy.
	if copies := bytes.Count(content, marker); copies != 1 {
		t.Errorf("the entry is in the file %d times", copies)
	}
}

// BenchmarkAppend sets the log beside plain raft-boltdb, each holding 20,000 entries.
func BenchmarkAppend(b *testing.B) {
	plain, err := raftboltdb.New(raftboltdb.Options{Path: filepath.Join(b.TempDir(), logFile), BoltOptions: boltOptions()})
	must(b, err)
	defer plain.Close()
	for name, log := range map[string]raft.LogStore{"plain": plain, "checked": newFixture(b).Log()} {
		var entries []*raft.Log
		for index := range uint64(20_000) {
			entries = append(entries, testEntry(index+1, 1))
		}
		must(b, log.StoreLogs(entries))
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for index, _ := log.LastIndex(); b.Loop(); index++ {
				must(b, log.StoreLog(testEntry(index+1, 1)))
			}
		})
	}
}

func BenchmarkOpen20000Entries(b *testing.B) {
	f := newFixture(b)
	f.append(1, 20_000, 1)
	for b.Loop() {
		f = f.reopen()
	}
}
