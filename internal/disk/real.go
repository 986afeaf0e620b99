package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"tally/internal/pagecache"
)

// Real is the machine's own file system.
type Real struct{}

// MakeDir syncs the parents even if the directory exists, since a killed process may have made it.
func (Real) MakeDir(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	path, err := filepath.Abs(path)
	for err == nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		err = syncPath(path)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EROFS) || errors.Is(err, errors.ErrUnsupported) {
			return nil // a parent that can't be read or synced is not one that we made
		}
	}
	return err
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// LockDir locks the directory itself, which leaves no file in a foreign one.
func (Real) LockDir(path string) (Dir, error) {
	handle, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(handle.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		err = unix.Access(path, unix.W_OK)
	}
	if err == nil {
		return realDir{handle}, nil
	}
	_ = handle.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, ErrLocked
	}
	return nil, err
}

type realDir struct{ *os.File }

func (d realDir) path(name string) string { return filepath.Join(d.Name(), name) }

func (d realDir) Names() (names []string, err error) {
	entries, err := os.ReadDir(d.Name())
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (d realDir) Open(name string) (File, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, err
	}
	return readOnlyFile{realFile{file}}, nil
}

func (d realDir) Create(name string) (File, error) {
	file, err := os.OpenFile(d.path(name), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	return realFile{file}, nil
}

func (d realDir) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }
func (d realDir) Remove(name string) error     { return os.Remove(d.path(name)) }

func (d realDir) FreeBytes() (uint64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(d.Name(), &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: d.Name(), Err: err}
	}
	return stat.Bavail * uint64(stat.Bsize), nil
}

type realFile struct{ *os.File }

func (f realFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// A readOnlyFile is synced only to vouch for what an earlier process left in it.
type readOnlyFile struct{ realFile }

func (f readOnlyFile) Sync() error { return pagecache.Settle(f.File) }
