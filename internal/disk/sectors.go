package disk

import (
	"errors"
	"os"
	"syscall"
	"unsafe"
)

// alignBytes is the strictest alignment that direct I/O asks of memory.
const alignBytes = 4096

// A sectorFile writes past the page cache where it can, which makes a write and its sync one system call.
// A file system or device that can't says EINVAL, at the open or at a write, and gets plain writes and a sync.
type sectorFile struct {
	file    *os.File
	direct  bool
	aligned []byte
}

func (d realDir) OpenSectors(name string) (SectorWriter, error) {
	file, err := os.OpenFile(d.path(name), os.O_WRONLY|directFlags, 0)
	direct := directFlags != 0
	if errors.Is(err, syscall.EINVAL) {
		direct = false
		file, err = os.OpenFile(d.path(name), os.O_WRONLY, 0)
	}
	if err != nil {
		return nil, err
	}
	return &sectorFile{file: file, direct: direct}, nil
}

func (s *sectorFile) WriteSynced(data []byte, offset int64) error {
	if s.direct {
		_, err := s.file.WriteAt(s.align(data), offset)
		if !errors.Is(err, syscall.EINVAL) {
			return err
		}
		plain, err := os.OpenFile(s.file.Name(), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_ = s.file.Close()
		*s = sectorFile{file: plain}
	}
	if _, err := s.file.WriteAt(data, offset); err != nil {
		return err
	}
	return syncData(s.file)
}

// align returns data at an aligned address.
func (s *sectorFile) align(data []byte) []byte {
	if misalignment(data) == 0 {
		return data
	}
	if len(s.aligned) < len(data) {
		buffer := make([]byte, 2*len(data)+alignBytes)
		s.aligned = buffer[alignBytes-misalignment(buffer):]
	}
	return s.aligned[:copy(s.aligned, data)]
}

func misalignment(data []byte) uintptr {
	return uintptr(unsafe.Pointer(unsafe.SliceData(data))) % alignBytes
}

func (s *sectorFile) Close() error { return s.file.Close() }
