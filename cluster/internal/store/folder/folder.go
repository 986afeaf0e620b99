// Package folder is what the parts of a data directory share: the locked
// directory, its first failure, the turn to write, and the wording of errors.
package folder

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"tally/internal/disk"
)

// TempSuffix ends the name of a file that is being written.
const TempSuffix = ".tmp"

var errClosed = errors.New("the data directory is closed")

// A Lock is a mutex that may be held over the disk. Under testing/synctest,
// time would stand still while a goroutine waited for a sync.Mutex.
type Lock chan struct{}

// NewLock returns a free lock.
func NewLock() Lock { return make(Lock, 1) }

// Lock waits for the lock and takes it.
func (l Lock) Lock() { l <- struct{}{} }

// Unlock frees the lock, from any goroutine.
func (l Lock) Unlock() { <-l }

// A Folder is a locked data directory. Nothing is stored after its first
// failure, since what a failed write left on disk is unknown.
type Folder struct {
	disk.Dir
	Path string

	report  func(error)
	failure atomic.Pointer[error]
	stopped atomic.Bool

	turn         Lock
	writingSince atomic.Pointer[time.Time]
}

// Open locks the directory at path. report is called with its first failure.
func Open(on disk.Disk, path string, report func(error)) (*Folder, error) {
	dir, err := on.LockDir(path)
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("data directory %s is %w; stop that one, or choose another directory with --data", path, disk.ErrLocked)
	} else if err != nil {
		return nil, Unusable(path, err)
	}
	return &Folder{Dir: dir, Path: path, report: report, turn: NewLock()}, nil
}

// Err returns why the directory takes no more writes, or nil.
func (f *Folder) Err() error {
	if failure := f.failure.Load(); failure != nil {
		return *failure
	}
	if f.stopped.Load() {
		return errClosed
	}
	return nil
}

// Fail reports err if it is the first failure, and returns the first.
func (f *Folder) Fail(err error) error {
	if !f.stopped.Load() && f.failure.CompareAndSwap(nil, &err) {
		f.report(err)
	}
	return f.Err()
}

// FailWrite is Fail for a write that the disk refused.
func (f *Folder) FailWrite(cause error) error { return f.Fail(f.Unwritable(cause)) }

// Stop refuses further writes, and reports whether it is the first call.
func (f *Folder) Stop() bool { return !f.stopped.Swap(true) }

// BeginWrite waits for the turn to write the log or the vote. They share one, so that
// no vote is cast while an append is unsynced. EndWrite must follow, unless it fails.
func (f *Folder) BeginWrite() error {
	f.turn.Lock()
	if err := f.Err(); err != nil {
		f.turn.Unlock()
		return err
	}
	f.writingSince.Store(new(time.Now()))
	return nil
}

// EndWrite gives up the turn, from any goroutine.
func (f *Folder) EndWrite() {
	f.writingSince.Store(nil)
	f.turn.Unlock()
}

// AwaitWrite waits for the write under way, if there is one.
func (f *Folder) AwaitWrite() {
	f.turn.Lock()
	defer f.turn.Unlock()
}

// WritingSince returns when the write under way got its turn, or zero if there is none.
func (f *Folder) WritingSince() time.Time {
	if since := f.writingSince.Load(); since != nil {
		return *since
	}
	return time.Time{}
}

// Replace moves a synced file into place, durably.
func (f *Folder) Replace(from, to string) error {
	if err := f.Rename(from, to); err != nil {
		return err
	}
	return f.Sync()
}

// RemoveIf removes the files that unwanted picks, as far as it can: one that stays costs only space.
func (f *Folder) RemoveIf(unwanted func(name string) bool) {
	names, _ := f.Names()
	for _, name := range names {
		if unwanted(name) {
			_ = f.Remove(name)
		}
	}
}
