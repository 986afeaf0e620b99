package ledgerdb

import (
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tally/cluster/internal/timing"
)

// fullDiskPause spaces out the attempts of a flush or compaction that finds no room.
const fullDiskPause = time.Second

// A fileSystem is what one Pebble sees. It is in memory, where an empty file stands for each table.
type fileSystem struct {
	vfs.FS
	files *Files

	mu    sync.Mutex
	links map[string]*table // by path; each holds its table
}

func newFileSystem(files *Files) *fileSystem {
	return &fileSystem{FS: vfs.NewMem(), files: files, links: map[string]*table{}}
}

func (fs *fileSystem) tableAt(path string) *table {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.links[path]
}

// link takes over the caller's hold on a table.
func (fs *fileSystem) link(path string, t *table) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.links[path] = t
}

// unlink hands the hold on a table to the caller. It gives nil for any other file.
func (fs *fileSystem) unlink(path string) *table {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	t := fs.links[path]
	delete(fs.links, path)
	return t
}

// releaseAll lets go of the tables, once Pebble is closed.
func (fs *fileSystem) releaseAll() {
	fs.mu.Lock()
	links := fs.links
	fs.links = map[string]*table{}
	fs.mu.Unlock()
	for _, t := range links {
		fs.files.release(t)
	}
}

func (fs *fileSystem) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(path, category)
	if err != nil || !strings.HasSuffix(path, ".sst") {
		return file, err
	}
	writer, err := fs.files.createTable()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	fs.link(path, writer.draft.table)
	return writtenTable{file, writer}, nil
}

func (fs *fileSystem) Open(path string, _ ...vfs.OpenOption) (vfs.File, error) {
	file, err := fs.FS.Open(path)
	if t := fs.tableAt(path); err == nil && t != nil {
		return readTable{file, fs.files, t}, nil
	}
	return file, err
}

func (fs *fileSystem) Stat(path string) (vfs.FileInfo, error) {
	info, err := fs.FS.Stat(path)
	if t := fs.tableAt(path); err == nil && t != nil {
		return tableInfo{info, t.bytes}, nil
	}
	return info, err
}

func (fs *fileSystem) Link(from, to string) error {
	err := fs.FS.Link(from, to)
	if t := fs.tableAt(from); err == nil && t != nil && fs.files.hold(t) {
		fs.link(to, t)
	}
	return err
}

func (fs *fileSystem) Remove(path string) error {
	if t := fs.unlink(path); t != nil {
		fs.files.release(t)
	}
	return fs.FS.Remove(path)
}

// A writtenTable ignores Pebble's syncs: its writer has its own.
type writtenTable struct {
	vfs.File
	writer *tableWriter
}

func (w writtenTable) Write(data []byte) (int, error) { return w.writer.Write(data) }

// Close is called after a failed write too.
func (w writtenTable) Close() error {
	err := w.writer.Close()
	if errors.Is(err, errNoRoom) {
		timing.SleepUnless(w.writer.draft.files.closed, fullDiskPause)
	}
	return errors.Join(err, w.File.Close())
}

type readTable struct {
	vfs.File
	files *Files
	table *table
}

func (r readTable) ReadAt(data []byte, offset int64) (int, error) {
	return r.files.readAt(r.table, data, offset)
}

func (r readTable) Stat() (vfs.FileInfo, error) {
	info, err := r.File.Stat()
	return tableInfo{info, r.table.bytes}, err
}

type tableInfo struct {
	vfs.FileInfo
	bytes int64
}

func (i tableInfo) Size() int64 { return i.bytes }
