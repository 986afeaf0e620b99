// Package archive keeps backups in a folder or an S3 bucket. Either holds a backup whole or not at all.
package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"tally/internal/disk"
)

// Folder is the path of a directory of backups. It is made when the first one is put there.
type Folder string

// Place gives the path of a backup.
func (f Folder) Place(name string) string { return filepath.Join(string(f), name) }

// Put writes a backup as WriteFile does.
func (f Folder) Put(_ context.Context, name string, _ int64, write func(io.Writer) error) error {
	if err := (disk.Real{}).MakeDir(string(f)); err != nil {
		return err
	}
	return WriteFile(f.Place(name), write)
}

// WriteFile gives path all that write writes, durably and for its owner alone, or leaves it as it was.
func WriteFile(path string, write func(io.Writer) error) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder.Name()), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := write(file); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return folder.Sync()
}

// List returns the regular files whose names start with prefix.
func (f Folder) List(_ context.Context, prefix string) (names []string, err error) {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		if entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), prefix) {
			names = append(names, entry.Name())
		}
	}
	return names, unlessMissing(err)
}

// Remove deletes a file if it is there.
func (f Folder) Remove(_ context.Context, name string) error {
	return unlessMissing(os.Remove(f.Place(name)))
}

// RemoveUnfinished deletes drafts. renameio names one with a dot, the final name and some digits.
func (f Folder) RemoveUnfinished(ctx context.Context, prefix string, unwanted func(name string) bool) error {
	drafts, err := f.List(ctx, "."+prefix)
	for _, draft := range drafts {
		if name := strings.TrimRight(draft[1:], "0123456789"); name != draft[1:] && unwanted(name) {
			err = errors.Join(err, f.Remove(ctx, draft))
		}
	}
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
