package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"tally/snapshot"
)

// Causes of damage that several files have in common.
var (
	ErrChecksum  = errors.New("wrong checksum")
	ErrCutOff    = errors.New("the file is cut off")
	ErrOtherNode = errors.New("it belongs to another node")
)

// Unreadable explains why the named file can't be used, with the remedy.
func (f *Folder) Unreadable(name string, cause error) error {
	operation, _ := errors.AsType[*fs.PathError](cause)
	switch {
	case operation != nil && operation.Op == "sync":
		return f.Unwritable(cause)
	case errors.Is(cause, fs.ErrPermission):
		return Unusable(f.Path, cause)
	case errors.Is(cause, syscall.EMFILE), errors.Is(cause, syscall.ENFILE):
		return fmt.Errorf("cannot use data directory %s: %w; raise the limit on open files", f.Path, cause)
	case errors.Is(cause, snapshot.ErrNewerFormat):
		return fmt.Errorf("data directory %s: %w; run that version or a later one", f.Path, cause)
	case errors.Is(cause, fs.ErrNotExist):
		cause = errors.New("the file is missing")
	}
	return &Damage{Path: f.Path, File: name, Cause: oneLine{cause}}
}

// Damage is the error about a file that is not as the node wrote it.
type Damage struct {
	Path, File string
	Cause      error
}

func (d *Damage) Error() string {
	return fmt.Sprintf("data directory %s is damaged: %s: %v; move the directory aside and start the node empty with --join, or restore a backup",
		d.Path, d.File, d.Cause)
}

func (d *Damage) Unwrap() error { return d.Cause }

// Unwritable explains a write that the disk refused.
func (f *Folder) Unwritable(cause error) error { return unwritable(f.Path, cause) }

func unwritable(path string, cause error) error {
	return fmt.Errorf("cannot write to data directory %s: %w; free some space or repair the disk, then try again", path, oneLine{cause})
}

// Unusable explains why path can't be a data directory.
func Unusable(path string, cause error) error {
	if errors.Is(cause, syscall.EIO) || errors.Is(cause, syscall.ENOSPC) {
		return unwritable(path, cause)
	}
	return fmt.Errorf("cannot use data directory %s: %w; give --data a directory that this user may read and write", path, oneLine{cause})
}

// oneLine flattens joined errors and a library's panic text.
type oneLine struct{ error }

func (e oneLine) Error() string { return strings.ReplaceAll(e.error.Error(), "\n", ", ") }
func (e oneLine) Unwrap() error { return e.error }
