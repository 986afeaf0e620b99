// Package boltfile is raft-boltdb made safe for a file that may be damaged: it
// checks the file's structure first, and gives errors in place of panics.
// Values have no checksum here, so callers add their own.
package boltfile

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"tally/internal/pagecache"
)

const lockTimeout = 100 * time.Millisecond // without one, bbolt waits for ever

// ErrBadPage is wrapped by errors about the file's structure.
var ErrBadPage = errors.New("a bad page")

// A File is an open raft-boltdb file, for one goroutine at a time.
type File struct {
	// Transaction is the ID of the last one that was committed before the file was opened.
	Transaction uint64

	store    *raftboltdb.BoltStore
	panicked error // after which bbolt may hold its locks for good
}

// Create makes a new file.
func Create(path string) (*File, error) {
	store, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{Timeout: lockTimeout, PageSize: pageBytes}})
	return &File{store: store}, err
}

// Open checks and syncs a file that Create made. It writes nothing until Set is called.
func Open(path string) (*File, error) {
	// raft-boltdb commits a transaction at each open unless it finds ReadOnly set
	// afterwards. bbolt has made up its mind by the time it opens the file.
	options := &bbolt.Options{Timeout: lockTimeout}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (*os.File, error) {
		options.ReadOnly = true
		return os.OpenFile(name, flag, mode)
	}
	return open(path, options)
}

// OpenReadOnly checks and syncs any raft-boltdb file with pages of 4 KiB.
func OpenReadOnly(path string) (*File, error) {
	return open(path, &bbolt.Options{Timeout: lockTimeout, ReadOnly: true})
}

func open(path string, options *bbolt.Options) (*File, error) {
	raw, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer raw.Close()
	info, err := raw.Stat()
	if err != nil {
		return nil, err
	}
	if err := pagecache.Settle(raw); err != nil {
		return nil, err
	}
	f := &File{}
	if f.Transaction, err = checkPages(raw, uint64(info.Size())); err != nil {
		return nil, err
	}
	return f, f.guard(func() (err error) {
		f.store, err = raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
		return err
	})
}

// Get reads a key of the stable store.
func (f *File) Get(key string) (value []byte, err error) {
	err = f.guard(func() (err error) { value, err = f.store.Get([]byte(key)); return err })
	return value, err
}

// Set writes a key of the stable store, atomically and durably.
func (f *File) Set(key string, value []byte) error {
	return f.guard(func() error { return f.store.Set([]byte(key), value) })
}

// GetLog reads a record of the log.
func (f *File) GetLog(index uint64) (record raft.Log, err error) {
	err = f.guard(func() error { return f.store.GetLog(index, &record) })
	return record, err
}

// Close closes the file, unless bbolt has panicked.
func (f *File) Close() error { return f.guard(f.store.Close) }

// guard turns bbolt's panics, and faults in its memory map, into ErrBadPage.
func (f *File) guard(call func() error) (err error) {
	if f.panicked != nil {
		return f.panicked
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			f.panicked = fmt.Errorf("%w (%.200s)", ErrBadPage, fmt.Sprint(cause))
			err = f.panicked
		}
	}()
	return call()
}
