package store

import (
	"runtime"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// These bound the time for which a compaction keeps appends waiting.
const (
	sweepChunkEntries = 1024
	sweepChunkBytes   = 8 << 20
	sweepRestFactor   = 6
	maxSweepRest      = 100 * time.Millisecond
)

// chunkEnds remembers where to cut the log into chunks of sweepChunkBytes, since the file doesn't tell an entry's size.
type chunkEnds struct {
	indexes []uint64 // each follows a chunk's last entry
	bytes   int      // since the last of them
}

func (c *chunkEnds) note(entry *raft.Log) {
	if c.bytes += len(entry.Data); c.bytes >= sweepChunkBytes {
		c.indexes, c.bytes = append(c.indexes, entry.Index+1), 0
	}
}

// after gives the end of the chunk that begins at first, and forgets those before it.
func (c *chunkEnds) after(first uint64) uint64 {
	c.indexes = slices.DeleteFunc(c.indexes, func(end uint64) bool { return end <= first })
	if len(c.indexes) == 0 {
		return first + sweepChunkEntries
	}
	return min(first+sweepChunkEntries, c.indexes[0])
}

// sweep deletes from the file what lies before the log's first entry. While entries arrive, it leaves them most
// of the time. It never rests on raft's main loop, which sweeps after receiving a snapshot, since none arrive then.
func (l *logStore) sweep() error {
	for last := l.current().Last; ; {
		started := time.Now()
		if swept, err := l.sweepChunk(); err != nil || !swept {
			return err
		}
		runtime.Gosched() // or the lock is ours again before a waiting append has woken
		if newest := l.current().Last; newest != last {
			last = newest
			time.Sleep(min(sweepRestFactor*time.Since(started), maxSweepRest))
		}
	}
}

func (l *logStore) sweepChunk() (swept bool, err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	h := l.current()
	floor := h.First
	if floor == 0 {
		floor = h.next()
	}
	err = l.write(func() (err error) {
		swept, err = l.file.sweep(h, floor)
		return err
	})
	return swept, err
}

// sweep deletes one chunk of garbage below floor, and reports whether there was any.
func (b *boltFile) sweep(h head, floor uint64) (swept bool, err error) {
	err = guard(func() error {
		lowestKey, err := b.store.FirstIndex()
		lowest := lowestKey / keysPerIndex
		if swept = lowest < floor; err != nil || !swept {
			return err
		}
		h.LastTx = b.tx + 2 // a deletion can't carry a head, so the one before it announces it
		if err := b.put(h, nil); err != nil {
			return err
		}
		b.tx++
		return b.store.DeleteRange(lowestKey, keyOf(min(floor, b.chunks.after(lowest)))-1)
	})
	return swept, err
}
