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
)

// paceCollector suits Go's collector to a node, unless GOGC is set. By default it would run many times a second
// while there is little data, and let the heap double when there is much, though data is cheap to scan.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for current := uint64(0); ctx.Err() == nil; time.Sleep(paceEvery) {
		metrics.Read(live)
		// The runtime treats a smaller heap as one of 4 MiB.
		percent := max(minGarbagePercent, 100*minGarbageBytes/max(live[0].Value.Uint64(), 4<<20))
		// Setting it stops the world, so small changes are not worth it.
		if percent > current*5/4 || percent < current*4/5 {
			debug.SetGCPercent(int(percent))
			current = percent
		}
	}
}
