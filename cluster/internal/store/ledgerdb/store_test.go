package ledgerdb

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"tally/cluster/internal/store/folder"
	"tally/internal/ledger"
	"tally/internal/simdisk"
)

const testMemtableBytes = 32 << 10

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start is a new process on a disk.
func start(t *testing.T, on *simdisk.Disk) *Files {
	t.Helper()
	on.KillProcess()
	attached := on.Attach()
	must(t, attached.MakeDir("data"))
	f, err := folder.Open(attached, "data", func(error) {})
	must(t, err)
	files := New(f, testMemtableBytes)
	t.Cleanup(files.Close)
	return files
}

func listingOf(t *testing.T, c *Checkpoint) []byte {
	t.Helper()
	var out bytes.Buffer
	must(t, c.WriteListing(&out))
	return out.Bytes()
}

func decode(t *testing.T, encoded []byte) Listing {
	t.Helper()
	listing, err := ReadListing(bufio.NewReader(bytes.NewReader(encoded)))
	must(t, err)
	return listing
}

func key(n int) []byte { return fmt.Appendf(nil, "k%04d", n) }

func scanned(scan func(from, to []byte, visit func(key, value []byte) bool) error, from, to []byte, limit int) (pairs []string, err error) {
	err = scan(from, to, func(key, value []byte) bool {
		pairs = append(pairs, string(key)+"="+string(value))
		return len(pairs) < limit
	})
	return pairs, err
}

func wantSameRange(t *testing.T, got, want ledger.Reader, from, to []byte, limit int) {
	t.Helper()
	up, err := scanned(got.Ascend, from, to, limit)
	must(t, err)
	down, err := scanned(got.Descend, from, to, limit)
	must(t, err)
	wantUp, _ := scanned(want.Ascend, from, to, limit)
	wantDown, _ := scanned(want.Descend, from, to, limit)
	if !slices.Equal(up, wantUp) || !slices.Equal(down, wantDown) {
		t.Fatalf("from %s to %s: %d pairs up and %d down differ from the model's %d", from, to, len(up), len(down), len(wantUp))
	}
}

func wantSame(t *testing.T, got, want ledger.Reader) {
	t.Helper()
	wantSameRange(t, got, want, nil, []byte("z"), 1<<30)
}

func wantSameValue(t *testing.T, got, want ledger.Reader, key []byte) {
	t.Helper()
	value, found, err := got.Get(key)
	if wantValue, wantFound, _ := want.Get(key); err != nil || found != wantFound || !bytes.Equal(value, wantValue) {
		t.Fatalf("%s is %q, %t, %v; want %q, %t", key, value, found, err, wantValue, wantFound)
	}
}

// applyEntries does the same random things to a store and its model.
func applyEntries(t *testing.T, random *rand.Rand, entries int, store, model ledger.Store) {
	t.Helper()
	for range entries {
		for range random.IntN(20) {
			n := random.IntN(2000)
			end := key(n + random.IntN(40) - 5)
			switch roll := random.IntN(100); {
			case roll < 55:
				value := bytes.Repeat(fmt.Append(nil, random.Uint64()), random.IntN(8))
				store.Set(key(n), value)
				model.Set(key(n), value)
			case roll < 65:
				store.Delete(key(n))
				model.Delete(key(n))
			case roll < 66:
				store.DeleteRange(key(n), end)
				model.DeleteRange(key(n), end)
			case roll < 70:
				wantSameRange(t, store, model, key(n), end, 1+random.IntN(30))
			}
			if random.IntN(3) == 0 {
				wantSameValue(t, store, model, key(n))
			}
		}
		must(t, store.Commit())
	}
}

// Each round takes a checkpoint while writes go on, loses power, and starts from that checkpoint.
func TestStoresViewsAndCheckpointsFollowTheModel(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, on := rand.New(rand.NewPCG(seed, 0)), simdisk.New(seed)
			files := start(t, on)
			store, model := files.NewStore(), ledger.NewMemory()
			for round := range 6 {
				view, modelView := store.View(), model.View()
				applyEntries(t, random, 100, store, model)
				if round%3 != 2 {
					_, err := store.Prepare(t.Context())
					must(t, err)
					applyEntries(t, random, random.IntN(100), store, model) // enough for further flushes
				}
				checkpoint, err := store.Checkpoint()
				must(t, errors.Join(err, files.folder.Sync()))
				later := ledger.NewMemory()
				must(t, model.Ascend(nil, []byte("z"), func(key, value []byte) bool { later.Set(key, value); return true }))
				applyEntries(t, random, 100, store, later)
				store.Close()
				wantSame(t, view, modelView)
				wantSameValue(t, view, modelView, key(random.IntN(2000)))
				view.Close()

				on.LosePower()
				files = start(t, on)
				checkpoint, err = files.Load(decode(t, listingOf(t, checkpoint)))
				must(t, err)
				store, err = files.Open(checkpoint)
				must(t, err)
				wantSame(t, store, model)
			}
		})
	}
}

func TestALedgerWithoutKeysHasNoPebble(t *testing.T) {
	store := start(t, simdisk.New(1)).NewStore()
	store.Delete(key(1))
	store.DeleteRange(key(1), key(2))
	must(t, store.Commit())
	wantSame(t, store.View(), ledger.NewMemory())
	if checkpoint, err := store.Checkpoint(); store.db != nil || checkpoint != nil || err != nil {
		t.Fatal(checkpoint, err)
	}
}

func filled(t *testing.T, files *Files, entries int) (*Store, *Checkpoint, *ledger.Memory) {
	t.Helper()
	store, model := files.NewStore(), ledger.NewMemory()
	applyEntries(t, rand.New(rand.NewPCG(1, 0)), entries, store, model)
	checkpoint, err := store.Checkpoint()
	must(t, err)
	return store, checkpoint, model
}

func TestTablesGoWithTheirLastHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		on := simdisk.New(1)
		files := start(t, on)
		store, checkpoint, model := filled(t, files, 200)
		view := store.View()
		store.Close()
		wantSame(t, view, model)
		view.Close()
		synctest.Wait()
		if bytes := checkpoint.TableBytes(); bytes == 0 || files.DiskBytes() != bytes || checkpoint.ReplacedBytes() != bytes {
			t.Fatalf("%d bytes on disk, %d in the checkpoint", files.DiskBytes(), bytes)
		}
		if checkpoint.Release(); on.UsedBytes() != 0 || files.DiskBytes() != 0 {
			t.Fatalf("%d bytes are left", on.UsedBytes())
		}
	})
}

func TestAFlushWaitsForRoomAndWritesGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := start(t, simdisk.New(1))
		var full atomic.Bool
		files.AskForRoom(func(int64) error {
			if full.Load() {
				return errors.New("full")
			}
			return nil
		})
		store, _, model := filled(t, files, 10)
		full.Store(true)
		applyEntries(t, rand.New(rand.NewPCG(2, 0)), 10, store, model)
		time.AfterFunc(time.Minute, func() { full.Store(false) })
		began := time.Now()
		_, err := store.Prepare(t.Context())
		must(t, errors.Join(err, files.folder.Err()))
		if wantSame(t, store, model); time.Since(began) < time.Minute {
			t.Fatal("it flushed without room")
		}
	})
}

func TestACheckpointNeedsNoDiskOncePrepared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails a test that waits for ever
		on := simdisk.New(1)
		files := start(t, on)
		store, _, model := filled(t, files, 10)
		_, err := store.Prepare(t.Context())
		must(t, err)
		on.SetHung(true)
		applyEntries(t, rand.New(rand.NewPCG(2, 0)), 10, store, model)
		checkpoint, err := store.Checkpoint()
		must(t, err)
		on.SetHung(false)
		copied, err := files.Open(checkpoint)
		must(t, err)
		wantSame(t, copied, model)
	})
}

func TestAnotherNodeReceivesOnlySoundTables(t *testing.T) {
	_, checkpoint, model := filled(t, start(t, simdisk.New(1)), 200)
	tables, err := io.ReadAll(checkpoint.Tables())
	must(t, err)
	listing, on := decode(t, listingOf(t, checkpoint)), simdisk.New(2)
	receiver := start(t, on)
	flipped := bytes.Clone(tables)
	flipped[len(flipped)/2] ^= 1
	for _, bad := range [][]byte{flipped, tables[:len(tables)-1]} {
		if _, err := receiver.Receive(listing, bytes.NewReader(bad)); err == nil || on.UsedBytes() > 0 || receiver.folder.Err() != nil {
			t.Fatalf("%v; %d bytes are left, and the node has %v", err, on.UsedBytes(), receiver.folder.Err())
		}
	}
	received, err := receiver.Receive(listing, bytes.NewReader(tables))
	must(t, err)
	store, err := receiver.Open(received)
	must(t, err)
	wantSame(t, store, model)
}

// The state machine answers reads from other goroutines, under a lock that a checkpoint doesn't take.
func TestLookUpsGoOnBesideACheckpoint(t *testing.T) {
	store, _, model := filled(t, start(t, simdisk.New(1)), 50)
	var done atomic.Bool
	var checkpoints errgroup.Group
	checkpoints.Go(func() error {
		defer done.Store(true)
		for range 20 {
			checkpoint, err := store.Checkpoint()
			if err != nil {
				return err
			}
			checkpoint.Release()
		}
		return nil
	})
	for n := 0; !done.Load(); n++ {
		wantSameValue(t, store, model, key(n%2000))
	}
	must(t, checkpoints.Wait())
}

// A cluster that refuses writes for lack of room has nothing else to flush the deletion.
func TestADeletedRangeFreesItsDiskWithoutFurtherWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := start(t, simdisk.New(1))
		store, random, value := files.NewStore(), rand.NewChaCha8([32]byte{}), make([]byte, 500)
		for n := range 2000 {
			_, _ = random.Read(value) // it never fails
			store.Set(key(n*777%2000), value)
			must(t, store.Commit())
		}
		synctest.Wait()
		before := files.DiskBytes()
		store.DeleteRange(key(0), key(2000))
		must(t, store.Commit())
		time.Sleep(time.Minute)
		if after := files.DiskBytes(); after > before/4 {
			t.Fatalf("%d of %d bytes are left", after, before)
		}
	})
}
