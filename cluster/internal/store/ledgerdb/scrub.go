package ledgerdb

import (
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"tally/cluster/internal/timing"
)

const (
	scrubBytesPerSecond = 16 << 20
	scrubStepBytes      = 1 << 20
	scrubRest           = 6 * time.Hour // between two passes
)

// Scrub reads all tables slowly, at once and then from time to time, until ctx ends. A look-up checks only the
// blocks that it needs, so damage could otherwise lie unseen until the other members had some too.
func (f *Files) Scrub(ctx context.Context) {
	timing.Every(ctx, scrubRest, func() {
		f.mu.Lock()
		tables := slices.Collect(maps.Values(f.tables))
		f.mu.Unlock()
		for _, t := range tables {
			if t.finished.Load() && ctx.Err() == nil && f.hold(t) {
				f.scrub(ctx, t)
				f.release(t)
			}
		}
	})
}

func (f *Files) scrub(ctx context.Context, t *table) {
	f.handles.forget(t) // an open handle would hide that the file is gone or replaced
	for in := (&checkedReader{files: f, table: t}); ; {
		n, err := io.CopyN(io.Discard, in, scrubStepBytes)
		if !timing.Sleep(ctx, time.Duration(n)*time.Second/scrubBytesPerSecond) || err != nil {
			return // the reader has reported any damage
		}
	}
}
