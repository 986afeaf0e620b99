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
