package segments

import (
	"errors"
	"fmt"

	"tally/cluster/internal/store/folder"
)

const scanSectors = 512 // read at a time

var errZeroed = errors.New("an append that was synced has turned to zeros")

// Open reads and checks all of the log, against its owner and the last entry of
// the snapshot too. It syncs what a killed process may have left unsynced, but writes nothing.
func Open(f *folder.Folder, owner uint32, snapshotIndex, snapshotTerm uint64) (*Log, error) {
	m, err := folder.ReadLine[manifest](f, File)
	if err == nil {
		err = m.check(owner, snapshotIndex)
	}
	if err != nil {
		return nil, f.Unreadable(File, err)
	}
	l := &Log{
		folder: f, owner: owner, perSegment: uint64(m.SegmentBytes / sectorBytes),
		first: m.First, snapshot: m.Snapshot, end: m.Start,
		listing: folder.NewLock(), reading: folder.NewLock(),
	}
	l.listed.Store(&m)
	if err = l.scan(m); err == nil {
		err = l.rebase(snapshotIndex, snapshotTerm) // a crash may have come between storing a snapshot and Adopt
	}
	if err != nil {
		_ = l.Close()
		return nil, err
	}
	if l.base = l.end; l.next() > snapshotIndex+1 {
		l.base = l.locations[snapshotIndex+1-l.first].start
	}
	return l, nil
}

// scan takes in each whole append. After the last, it allows untouched sectors and those of one torn append.
func (l *Log) scan(m manifest) error {
	buffer, payload := make([]byte, min(scanSectors, l.perSegment)*sectorBytes), []byte(nil)
	for number := m.Start / l.perSegment; number < m.Segments; number++ {
		if err := l.checkSegment(number, m); err != nil {
			return l.folder.Unreadable(segmentName(number), err)
		}
		var sectors []byte
		for position, end := number*l.perSegment, (number+1)*l.perSegment; position < end; position, sectors = position+1, sectors[sectorBytes:] {
			if len(sectors) == 0 {
				sectors = buffer[:min(scanSectors, end-position)*sectorBytes]
				if err := l.readSectors(sectors, position); err != nil {
					return err
				}
			}
			var err error
			if payload, err = l.scanSector(sectors[:sectorBytes], position, payload); err != nil {
				return err
			}
		}
	}
	if l.synced = l.end; l.end < m.Synced {
		return l.damaged(l.end, errZeroed)
	}
	return nil
}

func (l *Log) checkSegment(number uint64, m manifest) error {
	file, err := l.reader.get(number, l.folder.Open)
	if err != nil {
		return err
	}
	size, err := file.Size()
	switch {
	case err != nil:
		return err
	case size < m.SegmentBytes:
		return folder.ErrCutOff
	case size > m.SegmentBytes:
		return fmt.Errorf("it has %d bytes, not %d", size, m.SegmentBytes)
	case number >= m.Synced/l.perSegment:
		return file.Sync()
	}
	return nil
}

// scanSector adds a sector to the payload of the append that begins at l.end, and takes the append in once it is whole.
func (l *Log) scanSector(sector []byte, position uint64, payload []byte) ([]byte, error) {
	if position < l.end || untouched(sector) {
		return payload, nil
	}
	start, end, err := checkSector(sector, l.owner, position)
	if err != nil {
		return nil, l.damaged(position, err)
	}
	if start != l.end {
		return nil, l.damaged(l.end, errZeroed) // or this later one would not have begun
	}
	l.tornEnd, payload = position+1, append(payload, sector[headerBytes:]...)
	if uint64(len(payload)) != (end-start)*payloadBytes {
		return payload, nil
	}
	first, locations, err := decodeAppend(payload, start)
	if err != nil || first > l.next() {
		return nil, l.damaged(start, errMalformed)
	}
	l.take(first, locations, end)
	return payload[:0], nil
}
