package store

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"tally/internal/simdisk"
)

var seeds = flag.Uint64("seeds", 60, "seeds for the model test")

// A state is all that a directory serves, and the model that it is held against.
type state struct {
	boot, term, voteTerm        uint64
	votedFor                    string
	snapshotIndex, snapshotTerm uint64
	snapshot                    string
	entries                     []*raft.Log
}

func (s state) first() uint64 {
	if len(s.entries) == 0 {
		return s.snapshotIndex + 1
	}
	return s.entries[0].Index
}

func (s state) next() uint64 { return s.first() + uint64(len(s.entries)) }

func (s state) String() string {
	return fmt.Sprintf("boot %d, term %d, vote %d %q, snapshot %d of term %d %q, entries %d to %d",
		s.boot, s.term, s.voteTerm, s.votedFor, s.snapshotIndex, s.snapshotTerm, s.snapshot, s.first(), s.next()-1)
}

func (s state) equals(other state) bool {
	return s.String() == other.String() && slices.EqualFunc(s.entries, other.entries, func(a, b *raft.Log) bool { return reflect.DeepEqual(a, b) })
}

// change picks a change at random. It returns the state after it, and a function that makes it.
func (s state) change(f *fixture, random *rand.Rand, term uint64) (state, func() error) {
	first, next := s.first(), s.next()
	uncovered := s.snapshotIndex + 1 + random.Uint64N(max(next-s.snapshotIndex-1, 1))
	switch kind := random.IntN(14); {
	case kind == 0:
		s.term = term
		return s, func() error { return f.setTerm(term) }
	case kind == 1:
		s.voteTerm, s.votedFor = term, fmt.Sprint("node ", term)
		return s, func() error { return f.vote(term, s.votedFor) }
	case kind == 2:
		self := f.Identity()
		s.boot, self.Boot = term, term
		return s, func() error { return f.SaveIdentity(self) }
	case kind == 3:
		s.entries = s.entries[:uncovered-first]
		return s, func() error { return f.log.DeleteRange(uncovered, next) }
	case kind <= 5 && first <= s.snapshotIndex:
		to := first + random.Uint64N(s.snapshotIndex+1-first)
		s.entries = s.entries[min(to+1, s.snapshotIndex)-first:]
		return s, func() error { return f.log.DeleteRange(0, to) }
	case kind <= 7:
		s.snapshotIndex, s.snapshotTerm, s.snapshot = uncovered, term, string(stream(fmt.Sprint(term)))
		if uncovered < next && random.IntN(4) > 0 {
			s.snapshotTerm = s.entries[uncovered-first].Term
		} else { // a leader's, which is ahead of the log or disagrees with it
			s.snapshotIndex, s.entries = max(uncovered, next)+random.Uint64N(2), nil
		}
		return s, func() error { return f.snapshot(s.snapshotIndex, s.snapshotTerm, []byte(s.snapshot)) }
	}
	entries := testEntries(next, next+random.Uint64N(5), term)
	for _, entry := range entries {
		entry.Type, entry.Data = raft.LogType(random.IntN(6)), nil
		if size := random.IntN(1 << random.IntN(13)); size > 0 {
			entry.Data = bytes.Repeat([]byte{byte(random.IntN(3))}, size) // zeros too, which must not pass for untouched sectors
		}
		if random.IntN(4) == 0 {
			entry.Extensions = []byte("extra")
		}
	}
	s.entries = slices.Concat(s.entries, entries)
	if random.IntN(2) == 0 {
		return s, func() error { return f.log.StoreLogs(entries) }
	}
	return s, func() error {
		if err := f.AppendUnsynced(entries); err != nil {
			return err
		}
		return f.AwaitSynced(next)
	}
}

// strikeAt has fault called before the nth operation from now.
func strikeAt(d *simdisk.Disk, n int, fault func()) (struck func() bool) {
	var count atomic.Int64
	d.SetHook(func(simdisk.Op) {
		if count.Add(1) == int64(n) {
			fault()
		}
	})
	return func() bool {
		d.SetHook(nil)
		return count.Load() >= int64(n)
	}
}

func TestDirectoryFollowsAModelThroughCrashes(t *testing.T) {
	interrupted := 0
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { interrupted += followModel(t, seed) })
		})
	}
	t.Log(interrupted, "changes were interrupted")
}

// followModel wants a change that was acknowledged to stay, and one that was interrupted to be whole or absent.
func followModel(t *testing.T, seed uint64) (interrupted int) {
	random := rand.New(rand.NewPCG(seed, 0))
	f := (&fixture{t: t, disk: simdisk.New(seed), path: "data"}).reopen()
	f.disk.SetSyncDelay(0, time.Millisecond)
	crashes := []func(){f.disk.LosePower, f.disk.LosePower, f.disk.KillProcess}
	var model state
	for term := uint64(1); term <= 200; term++ {
		after, change := model.change(f, random, term)
		crash := crashes[random.IntN(len(crashes))]
		struck := strikeAt(f.disk, 1+random.IntN(1<<random.IntN(8)), crash)
		err := change()
		if !struck() && random.IntN(8) > 0 {
			must(t, err)
			model = after
			f.wantState(model)
			continue
		}
		crash()
		got := f.reopen().state()
		if !got.equals(after) && (err == nil || !got.equals(model)) {
			t.Fatalf("step %d (%v) left %v\nbefore: %v\nafter: %v", term, err, got, model, after)
		}
		if model = got; err != nil {
			interrupted++
		}
		if random.IntN(2) == 0 { // what has been served must outlive the power too
			f.disk.LosePower()
			f.reopen().wantState(model)
		}
	}
	if f.reopen(); f.log.Bytes() != int64(len(f.segments()))*testSegmentBytes {
		t.Fatalf("%d bytes are counted for %q", f.log.Bytes(), f.segments())
	}
	if interrupted == 0 {
		t.Fatal("no change was interrupted")
	}
	return interrupted
}
