package consensus

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestTrimSparesTheNamedEntryAndTheNewest(t *testing.T) {
	for _, c := range []struct{ last, before, first uint64 }{
		{100, 10, 10},
		{100, 100, 101 - DefaultTrailingEntries},
		{100, 0, 1},
		{DefaultTrailingEntries - 1, 10, 1},
	} {
		log := raft.NewInmemStore()
		for index := range c.last {
			_ = log.StoreLog(&raft.Log{Index: index + 1})
		}
		err := trim(log, c.before, DefaultTrailingEntries)
		if first, _ := log.FirstIndex(); err != nil || first != c.first {
			t.Errorf("%+v: the log starts at %d, %v", c, first, err)
		}
	}
}

func TestOnlyALargeSnapshotThatHalvesGivesUpTheLogBeforeIt(t *testing.T) {
	c := compactor{Config: Config{SnapshotAfterBytes: 16 << 20}}
	for sizes, want := range map[[2]int64]bool{
		{200 << 20, 1000}:      true,
		{200 << 20, 150 << 20}: false,
		{4524, 1008}:           false,
	} {
		if got := c.mostlyDeleted(sizes[0], sizes[1]); got != want {
			t.Errorf("from %d to %d bytes: %t", sizes[0], sizes[1], got)
		}
	}
}
