package ledgerdb

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

const liveDir = "live"

// A database is one open Pebble, shared by a store and its views. Pebble panics if it is used once it is
// closed, so every use stands between enter and leave, and the last to leave an ended one closes it.
type database struct {
	*pebble.DB
	fs      *fileSystem
	lookups *pebble.Iterator // the store's, or nil; it is kept from one Get to the next
	closed  chan struct{}

	holders atomic.Int32 // the store and its views
	ended   atomic.Bool
	mu      sync.Mutex
	users   int
}

// openDatabase takes over fs, even if it fails.
func openDatabase(fs *fileSystem, mustExist bool) (*database, error) {
	f, options := fs.files, fs.options()
	options.ErrorIfNotExists = mustExist
	opened, err := pebble.Open(liveDir, options)
	if err != nil {
		err = f.failRead(wholeLedger, err)
		fs.releaseAll()
		return nil, err
	}
	db := &database{DB: opened, fs: fs, closed: make(chan struct{})}
	db.holders.Store(1)
	f.mu.Lock()
	closed := f.databases == nil
	if !closed {
		f.databases[db] = struct{}{}
	}
	f.mu.Unlock()
	if closed {
		db.end()
	}
	return db, nil
}

// enter must be followed by leave, unless it fails.
func (db *database) enter() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.ended.Load() {
		return db.whyEnded()
	}
	db.users++
	return nil
}

func (db *database) whyEnded() error {
	if err := db.fs.files.folder.Err(); err != nil {
		return err
	}
	return errClosed
}

func (db *database) leave() {
	db.mu.Lock()
	db.users--
	last := db.users == 0 && db.ended.Load()
	db.mu.Unlock()
	if last {
		go db.close() // a reader must not wait for a compaction to end
	}
}

// end refuses further use. It closes Pebble if that is not in use, which may wait for the disk.
func (db *database) end() {
	db.mu.Lock()
	idle := !db.ended.Swap(true) && db.users == 0
	db.mu.Unlock()
	if idle {
		db.close()
	}
}

func (db *database) close() {
	close(db.closed)
	db.closeLookups()
	_ = db.Close() // it complains of views that are still open
	db.fs.releaseAll()
	f := db.fs.files
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.databases, db)
}

func (db *database) closeLookups() {
	if db.lookups != nil {
		_ = db.lookups.Close() // its error has been reported
		db.lookups = nil
	}
}

// checked stops the node at any error of Pebble's.
func (db *database) checked(err error) error {
	if err == nil {
		return nil
	}
	return db.fs.files.failRead(wholeLedger, err)
}

// newLookups gives an iterator for get. Pebble's own Get ignores the filters of the last level, which holds most keys.
func (db *database) newLookups(from pebble.Reader) (*pebble.Iterator, error) {
	lookups, err := from.NewIter(&pebble.IterOptions{UseL6Filters: true})
	return lookups, db.checked(err)
}

func (db *database) get(lookups *pebble.Iterator, key []byte) (value []byte, found bool, err error) {
	if !lookups.SeekPrefixGE(key) { // a key's prefix is all of it
		return nil, false, db.checked(lookups.Error())
	}
	value, err = lookups.ValueAndErr()
	return bytes.Clone(value), err == nil, db.checked(err)
}

// A direction is how to walk through keys.
type direction struct{ start, step func(*pebble.Iterator) bool }

func ascending() direction  { return direction{(*pebble.Iterator).First, (*pebble.Iterator).Next} }
func descending() direction { return direction{(*pebble.Iterator).Last, (*pebble.Iterator).Prev} }

func (db *database) scan(source pebble.Reader, way direction, from, to []byte, visit func(key, value []byte) bool) error {
	if err := db.enter(); err != nil {
		return err
	}
	defer db.leave()
	if bytes.Compare(from, to) >= 0 {
		return nil
	}
	keys, err := source.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return db.checked(err)
	}
	defer keys.Close()
	for valid := way.start(keys); valid; valid = way.step(keys) {
		if db.ended.Load() {
			return db.whyEnded()
		}
		if value, err := keys.ValueAndErr(); err != nil || !visit(keys.Key(), value) {
			return db.checked(err)
		}
	}
	return db.checked(keys.Error())
}
