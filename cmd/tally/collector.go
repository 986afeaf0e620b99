package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	minGarbageBytes   = 48 << 20
	minGarbagePercent = 40
	paceEvery         = 100 * time.Millisecond

	// A node is idle once it has allocated less than idleBytes in each of idleLooks looks in a row.
	// That is long enough for most snapshots to let go of the pages that a load has replaced.
	idleBytes = 256 << 10
	idleLooks = 20
)

// paceCollector suits Go's collector to a node, unless GOGC is set. By default it would run many times a second
// while there is little data, and let the heap double when there is much, though data is cheap to scan.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	var surplus surplus
	for current := uint64(0); ctx.Err() == nil; time.Sleep(paceEvery) {
		heap := readHeap()
		// The runtime treats a smaller heap as one of 4 MiB.
		percent := max(minGarbagePercent, 100*minGarbageBytes/max(heap.liveBytes, 4<<20))
		// Setting it stops the world, so small changes are not worth it.
		if percent > current*5/4 || percent < current*4/5 {
			debug.SetGCPercent(int(percent))
			current = percent
		}
		if surplus.due(heap) {
			debug.FreeOSMemory()
			surplus = surplusAfter(readHeap())
		}
	}
}

type heapSizes struct {
	liveBytes      uint64 // as of the last collection
	allocatedBytes uint64 // ever
}

func readHeap() heapSizes {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return heapSizes{samples[0].Value.Uint64(), samples[1].Value.Uint64()}
}

// surplus tells when to give the system back what a load or a deletion has left over, which the runtime
// would take minutes to do. The room for a steady load's garbage stays, since the next burst needs it again.
type surplus struct {
	settledBytes   uint64 // the live heap when memory was last given back
	allocatedBytes uint64 // at the last look
	idleLooks      int
}

func surplusAfter(release heapSizes) surplus {
	return surplus{settledBytes: release.liveBytes, allocatedBytes: release.allocatedBytes}
}

// due takes a look, and reports whether the node is idle after its live heap has grown or shrunk by much.
func (s *surplus) due(heap heapSizes) bool {
	if s.idleLooks++; heap.allocatedBytes-s.allocatedBytes >= idleBytes {
		s.idleLooks = 0
	}
	s.allocatedBytes = heap.allocatedBytes
	change := max(heap.liveBytes, s.settledBytes) - min(heap.liveBytes, s.settledBytes)
	return s.idleLooks >= idleLooks && change > max(minGarbageBytes, s.settledBytes/4)
}
