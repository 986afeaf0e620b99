package segments

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"tally/cluster/internal/store/folder"
)

// File is the name of the manifest's file.
const File = "log"

const (
	defaultSegmentBytes = 4 << 20
	maxSegmentBytes     = 64 << 20
	// zeroChunkBytes bounds the time for which making a segment keeps the disk from an append.
	zeroChunkBytes = 256 << 10
)

// A manifest says which segments must exist, so that a lost one can't pass for
// compaction or for the log's end. A segment is listed only once it is on disk,
// and removed only once it is no longer listed.
type manifest struct {
	Owner        uint32 `json:"owner"`
	SegmentBytes int64  `json:"segment_bytes"`
	Segments     uint64 `json:"segments"`       // one more than the last one's number
	First        uint64 `json:"first_index"`    // of the first entry, or of the next if there is none
	Start        uint64 `json:"start_sector"`   // where the append with that entry begins
	Synced       uint64 `json:"synced_sector"`  // the log reaches at least this far
	Snapshot     uint64 `json:"snapshot_index"` // the snapshot is stored first, so it is never older than this
}

// SegmentSize rounds a wish for the size of a segment to one that is possible. Zero means the default.
func SegmentSize(wish int64) int64 {
	return min(max(cmp.Or(wish, defaultSegmentBytes), sectorBytes), maxSegmentBytes) / sectorBytes * sectorBytes
}

// Create writes the manifest of an empty log whose next entry is first, behind the snapshot that ends at snapshotIndex.
func Create(f *folder.Folder, name string, owner uint32, segmentBytes int64, first, snapshotIndex uint64) error {
	return folder.WriteLine(f, name, manifest{Owner: owner, SegmentBytes: SegmentSize(segmentBytes), First: first, Snapshot: snapshotIndex})
}

func (m manifest) check(owner uint32, snapshotIndex uint64) error {
	switch {
	case m.Owner != owner:
		return folder.ErrOtherNode
	case m.SegmentBytes != SegmentSize(m.SegmentBytes) || m.First == 0 || m.First-1 > m.Snapshot || m.Start > m.Synced:
		return errors.New("its numbers don't fit together")
	case snapshotIndex < m.Snapshot:
		return fmt.Errorf("it needs the snapshot at index %d, which is missing", m.Snapshot)
	}
	return nil
}

func segmentName(number uint64) string { return fmt.Sprintf("%s-%010d", File, number) }

func segmentNumber(name string) (number uint64, ok bool) {
	number, err := strconv.ParseUint(strings.TrimPrefix(name, File+"-"), 10, 64)
	return number, err == nil && name == segmentName(number)
}

// IsSegment reports whether name is that of a segment.
func IsSegment(name string) bool {
	_, ok := segmentNumber(name)
	return ok
}

// Unlisted reports whether name is that of a segment that a crash left behind. Ask before the first append.
func (l *Log) Unlisted(name string) bool {
	number, ok := segmentNumber(name)
	listed := l.listed.Load()
	return ok && (number < listed.Start/l.perSegment || number >= listed.Segments)
}

// grow makes sure that the manifest lists so many segments, and starts no earlier than at entry first.
// A segment that can't be made does the log no harm, so that error is only returned.
func (l *Log) grow(segments, first uint64) error {
	l.listing.Lock()
	defer l.listing.Unlock()
	listed := l.listed.Load()
	if listed.Segments >= segments && listed.First >= first {
		return nil
	}
	for number := listed.Segments; number < segments; number++ {
		if err := l.makeSegment(segmentName(number)); err != nil {
			_ = l.folder.Remove(segmentName(number))
			return err
		}
	}
	if err := l.folder.Sync(); err != nil { // or the manifest could outlive a segment's name
		return l.folder.FailWrite(err)
	}
	return l.list(max(segments, listed.Segments))
}

// makeSegment writes real zeros. With extents that are only reserved, as by
// fallocate, each append would also have to commit the file system's journal.
func (l *Log) makeSegment(name string) error {
	file, err := l.folder.Create(name)
	if err != nil {
		return err
	}
	_ = file.Close()
	writer, err := l.folder.OpenSectors(name)
	if err != nil {
		return err
	}
	defer writer.Close()
	size := int64(l.perSegment * sectorBytes)
	zeros := make([]byte, min(size, zeroChunkBytes))
	for offset := int64(0); offset < size; offset += zeroChunkBytes {
		if err := writer.WriteSynced(zeros[:min(size-offset, zeroChunkBytes)], offset); err != nil {
			return err
		}
	}
	return nil
}

// list stores the manifest of the log as it is now. The caller holds listing.
func (l *Log) list(segments uint64) error {
	if err := l.folder.Err(); err != nil {
		return err
	}
	m := *l.listed.Load()
	l.mu.Lock()
	m.Segments, m.First, m.Start, m.Synced, m.Snapshot = segments, l.first, l.synced, l.synced, l.snapshot
	if len(l.locations) > 0 {
		m.Start = l.locations[0].start
	}
	l.mu.Unlock()
	if err := folder.WriteLine(l.folder, File, m); err != nil {
		return l.folder.FailWrite(err)
	}
	l.listed.Store(&m)
	return nil
}

// compact stores the log's new start and removes the segments before it. Appends go on meanwhile.
func (l *Log) compact() error {
	l.listing.Lock()
	err := l.list(l.listed.Load().Segments)
	l.listing.Unlock()
	if err != nil {
		return err
	}
	firstNeeded := l.listed.Load().Start / l.perSegment
	l.folder.RemoveIf(func(name string) bool {
		number, ok := segmentNumber(name)
		return ok && number < firstNeeded
	})
	return nil
}
