// Package disk is the seam between a node and its storage: the few file
// operations that a data directory needs, and the real machine's way to do them.
//
// It promises no more than POSIX does. After a power loss, each sector that was
// not synced is either old or new, and a change to a directory may be undone
// unless the directory was synced.
package disk

import (
	"errors"
	"io"
)

// SectorBytes is the size of the unit that a disk writes wholly or not at all.
const SectorBytes = 512

// ErrLocked means that another process has locked the directory.
var ErrLocked = errors.New("in use by another process")

// A Disk holds directories.
type Disk interface {
	// MakeDir creates a directory and its parents if they are missing, durably.
	MakeDir(path string) error
	// LockDir opens a directory for this process alone.
	LockDir(path string) (Dir, error)
}

// A Dir is a locked directory of files. It is safe for concurrent use.
type Dir interface {
	Names() ([]string, error)
	// Open opens a file for reading.
	Open(name string) (File, error)
	// Create makes an empty file in place of any other of that name.
	Create(name string) (File, error)
	// OpenSectors opens a file for writes that are synced one by one.
	OpenSectors(name string) (SectorWriter, error)
	// CreateRecord makes a synced one-record file. The name must be free.
	CreateRecord(name string, value []byte) error
	// OpenRecord opens a one-record file, syncs it and returns its value.
	OpenRecord(name string) (Record, []byte, error)
	Rename(from, to string) error
	Remove(name string) error
	// Sync makes the creations, renames and removals so far durable.
	Sync() error
	// FreeBytes returns the space left on the file system.
	FreeBytes() (uint64, error)
	// Close releases the lock.
	Close() error
}

// A File is written from its start and read anywhere.
type File interface {
	io.ReaderAt
	io.WriteCloser
	Size() (int64, error)
	Sync() error
}

// A SectorWriter writes whole sectors, for one goroutine at a time.
type SectorWriter interface {
	// WriteSynced returns once data is on disk. Its length and offset are multiples of SectorBytes.
	WriteSynced(data []byte, offset int64) error
	Close() error
}

// A Record is a file that holds one short value, for one goroutine at a time.
type Record interface {
	// Store replaces the value, atomically and durably.
	Store(value []byte) error
	Close() error
}
