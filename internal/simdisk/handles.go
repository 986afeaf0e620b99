package simdisk

import (
	"bytes"
	"io/fs"
	"maps"
	"slices"
	"syscall"

	"tally/internal/disk"
)

func (p *process) MakeDir(path string) error {
	return p.look(func() error {
		if p.disk.dirs[path] == nil {
			p.disk.dirs[path] = newDirectory()
		}
		return nil
	})
}

func (p *process) LockDir(path string) (disk.Dir, error) {
	h := &dirHandle{process: p}
	return h, p.look(func() error {
		if h.dir = p.disk.dirs[path]; h.dir == nil {
			return syscall.ENOENT
		} else if h.dir.locked {
			return disk.ErrLocked
		}
		h.dir.locked = true
		return nil
	})
}

type dirHandle struct {
	*process
	dir *directory
}

func (h *dirHandle) Names() (names []string, err error) {
	err = h.look(func() error { names = slices.Sorted(maps.Keys(h.dir.files)); return nil })
	return names, err
}

func (h *dirHandle) open(name string) (*fileHandle, error) {
	f := &fileHandle{process: h.process, name: name}
	return f, h.look(func() error {
		if f.file = h.dir.files[name]; f.file == nil {
			return syscall.ENOENT
		}
		return nil
	})
}

func (h *dirHandle) create(name string) (*fileHandle, error) {
	f := &fileHandle{process: h.process, name: name, file: &file{}}
	return f, h.change(Op{Create, name}, func() error { h.dir.edit(edit{add: name, file: f.file}); return nil })
}

func (h *dirHandle) Open(name string) (disk.File, error)                { return h.open(name) }
func (h *dirHandle) Create(name string) (disk.File, error)              { return h.create(name) }
func (h *dirHandle) OpenSectors(name string) (disk.SectorWriter, error) { return h.open(name) }

func (h *dirHandle) CreateRecord(name string, value []byte) error {
	if _, err := h.open(name); err == nil {
		return syscall.EEXIST
	}
	f, err := h.create(name)
	if err != nil {
		return err
	}
	return f.Store(value)
}

func (h *dirHandle) OpenRecord(name string) (disk.Record, []byte, error) {
	f, err := h.open(name)
	sector := make([]byte, disk.SectorBytes)
	if err == nil {
		_, err = f.ReadAt(sector, 0)
	}
	if err == nil {
		err = f.Sync()
	}
	return f, bytes.TrimSuffix(bytes.TrimRight(sector, "\x00"), []byte{recordEnd}), err
}

func (h *dirHandle) Rename(from, to string) error { return h.move(Op{Rename, to}, from, to) }
func (h *dirHandle) Remove(name string) error     { return h.move(Op{Remove, name}, name, "") }

func (h *dirHandle) move(op Op, from, to string) error {
	return h.change(op, func() error {
		if h.dir.files[from] == nil {
			return syscall.ENOENT
		}
		h.dir.edit(edit{remove: from, add: to, file: h.dir.files[from]})
		return nil
	})
}

func (h *dirHandle) Sync() error {
	return h.change(Op{Sync, "."}, func() error { h.dir.sync(); return nil })
}

func (h *dirHandle) FreeBytes() (free uint64, err error) {
	err = h.look(func() error { free = uint64(max(0, h.disk.capacity-h.disk.used())); return nil })
	return free, err
}

func (h *dirHandle) Close() error {
	_ = h.look(func() error { h.dir.locked = false; return nil }) // a killed process has no lock
	return nil
}

// A fileHandle serves as a file, a sector writer and a record.
type fileHandle struct {
	*process
	name    string
	file    *file
	written int64
	closed  bool
}

func (h *fileHandle) ReadAt(buffer []byte, offset int64) (n int, err error) {
	err = h.look(func() (err error) {
		if h.closed {
			return fs.ErrClosed
		}
		n, err = bytes.NewReader(h.file.data).ReadAt(buffer, offset)
		h.file.garble(buffer[:n], int(offset))
		return err
	})
	return n, err
}

func (h *fileHandle) Size() (size int64, err error) {
	err = h.look(func() error { size = int64(len(h.file.data)); return nil })
	return size, err
}

func (h *fileHandle) writeAt(data []byte, offset int64) error {
	return h.change(Op{Write, h.name}, func() error {
		if h.closed {
			return fs.ErrClosed
		}
		if growth := offset + int64(len(data)-len(h.file.data)); growth > 0 && h.disk.used()+growth > h.disk.capacity {
			return syscall.ENOSPC
		}
		h.file.write(data, int(offset))
		return nil
	})
}

func (h *fileHandle) Write(data []byte) (int, error) {
	if err := h.writeAt(data, h.written); err != nil {
		return 0, err
	}
	h.written += int64(len(data))
	return len(data), nil
}

func (h *fileHandle) Sync() error {
	return h.change(Op{Sync, h.name}, func() error { h.file.sync(); return nil })
}

func (h *fileHandle) WriteSynced(data []byte, offset int64) error {
	if len(data)%disk.SectorBytes != 0 || offset%disk.SectorBytes != 0 {
		return syscall.EINVAL
	}
	if err := h.writeAt(data, offset); err != nil {
		return err
	}
	return h.Sync()
}

// recordEnd follows a record's value. Both lie in one sector, which makes replacing them atomic.
const recordEnd = 0xff

func (h *fileHandle) Store(value []byte) error {
	if len(value) >= disk.SectorBytes {
		return syscall.EFBIG
	}
	sector := make([]byte, disk.SectorBytes)
	sector[copy(sector, value)] = recordEnd
	return h.WriteSynced(sector, 0)
}

func (h *fileHandle) Close() error {
	h.disk.locked(func() { h.closed = true })
	return nil
}
