package store

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"tally/internal/disk"
	"tally/internal/simdisk"
)

func TestLogRefusesGaps(t *testing.T) {
	f := simulated(t).fill()
	wantLine(t, f.log.StoreLogs(testEntries(122, 122, 2)), "doesn't continue")
	wantLine(t, f.AppendUnsynced(testEntries(120, 121, 2)), "doesn't continue")
	wantLine(t, f.log.DeleteRange(50, 60), "gap")
	wantLine(t, f.log.DeleteRange(11, 60), "gap")
	f.wantRange(11, 120)
}

// withOneEntry returns a directory whose spare segment is ready, so that nothing runs in the background.
func withOneEntry(t *testing.T) *fixture {
	f := simulated(t)
	f.append(1, 1, 1)
	synctest.Wait()
	return f
}

func TestAnAppendIsOneWriteAndOneSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := withOneEntry(t)
		var ops []simdisk.Op
		f.disk.SetHook(func(op simdisk.Op) { ops = append(ops, op) })
		before := f.AppendedBytes()
		f.append(2, 5, 1)
		if want := []simdisk.Op{{Kind: simdisk.Write, Name: "log-0000000000"}, {Kind: simdisk.Sync, Name: "log-0000000000"}}; !slices.Equal(ops, want) {
			t.Fatalf("got %v", ops)
		}
		if grown := f.AppendedBytes() - before; grown != disk.SectorBytes || f.log.Bytes() != 2*testSegmentBytes {
			t.Fatalf("it counts as %d bytes, in a log of %d", grown, f.log.Bytes())
		}
	})
}

func TestAppendedBytesStartsAtTheBacklog(t *testing.T) {
	f := simulated(t).fill()
	must(t, f.snapshot(116, 2, stream("state")))
	if got := f.reopen().AppendedBytes(); got != 2*disk.SectorBytes || f.SnapshotBytes() != int64(len(stream("state"))) {
		t.Fatalf("%d bytes behind a snapshot of %d", got, f.SnapshotBytes())
	}
}

func TestEveryWriteWaitsForAnUnsyncedAppend(t *testing.T) {
	for name, write := range map[string]func(*fixture) error{
		"await":    func(f *fixture) error { return f.AwaitSynced(2) },
		"append":   func(f *fixture) error { return f.log.StoreLogs(testEntries(4, 4, 1)) },
		"unsynced": func(f *fixture) error { return f.AppendUnsynced(testEntries(4, 4, 1)) },
		"suffix":   func(f *fixture) error { return f.log.DeleteRange(3, 3) },
		"term":     func(f *fixture) error { return f.setTerm(3) },
		"vote":     func(f *fixture) error { return f.vote(3, "b") },
		"close":    func(f *fixture) error { return f.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := withOneEntry(t)
				observed := make(chan time.Duration, 2)
				f.ObserveSyncs(func(took time.Duration) { observed <- took })
				f.disk.SetSyncDelay(time.Second, time.Second)
				start := time.Now()
				must(t, errors.Join(f.AppendUnsynced(testEntries(2, 3, 1)), f.AwaitSynced(1)))
				synctest.Wait()
				f.disk.SetSyncDelay(0, 0) // only that append is slow
				if f.wantRange(1, 3); time.Since(start) != 0 || !f.WritingSince().Equal(start) {
					t.Fatalf("it took %v, and has been writing since %v", time.Since(start), f.WritingSince())
				}
				must(t, write(f))
				if synctest.Wait(); time.Since(start) != time.Second || <-observed != time.Second || !f.WritingSince().IsZero() {
					t.Fatalf("it waited for %v, and is writing since %v", time.Since(start), f.WritingSince())
				}
			})
		})
	}
}

func TestFailedUnsyncedAppendIsNeverCalledSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := withOneEntry(t)
		f.disk.SetFailing(true)
		must(t, f.AppendUnsynced(testEntries(2, 3, 1)))
		wantLine(t, f.AwaitSynced(3), "cannot write")
		wantLine(t, f.AwaitSynced(2), "cannot write")
		must(t, f.AwaitSynced(1))
		f.wantFailure("cannot write")
	})
}

func TestUnsyncedAppendIsReadableWhateverItsSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := withOneEntry(t)
		f.disk.SetHung(true)
		defer f.disk.SetHung(false)
		entries := testEntries(2, 3, 1)
		entries[1].Data = append(make([]byte, 0, 64<<20), "past the cache's limit"...)
		must(t, f.AppendUnsynced(entries))
		f.wantState(state{entries: append(testEntries(1, 1, 1), entries...)})
	})
}

func TestCompactionRemovesSegmentsAndLetsAppendsPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simulated(t).fill()
		must(t, f.snapshot(120, 2, stream("state")))
		f.append(121, 121, 2)
		synctest.Wait()
		release := make(chan struct{})
		f.disk.SetHook(func(op simdisk.Op) {
			if op.Kind == simdisk.Remove || !isSegment(op.Name) {
				<-release
			}
		})
		done := make(chan error)
		go func() { done <- f.log.DeleteRange(0, 120) }()
		synctest.Wait()
		f.append(122, 122, 2)
		close(release)
		must(t, <-done)
		if synctest.Wait(); len(f.segments()) > 3 || f.segments()[0] == "log-0000000000" {
			t.Fatalf("%q are left", f.segments())
		}
		f.reopen().wantRange(120, 122)
	})
}

func TestFullDiskStopsOnlyTheAppendThatNeedsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simulated(t).fill().close()
		f.disk.SetCapacity(f.disk.UsedBytes())
		must(t, f.reopen().setTerm(2)) // as raft does at each start
		last := uint64(120)
		for ; f.log.StoreLogs(testEntries(last+1, last+1, 2)) == nil; last++ {
			if synctest.Wait(); len(f.failures) > 0 {
				t.Fatal(<-f.failures)
			}
		}
		f.wantFailure("cannot write", "no space")
		if f.reopen().wantRange(11, last); last == 120 {
			t.Fatal("the room that was set aside went unused")
		}
	})
}

func TestCloseGivesUpOnAHungDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simulated(t)
		f.append(1, 1, 1)
		f.disk.SetHung(true)
		must(t, f.AppendUnsynced(testEntries(2, 2, 1)))
		wantLine(t, f.Close(), "in time")
		wantLine(t, f.open(), "in use")
		f.disk.SetHung(false)
		synctest.Wait()
		f.reopen().wantRange(1, 2)
	})
}

func TestReadsBesideDeletionsAreNotTakenForDamage(t *testing.T) {
	f := onRealDisk(t)
	done := make(chan struct{})
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for !isClosed(done) {
				var got raft.Log
				first, _ := f.log.FirstIndex()
				if err := f.log.GetLog(first, &got); err == nil && !bytes.Equal(got.Data, testEntries(first, first, got.Term)[0].Data) ||
					err != nil && !errors.Is(err, raft.ErrLogNotFound) {
					t.Errorf("entry %d is %q: %v", first, got.Data, err)
					return
				}
			}
		})
	}
	defer readers.Wait()
	defer close(done)
	for index := uint64(1); index < 20; index++ {
		f.append(index, index+1, 1)
		must(t, f.log.DeleteRange(index+1, index+1)) // after which the next append empties the cache
		must(t, errors.Join(f.snapshot(index, 1, stream("state")), f.log.DeleteRange(0, index)))
	}
}

func isClosed(done chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func TestVoteIsStoredWholeOrNotAtAll(t *testing.T) {
	f := onRealDisk(t)
	if _, err := f.Stable().Get([]byte("LastVoteCand")); err == nil || err.Error() != "not found" {
		t.Fatalf("before any vote: %v", err)
	}
	must(t, errors.Join(f.vote(2, "a"), f.Stable().SetUint64([]byte("LastVoteTerm"), 3), f.setTerm(3)))
	f.reopen().wantState(state{term: 3, voteTerm: 2, votedFor: "a"})
}

func BenchmarkAppend(b *testing.B) {
	dir, err := Open(b.TempDir(), func(err error) { b.Error(err) }, Options{})
	must(b, err)
	defer dir.Close()
	data := make([]byte, 1000)
	b.ReportAllocs()
	for index := uint64(1); b.Loop(); index++ {
		must(b, dir.log.StoreLog(&raft.Log{Index: index, Term: 1, Data: data}))
	}
}

// slowOpens is a directory in which opening a file for reading waits for release.
type slowOpens struct {
	disk.Dir
	release chan struct{}
}

func (d slowOpens) Open(name string) (disk.File, error) {
	<-d.release
	return d.Dir.Open(name)
}

func TestSlowReadOfAReplacedEntryIsNotTakenForDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simulated(t).fill()
		release := make(chan struct{})
		f.folder.Dir = slowOpens{f.folder.Dir, release}
		read, got := make(chan error), new(raft.Log)
		go func() { read <- f.log.GetLog(50, got) }()
		synctest.Wait()
		must(t, f.log.DeleteRange(50, 120))
		f.append(50, 51, 3)
		must(t, errors.Join(f.snapshot(50, 3, stream("state")), f.log.DeleteRange(0, 49))) // which removes the reader's segment
		close(release)
		if err := <-read; err != nil || got.Term != 3 || len(f.failures) > 0 {
			t.Fatalf("got term %d and %d failures: %v", got.Term, len(f.failures), err)
		}
	})
}
