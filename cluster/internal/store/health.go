package store

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"

	"tally/snapshot"
)

var (
	// ErrDamaged is wrapped by every error about a file that is not as it was written.
	ErrDamaged = errors.New("damaged")

	errClosed = errors.New("the data directory is closed")
)

// health records the first failure of an open directory. Nothing is stored
// after it, since what a failed write left on disk is unknown.
type health struct {
	path    string
	report  func(error)
	failure atomic.Pointer[error]
	closed  atomic.Bool
}

// err returns why the directory takes no more writes, or nil.
func (h *health) err() error {
	if failure := h.failure.Load(); failure != nil {
		return *failure
	}
	if h.closed.Load() {
		return errClosed
	}
	return nil
}

// fail reports err if it is the first failure, and returns the first.
func (h *health) fail(err error) error {
	if !h.closed.Load() && h.failure.CompareAndSwap(nil, &err) {
		h.report(err)
	}
	return h.err()
}

func (h *health) failRead(name string, cause error) error {
	return h.fail(unreadable(h.path, name, cause))
}

func (h *health) failWrite(cause error) error { return h.fail(unwritable(h.path, cause)) }

// unreadable explains why the named file can't be used, with the remedy.
func unreadable(path, name string, cause error) error {
	switch {
	case errors.Is(cause, fs.ErrPermission):
		return unusable(path, cause)
	case errors.Is(cause, snapshot.ErrNewerFormat):
		return fmt.Errorf("data directory %s: %w; run that version or a later one", path, cause)
	case errors.Is(cause, fs.ErrNotExist):
		cause = errors.New("the file is missing")
	}
	return fmt.Errorf("data directory %s is %w: %s: %w; move the directory aside and start the node empty with --join, or restore a backup",
		path, ErrDamaged, name, oneLine{cause})
}

func unwritable(path string, cause error) error {
	return fmt.Errorf("cannot write to data directory %s: %w; free some space or repair the disk, then try again", path, oneLine{cause})
}

func unusable(path string, cause error) error {
	return fmt.Errorf("cannot use data directory %s: %w; give --data a directory that this user may read and write", path, oneLine{cause})
}

// oneLine flattens joined errors and a library's panic text.
type oneLine struct{ error }

func (e oneLine) Error() string { return strings.ReplaceAll(e.error.Error(), "\n", ", ") }
func (e oneLine) Unwrap() error { return e.error }
