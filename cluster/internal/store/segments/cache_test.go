package segments

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestTheCacheIsLargeOnlyForLargeEntries(t *testing.T) {
	for size, want := range map[int]int{100: maxCachedEntries, 64 << 10: 128, 512 << 10: entriesInFlight, 4 << 20: 8, 33 << 20: 1} {
		var c cache
		data := make([]byte, size)
		for index := range uint64(2 * maxCachedEntries) {
			c.add([]*raft.Log{{Index: index, Data: data}})
		}
		if len(c.entries) != want {
			t.Errorf("it keeps %d entries of %d bytes, want %d", len(c.entries), size, want)
		}
	}
}
