// Package segments is raft's log, with one sync for each append.
//
// The log is one long run of sectors, cut into zero-filled files of equal size
// called segments. An append starts on a new sector, and each of its sectors
// has a checksum and names the append. A synced sector is never written again,
// and at most one append is unsynced. So a power loss leaves a last append that
// is a mix of valid and untouched sectors, and anything else is damage.
package segments

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store/folder"
	"tally/internal/disk"
)

// A Log is a raft.LogStore. It doesn't declare itself a raft.MonotonicLogStore,
// though it has no gaps: raft would then empty it after every snapshot received,
// also of acknowledged entries that follow the snapshot. See Adopt.
type Log struct {
	folder     *folder.Folder
	owner      uint32
	perSegment uint64 // sectors
	base       uint64 // the sector from which AppendedBytes counts
	observe    atomic.Pointer[func(time.Duration)]

	mu        sync.Mutex // never held over the disk
	first     uint64     // the index of locations[0], or of the next entry; at most snapshot+1
	locations []location
	snapshot  uint64 // the last index that the snapshot covers
	end       uint64 // the sector at which the next append starts; changes only with the turn to write
	synced    uint64 // equals end, but for an unsynced append
	unsynced  *unsyncedAppend
	cache     cache

	// These belong to whoever has the folder's turn to write.
	writer   openSegment[disk.SectorWriter]
	buffer   []byte
	tornEnd  uint64 // the sectors from end to here may hold a torn append
	restart  uint64 // the index at which the log last started afresh; the manifest must know before an append
	spareFor uint64 // how many segments were in use when a spare was last asked for
	spares   sync.WaitGroup

	listing folder.Lock              // held while segments are made and the manifest is replaced
	listed  atomic.Pointer[manifest] // as on disk

	reading folder.Lock
	reader  openSegment[disk.File]
	closed  bool
}

// Close waits for the writes under way and closes the files. No write may follow.
func (l *Log) Close() error {
	l.folder.AwaitWrite()
	l.spares.Wait()
	l.listing.Lock()
	defer l.listing.Unlock()
	l.reading.Lock()
	defer l.reading.Unlock()
	l.closed = true
	return errors.Join(l.writer.close(), l.reader.close())
}

// next returns the only index at which the log may be continued. The caller holds mu.
func (l *Log) next() uint64 { return l.first + uint64(len(l.locations)) }

// Next returns the index of the next entry, even if the log is empty.
func (l *Log) Next() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next()
}

func (l *Log) bounds() (first, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.locations) == 0 {
		return 0, 0
	}
	return l.first, l.next() - 1
}

// FirstIndex returns 0 if the log is empty.
func (l *Log) FirstIndex() (uint64, error) {
	first, _ := l.bounds()
	return first, nil
}

// LastIndex returns 0 if the log is empty.
func (l *Log) LastIndex() (uint64, error) {
	_, last := l.bounds()
	return last, nil
}

// Bytes returns the size of all segments.
func (l *Log) Bytes() int64 {
	listed := l.listed.Load()
	return int64(listed.Segments-listed.Start/l.perSegment) * listed.SegmentBytes
}

// AppendedBytes only rises. It starts at the space that the entries after the snapshot take, and counts padding.
func (l *Log) AppendedBytes() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return int64(l.end-l.base) * sectorBytes
}

// GetLog reads an entry. Any error but raft.ErrLogNotFound means that the directory has failed or is closed.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	at, cached, err := l.find(index, entry)
	if cached || err != nil {
		return err
	}
	if *entry, err = l.read(index, at); err == nil {
		return nil
	}
	if now, _, gone := l.find(index, entry); gone != nil || now != at {
		return l.GetLog(index, entry) // it was deleted or replaced meanwhile, and its segment may have gone too
	}
	return l.folder.Fail(err)
}

func (l *Log) find(index uint64, entry *raft.Log) (at location, cached bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if index < l.first || index >= l.next() {
		return at, false, raft.ErrLogNotFound
	}
	return l.locations[index-l.first], l.cache.get(index, entry), nil
}

// read takes an entry from the disk, and checks the sectors that it lies in.
func (l *Log) read(index uint64, at location) (raft.Log, error) {
	from, last := at.start+uint64(at.offset/payloadBytes), at.start+uint64((at.offset+at.bytes-1)/payloadBytes)
	sectors := make([]byte, (last+1-from)*sectorBytes)
	if err := l.readSectors(sectors, from); err != nil {
		return raft.Log{}, err
	}
	payload := sectors[:0]
	for position := from; position <= last; position++ {
		sector := sectors[(position-from)*sectorBytes:][:sectorBytes]
		if _, _, err := checkSector(sector, l.owner, position); err != nil {
			return raft.Log{}, l.damaged(position, err)
		}
		payload = append(payload, sector[headerBytes:]...)
	}
	d := decoder{rest: payload[at.offset%payloadBytes:]}
	entry := d.entry(index)
	if d.err != nil {
		return raft.Log{}, l.damaged(from, d.err)
	}
	return entry, nil
}
