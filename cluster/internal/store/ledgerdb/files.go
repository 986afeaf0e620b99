// Package ledgerdb keeps the ledger in Pebble.
//
// Only Pebble's tables, which never change, are on disk. Its directory and its few small files are in memory, since
// a start never uses the live ones: it opens the snapshot's checkpoint. A table is shared by counting its holders,
// where a file system would use hard links.
package ledgerdb

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"tally/cluster/internal/store/folder"
)

const (
	defaultMemtableBytes = 32 << 20
	// compactionBytes is about the most that one compaction writes before it frees its inputs.
	compactionBytes = 256 << 20
)

// Files is all the tables in a data directory: those of open stores and of checkpoints. It is safe for concurrent use.
type Files struct {
	folder        *folder.Folder
	memtableBytes int64
	room          func(bytes int64) error
	handles       handles
	closed        chan struct{}

	writtenBytes, diskBytes atomic.Int64
	unflushedBytes          atomic.Int64 // roughly

	mu        sync.Mutex // guards the rest, and each table's holders
	tables    map[string]*table
	databases map[*database]struct{} // nil once closed
}

// New reads nothing yet. memtableBytes scales all of Pebble's memory; 0 means the default.
func New(f *folder.Folder, memtableBytes int64) *Files {
	return &Files{
		folder: f, memtableBytes: cmp.Or(memtableBytes, defaultMemtableBytes), room: func(int64) error { return nil },
		closed: make(chan struct{}), tables: map[string]*table{}, databases: map[*database]struct{}{},
	}
}

// AskForRoom makes flushes and compactions wait while room refuses them. Call it before any store is opened.
func (f *Files) AskForRoom(room func(bytes int64) error) { f.room = room }

// Room refuses so many bytes if the function given to AskForRoom does.
func (f *Files) Room(bytes int64) error { return f.room(bytes) }

// DiskBytes is the size of all tables.
func (f *Files) DiskBytes() int64 { return f.diskBytes.Load() }

// WrittenBytes counts all that has ever been written to tables.
func (f *Files) WrittenBytes() int64 { return f.writtenBytes.Load() }

// NeededBytes is the free space that the ledger is about to need: to flush what is in memory, and to compact.
func (f *Files) NeededBytes() int64 {
	return f.unflushedBytes.Load() + min(f.DiskBytes(), compactionBytes)
}

// IsLeftover reports whether name is that of a table that nothing holds.
func (f *Files) IsLeftover(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return IsTable(name) && f.tables[name] == nil
}

// Close ends all stores and views, whose reads fail from then on.
func (f *Files) Close() {
	f.mu.Lock()
	open := slices.Collect(maps.Keys(f.databases))
	if f.databases != nil {
		close(f.closed)
	}
	f.databases = nil
	f.mu.Unlock()
	for _, db := range open {
		db.end()
	}
	f.handles.close()
}

var errClosed = errors.New("the ledger is closed")

// fail stops the node, and Pebble too, which would try a failed flush or compaction again without a pause.
func (f *Files) fail(err error) error {
	err = f.folder.Fail(err)
	go f.Close()
	return err
}

func (f *Files) failRead(name string, cause error) error {
	return f.fail(f.folder.Unreadable(name, cause))
}

func (f *Files) add(t *table) {
	f.mu.Lock()
	defer f.mu.Unlock()
	t.holders, f.tables[t.name] = 1, t
	f.diskBytes.Add(t.bytes)
}

// hold keeps a table on disk, and reports false if it is gone already.
func (f *Files) hold(t *table) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if t.holders == 0 {
		return false
	}
	t.holders++
	return true
}

// release removes a table once its last holder has let go, so it may wait for the disk.
func (f *Files) release(t *table) {
	f.mu.Lock()
	t.holders--
	unheld := t.holders == 0
	if unheld {
		delete(f.tables, t.name)
	}
	f.mu.Unlock()
	if !unheld {
		return
	}
	f.handles.forget(t)
	// After a failed write it is unknown which snapshot the next start will find.
	if f.folder.Err() == nil {
		_ = f.folder.Remove(t.name) // one that stays costs only space
	}
	f.diskBytes.Add(-t.bytes)
}
