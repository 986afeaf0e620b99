package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	tempSuffix   = ".tmp"  // a file being written
	stagedSuffix = ".next" // a file of a founding
)

// A folder is the locked directory as a set of files.
type folder struct {
	path   string
	handle *os.File // holds the lock; locking the directory itself leaves no file in a foreign one

	leftovers []string // unfinished files of an earlier process
	tidied    sync.Once
}

func lockFolder(path string) (*folder, error) {
	handle, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, unusable(path, err)
	}
	if err = unix.Flock(int(handle.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		err = unix.Access(path, unix.W_OK)
	}
	if err == nil {
		return &folder{path: path, handle: handle}, nil
	}
	_ = handle.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("data directory %s is in use by another process; stop that one, or choose another directory with --data", path)
	}
	return nil, unusable(path, err)
}

func (f *folder) file(name string) string { return filepath.Join(f.path, name) }

// survey reports whether the folder is free for a new node, and refuses one that is neither that nor a node's.
func (f *folder) survey() (empty bool, err error) {
	names, err := f.handle.Readdirnames(0)
	if err != nil {
		return false, unusable(f.path, err)
	}
	if slices.Contains(names, identityFile+stagedSuffix) {
		if _, err := f.readIdentity(identityFile + stagedSuffix); err != nil {
			return false, err
		}
		return false, f.finishFounding()
	}
	var others []string
	for _, name := range names {
		if isLeftover(name) {
			f.leftovers = append(f.leftovers, name)
		} else if name != "lost+found" {
			others = append(others, name)
		}
	}
	switch {
	case len(others) == 0:
		return true, nil
	case slices.Contains(others, identityFile):
		return false, nil
	case slices.Contains(others, logFile) || slices.Contains(others, snapshotFile):
		return false, unreadable(f.path, identityFile, fs.ErrNotExist)
	}
	return false, fmt.Errorf("data directory %s is not empty and not Tally's (it holds %q); choose an empty one with --data", f.path, slices.Min(others))
}

func isLeftover(name string) bool {
	return name == logFile+stagedSuffix || name == snapshotFile+stagedSuffix || name == identityFile+tempSuffix ||
		strings.HasPrefix(name, snapshotFile+"-") && strings.HasSuffix(name, tempSuffix)
}

// tidy removes the leftovers. It is put off until the node writes, so that opening changes nothing.
func (f *folder) tidy() {
	f.tidied.Do(func() {
		for _, name := range f.leftovers {
			_ = os.Remove(f.file(name)) // one that stays costs only space
		}
	})
}

// rename moves a synced file into place, durably.
func (f *folder) rename(from, to string) error {
	if err := os.Rename(f.file(from), f.file(to)); err != nil {
		return err
	}
	return f.handle.Sync()
}

// syncAncestors makes the path to a new directory durable. An ancestor that
// can't be read or synced is not one that we made.
func (f *folder) syncAncestors() error {
	path, err := filepath.Abs(f.path)
	for err == nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		err = syncPath(path)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EROFS) || errors.Is(err, errors.ErrUnsupported) {
			return nil
		}
	}
	return err
}
