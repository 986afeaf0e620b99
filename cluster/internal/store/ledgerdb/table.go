package ledgerdb

import (
	"bufio"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"strings"
	"sync/atomic"

	"tally/cluster/internal/store/folder"
	"tally/internal/disk"
)

const (
	tablePrefix = "ledger-"
	idBytes     = 8
	bufferBytes = 64 << 10
	// syncEveryBytes keeps a table from piling up in the page cache, where its one great sync would hold up the log's.
	syncEveryBytes = 1 << 20
)

var (
	errOtherFile = errors.New("it is not the file that was stored under this name")
	errNoRoom    = errors.New("the disk has no room for a table of the ledger")
)

// A table is a file that holds one of Pebble's tables, and then its own name. The name is random,
// so a sound table from elsewhere can't pass for this one.
type table struct {
	name     string
	bytes    int64       // without the name
	sum      uint32      // their CRC-32C
	finished atomic.Bool // it is synced, and the fields above are final
	holders  int
}

// IsTable reports whether name is that of one of the ledger's files.
func IsTable(name string) bool {
	digits, found := strings.CutPrefix(name, tablePrefix)
	id, err := hex.DecodeString(digits)
	return found && err == nil && len(id) == idBytes
}

// openTable checks that a table is there, whole, and the right one. Its errors name the file and the remedy.
func (f *Files) openTable(t *table) (disk.File, error) {
	file, err := f.folder.Open(t.name)
	if err != nil {
		return nil, f.failRead(t.name, err)
	}
	name := make([]byte, len(t.name)+1)
	n, err := file.ReadAt(name, t.bytes)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
	case n < len(t.name):
		err = folder.ErrCutOff
	case string(name[:n]) != t.name:
		err = errOtherFile
	default:
		return file, nil
	}
	_ = file.Close()
	return nil, f.failRead(t.name, err)
}

// readAt reads from a table that the caller holds.
func (f *Files) readAt(t *table, data []byte, offset int64) (n int, err error) {
	file := f.handles.take(t)
	if file == nil {
		if file, err = f.openTable(t); err != nil {
			return 0, err
		}
	}
	defer f.handles.put(t, file)
	if n, err = file.ReadAt(data, offset); n == len(data) {
		return n, nil
	} else if errors.Is(err, io.EOF) {
		err = folder.ErrCutOff
	}
	return 0, f.failRead(t.name, err)
}

// A checkedReader reads a whole table. It withholds the end of one that is damaged.
type checkedReader struct {
	files  *Files
	table  *table
	offset int64
	sum    uint32
}

func (r *checkedReader) Read(data []byte) (int, error) {
	if r.offset == r.table.bytes {
		return 0, io.EOF
	}
	n, err := r.files.readAt(r.table, data[:min(int64(len(data)), r.table.bytes-r.offset)], r.offset)
	sum := crc32.Update(r.sum, folder.Castagnoli, data[:n])
	if r.offset+int64(n) == r.table.bytes && sum != r.table.sum {
		return 0, r.files.failRead(r.table.name, folder.ErrChecksum)
	}
	r.offset, r.sum = r.offset+int64(n), sum
	return n, err
}

// A tableWriter makes a table. Whoever created it holds the table.
type tableWriter struct {
	*bufio.Writer
	draft tableDraft
}

// A tableDraft is the file under a tableWriter's buffer.
type tableDraft struct {
	files         *Files
	table         *table
	file          disk.File
	unsyncedBytes int
}

func (f *Files) createTable() (*tableWriter, error) {
	if err := f.folder.Err(); err != nil {
		return nil, f.fail(err)
	}
	id := make([]byte, idBytes)
	_, _ = rand.Read(id) // it never fails
	t := &table{name: tablePrefix + hex.EncodeToString(id)}
	file, err := f.folder.Create(t.name)
	if err != nil {
		return nil, f.fail(f.folder.Unwritable(err))
	}
	f.add(t)
	w := &tableWriter{draft: tableDraft{files: f, table: t, file: file}}
	w.Writer = bufio.NewWriterSize(&w.draft, bufferBytes)
	return w, nil
}

func (d *tableDraft) Write(data []byte) (int, error) {
	f := d.files
	if f.room(int64(len(data))) != nil {
		return 0, errNoRoom
	}
	n, err := d.file.Write(data)
	d.table.bytes += int64(n)
	d.table.sum = crc32.Update(d.table.sum, folder.Castagnoli, data[:n])
	f.writtenBytes.Add(int64(n))
	f.diskBytes.Add(int64(n))
	if d.unsyncedBytes += n; err == nil && d.unsyncedBytes >= syncEveryBytes {
		d.unsyncedBytes, err = 0, d.file.Sync()
	}
	if err != nil {
		return n, f.fail(f.folder.Unwritable(err))
	}
	return n, nil
}

// Close finishes the table and syncs it, but not the directory.
func (w *tableWriter) Close() error {
	d := &w.draft
	defer d.file.Close()
	if err := w.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(d.file, d.table.name)
	if err == nil {
		err = d.file.Sync()
	}
	if err != nil {
		return d.files.fail(d.files.folder.Unwritable(err))
	}
	d.table.finished.Store(true)
	return nil
}
