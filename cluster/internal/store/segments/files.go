package segments

import (
	"errors"
	"fmt"
	"io"

	"tally/cluster/internal/store/folder"
)

// An openSegment keeps the segment that was used last open.
type openSegment[F io.Closer] struct {
	file   F
	number uint64
	isOpen bool
}

func (s *openSegment[F]) get(number uint64, open func(name string) (F, error)) (_ F, err error) {
	if !s.isOpen || s.number != number {
		_ = s.close() // all that was written is synced
		s.file, err = open(segmentName(number))
		s.number, s.isOpen = number, err == nil
	}
	return s.file, err
}

func (s *openSegment[F]) close() error {
	if !s.isOpen {
		return nil
	}
	s.isOpen = false
	return s.file.Close()
}

// segmentsFor returns how many segments the sectors before end take.
func (l *Log) segmentsFor(end uint64) uint64 { return (end + l.perSegment - 1) / l.perSegment }

// bySegment calls do for each segment's part of the sectors that begin at position.
func (l *Log) bySegment(sectors []byte, position uint64, do func(number uint64, part []byte, offset int64) error) error {
	for len(sectors) > 0 {
		within := position % l.perSegment
		n := min(uint64(len(sectors)), (l.perSegment-within)*sectorBytes)
		if err := do(position/l.perSegment, sectors[:n], int64(within*sectorBytes)); err != nil {
			return err
		}
		sectors, position = sectors[n:], position+n/sectorBytes
	}
	return nil
}

// writeSectors returns once they are on disk. The caller has the turn to write.
func (l *Log) writeSectors(sectors []byte, position uint64) error {
	return l.bySegment(sectors, position, func(number uint64, part []byte, offset int64) error {
		writer, err := l.writer.get(number, l.folder.OpenSectors)
		if err == nil {
			err = writer.WriteSynced(part, offset)
		}
		if err != nil {
			return l.folder.FailWrite(err)
		}
		return nil
	})
}

func (l *Log) readSectors(sectors []byte, position uint64) error {
	l.reading.Lock()
	defer l.reading.Unlock()
	if l.closed {
		return errors.New("the log is closed")
	}
	return l.bySegment(sectors, position, func(number uint64, part []byte, offset int64) error {
		file, err := l.reader.get(number, l.folder.Open)
		if err == nil {
			_, err = file.ReadAt(part, offset)
		}
		if errors.Is(err, io.EOF) {
			err = folder.ErrCutOff
		}
		if err != nil {
			return l.folder.Unreadable(segmentName(number), err)
		}
		return nil
	})
}

func (l *Log) damaged(position uint64, cause error) error {
	return l.folder.Unreadable(segmentName(position/l.perSegment), fmt.Errorf("at byte %d: %w", position%l.perSegment*sectorBytes, cause))
}
