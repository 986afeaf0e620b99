package store

import (
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// A chunk ends at either limit. These bound the time for which a compaction keeps appends waiting.
const (
	sweepChunkEntries = 1024
	sweepChunkBytes   = 8 << 20
	sweepRestFactor   = 6
	maxSweepRest      = 100 * time.Millisecond
)

// chunkEnds remembers where to cut the log into chunks of sweepChunkBytes, since the file doesn't tell an entry's size.
type chunkEnds struct {
	indexes    []uint64 // each follows a chunk's last entry
	bytes      int      // since the last of them
	totalBytes int64
}

func (c *chunkEnds) note(entry *raft.Log) {
	c.totalBytes += int64(len(entry.Data))
	if c.bytes += len(entry.Data); c.bytes >= sweepChunkBytes {
		c.indexes, c.bytes = append(c.indexes, entry.Index+1), 0
	}
}

// after gives the end of so many chunks from first, and forgets those before it.
func (c *chunkEnds) after(first uint64, chunks int) uint64 {
	c.indexes = slices.DeleteFunc(c.indexes, func(end uint64) bool { return end <= first })
	if len(c.indexes) < chunks {
		return math.MaxUint64
	}
	return c.indexes[chunks-1]
}

// sweep deletes from the file what lies before the log's first entry.
func (l *logStore) sweep() error {
	for s := l.newSweeper(); ; {
		swept, rest, err := s.step()
		if err != nil || !swept {
			return err
		}
		runtime.Gosched() // or the lock is ours again before a waiting append has woken
		time.Sleep(rest)
	}
}

// A sweeper leaves most of the time to appends, until they have added a chunk's bytes; then it hurries, or the log
// could outgrow it.
type sweeper struct {
	log                   *logStore
	startBytes, lastBytes int64 // what chunkEnds had counted at the start and at the last step
}

func (l *logStore) newSweeper() *sweeper {
	l.writing.Lock()
	defer l.writing.Unlock()
	return &sweeper{l, l.file.chunks.totalBytes, l.file.chunks.totalBytes}
}

func (s *sweeper) chunksAppended(totalBytes int64) int {
	return int((totalBytes - s.startBytes) / sweepChunkBytes)
}

func (s *sweeper) step() (swept bool, rest time.Duration, err error) {
	l, started := s.log, time.Now()
	l.writing.Lock()
	defer l.writing.Unlock()
	h, total := l.current(), l.file.chunks.totalBytes
	floor := h.First
	if floor == 0 {
		floor = h.next()
	}
	hurry := s.chunksAppended(total) > 0
	// Two more for each that was appended keep it ahead, and a step short enough not to look like a stalled disk.
	chunks := 1 + 2*(s.chunksAppended(total)-s.chunksAppended(s.lastBytes))
	err = l.write(func() (err error) {
		swept, err = l.file.sweep(h, floor, chunks)
		return err
	})
	if total > s.lastBytes && !hurry {
		rest = min(sweepRestFactor*time.Since(started), maxSweepRest)
	}
	s.lastBytes = total
	return swept, rest, err
}

// sweep deletes some chunks of garbage below floor, and reports whether there was any.
func (b *boltFile) sweep(h head, floor uint64, chunks int) (swept bool, err error) {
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
		end := min(floor, lowest+uint64(chunks)*sweepChunkEntries, b.chunks.after(lowest, chunks))
		b.tx++
		return b.store.DeleteRange(lowestKey, keyOf(end)-1)
	})
	return swept, err
}
