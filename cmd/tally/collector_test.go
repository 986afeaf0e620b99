package main

import "testing"

func TestMemoryIsGivenBackOnlyWhenIdleAfterALargeChange(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		settled, live, allocatedEachLook uint64
		want                             bool
	}{
		"idle after loading":         {0, 130 * mib, 1000, true},
		"idle after deleting":        {500 * mib, 10 * mib, 1000, true},
		"still loading":              {0, 130 * mib, mib, false},
		"idle with little data":      {0, 40 * mib, 0, false},
		"idle after a steady load":   {500 * mib, 560 * mib, 0, false},
		"idle after giving all back": {130 * mib, 130 * mib, 0, false},
	} {
		heap := heapSizes{liveBytes: c.settled}
		s := surplusAfter(heap)
		heap.liveBytes = c.live
		for look := 1; look <= 2*idleLooks; look++ {
			heap.allocatedBytes += c.allocatedEachLook
			if got := s.due(heap); got != (c.want && look >= idleLooks) {
				t.Errorf("%s: look %d gave %t", name, look, got)
			}
		}
	}
}
