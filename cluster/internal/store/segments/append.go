package segments

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

const maxKeptBufferBytes = 1 << 20

// An unsyncedAppend is one whose entries were made readable before they were on disk.
type unsyncedAppend struct {
	first uint64
	done  chan struct{}
	err   error // set before done is closed
}

// ObserveSyncs has observe called after each append with the time it took.
func (l *Log) ObserveSyncs(observe func(time.Duration)) { l.observe.Store(&observe) }

// StoreLog is StoreLogs for one entry.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends entries, and returns once they are on disk.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	a, err := l.begin(entries)
	if a == nil {
		return err
	}
	defer l.folder.EndWrite()
	return l.commit(a)
}

// AppendUnsynced returns once entries are readable and their write has been
// started. Every other write waits for that one to end.
func (l *Log) AppendUnsynced(entries []*raft.Log) error {
	a, err := l.begin(entries)
	if a == nil {
		return err
	}
	unsynced := &unsyncedAppend{first: a.first, done: make(chan struct{})}
	l.mu.Lock()
	l.publish(a)
	l.unsynced = unsynced
	l.mu.Unlock()
	go func() {
		defer l.folder.EndWrite()
		defer close(unsynced.done)
		if unsynced.err = l.write(a); unsynced.err == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.synced, l.unsynced = l.end, nil
		}
	}()
	return nil
}

// AwaitSynced returns once all appended entries up to index are on disk.
func (l *Log) AwaitSynced(index uint64) error {
	l.mu.Lock()
	unsynced := l.unsynced
	l.mu.Unlock()
	if unsynced == nil || index < unsynced.first {
		return nil
	}
	<-unsynced.done
	return unsynced.err
}

// A preparedAppend is encoded and has room.
type preparedAppend struct {
	first      uint64
	entries    []*raft.Log
	locations  []location
	sectors    []byte
	start, end uint64
}

// begin prepares an append. If it returns one, the caller has the turn to write.
func (l *Log) begin(entries []*raft.Log) (a *preparedAppend, err error) {
	if len(entries) == 0 {
		return nil, nil
	}
	if err := l.folder.BeginWrite(); err != nil {
		return nil, err
	}
	if a, err = l.prepare(l.Next(), entries); err != nil {
		l.folder.EndWrite()
	}
	return a, err
}

func (l *Log) prepare(first uint64, entries []*raft.Log) (*preparedAppend, error) {
	for i, entry := range entries {
		if next := first + uint64(i); entry.Index != next {
			return nil, fmt.Errorf("entry %d doesn't continue the log, which goes on at %d", entry.Index, next)
		}
	}
	a := &preparedAppend{first: first, entries: entries, start: l.end}
	a.sectors, a.locations = encodeAppend(l.buffer, l.owner, a.start, first, entries)
	a.end = a.start + uint64(len(a.sectors)/sectorBytes)
	if cap(a.sectors) <= maxKeptBufferBytes {
		l.buffer = a.sectors
	}
	if l.tornEnd > l.end { // or its sectors could pass for those of this append
		if err := l.writeSectors(make([]byte, (l.tornEnd-l.end)*sectorBytes), l.end); err != nil {
			return nil, err
		}
		l.tornEnd = 0
	}
	if err := l.reserve(l.segmentsFor(a.end)); err != nil {
		return nil, err
	}
	return a, nil
}

// reserve makes sure of so many segments, which rarely takes a wait, and has a spare one made meanwhile.
func (l *Log) reserve(segments uint64) error {
	if listed := l.listed.Load(); listed.Segments < segments || listed.First < l.restart {
		if err := l.grow(segments, l.restart); err != nil {
			return l.folder.FailWrite(err)
		}
	}
	if l.spareFor != segments {
		l.spareFor = segments
		l.spares.Go(func() { _ = l.grow(segments+1, 0) }) // if it fails, the append that needs it tries again
	}
	return nil
}

// commit writes an append and then makes it visible.
func (l *Log) commit(a *preparedAppend) error {
	if err := l.write(a); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.publish(a)
	l.synced = l.end
	return nil
}

func (l *Log) write(a *preparedAppend) error {
	err := l.writeSectors(a.sectors, a.start)
	if observe := l.observe.Load(); observe != nil && err == nil {
		(*observe)(time.Since(l.folder.WritingSince()))
	}
	return err
}

// publish makes an append's entries readable. The caller holds mu.
func (l *Log) publish(a *preparedAppend) {
	l.take(a.first, a.locations, a.end)
	l.cache.add(a.entries)
}

// take makes the entries of an append the log's end, from index first on. An
// append without entries deletes a suffix, and the next one starts a new segment.
func (l *Log) take(first uint64, locations []location, end uint64) {
	if l.end = end; len(locations) == 0 {
		l.end = l.segmentsFor(end) * l.perSegment
	}
	if first < l.first { // the log's first append may begin with entries that are compacted
		first, locations = l.first, locations[min(l.first-first, uint64(len(locations))):]
	}
	l.locations = append(l.locations[:first-l.first], locations...)
}
