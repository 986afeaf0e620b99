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

func TestAHandOverHoldsNewEntriesBack(t *testing.T) {
	for _, underWay := range []int64{0, 1} {
		synctest.Test(t, func(t *testing.T) {
			r := &Raft{inFlight: semaphore.NewWeighted(maxBytesInFlight)}
			r.inFlight.TryAcquire(underWay)
			resume := r.holdEntries(t.Context())
			if _, err := r.Commit(t.Context(), nil, false); !errors.Is(err, link.ErrNotDone) {
				t.Errorf("with %d bytes under way, a new entry got %v", underWay, err)
			}
			resume()
			synctest.Wait()
			if !r.inFlight.TryAcquire(maxBytesInFlight - underWay) {
				t.Errorf("with %d bytes under way, entries are still held back afterwards", underWay)
			}
		})
	}
}
