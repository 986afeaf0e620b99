package consensus

import (
	"errors"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/semaphore"

	"tally/cluster/internal/link"
)

func TestAnEntryThatFindsNoRoomLeavesTheLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Raft{inFlight: semaphore.NewWeighted(maxBytesInFlight)}
		r.inFlight.TryAcquire(maxBytesInFlight)
		if _, err := r.Commit(t.Context(), nil, false); !errors.Is(err, link.ErrNotDone) {
			t.Errorf("got %v", err)
		}
	})
}
