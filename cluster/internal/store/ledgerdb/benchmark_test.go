package ledgerdb

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"

	"tally/cluster/internal/store/folder"
	"tally/internal/disk"
)

// BenchmarkNewID does to the store what ONCE does, with as many checkpoints as a node takes.
// The ledger grows with the count, so name one: -benchtime 5000000x.
func BenchmarkNewID(b *testing.B) {
	const idsPerEntry, idsPerSnapshot = 50, 130_000
	f, err := folder.Open(disk.Real{}, b.TempDir(), func(err error) { b.Error(err) })
	must(b, err)
	defer f.Close()
	files := New(f, 0)
	defer files.Close()
	store, random := files.NewStore(), rand.New(rand.NewPCG(1, 0))
	var key, value []byte
	var stored *Checkpoint
	ids := 0
	for b.Loop() {
		key = fmt.Appendf(binary.BigEndian.AppendUint64(append(key[:0], 'i', 0), random.Uint64()), "%018x%018x", random.Uint64(), random.Uint64())
		if _, found, err := store.Get(key); found || err != nil {
			b.Fatal(found, err)
		}
		value = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(value[:0], random.Uint64()), random.Uint64())
		store.Set(key, fmt.Appendf(value, "%013d:1\r\n", ids))
		if ids++; ids%idsPerEntry == 0 {
			must(b, store.Commit())
		}
		if ids%idsPerSnapshot == 0 {
			stored.Release()
			stored, err = store.Checkpoint()
			must(b, err)
		}
	}
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	b.ReportMetric(float64(usage.Utime.Nano()+usage.Stime.Nano())/float64(ids), "cpu-ns/id")
	b.ReportMetric(float64(stored.TableBytes())/float64(ids), "disk-B/id")
	b.ReportMetric(float64(files.WrittenBytes())/float64(ids), "written-B/id")
}
