package ledgerdb

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const checkpointDir = "checkpoint"

// A Checkpoint is the ledger at one log position. It never changes, and holds its tables until it is released.
// A nil one is a ledger that has never held anything.
type Checkpoint struct {
	files  *Files
	small  []smallFile
	tables []listedTable
	// tail is the last batches. The tables may hold the first of them already, which does no harm:
	// each key still ends up as its last write left it.
	tail [][]byte
}

// A smallFile is Pebble's manifest, its options or a marker.
type smallFile struct {
	name    string
	content []byte
}

type listedTable struct {
	pebbleName string
	*table
}

// Prepare spares the next Checkpoint any wait for the disk. It flushes what has been written so far, and keeps a copy
// of later writes until Checkpoint or done is called. It may run beside the goroutine that uses the store.
func (s *Store) Prepare(ctx context.Context) (done func(), err error) {
	s.applying.Lock()
	s.recording, s.tail = true, nil
	db := s.db
	s.applying.Unlock()
	if db != nil {
		err = db.flush(ctx)
	}
	if err != nil {
		s.takeTail()
		return nil, err
	}
	return func() { s.takeTail() }, nil
}

func (s *Store) takeTail() (tail [][]byte, prepared bool) {
	s.applying.Lock()
	defer s.applying.Unlock()
	tail, prepared = s.tail, s.recording
	s.tail, s.recording = nil, false
	return tail, prepared
}

func (db *database) flush(ctx context.Context) error {
	if err := db.enter(); err != nil {
		return err
	}
	flushed, err := db.AsyncFlush()
	db.leave()
	if err != nil {
		return db.checked(err)
	}
	select {
	case <-flushed:
		return nil
	case <-db.closed:
		return db.whyEnded()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Checkpoint freezes the store between two entries. It waits for a flush, unless Prepare has returned before.
// Once the last entry is committed, it may run beside reads. It must not be called while Prepare runs.
func (s *Store) Checkpoint() (*Checkpoint, error) {
	if s.applyBatch(); s.err != nil || s.db == nil { // Commit would close the iterator under a look-up
		return nil, s.err
	}
	tail, prepared := s.takeTail()
	if !prepared {
		if err := s.db.flush(context.Background()); err != nil {
			return nil, err
		}
	}
	if err := s.db.enter(); err != nil {
		return nil, err
	}
	defer s.db.leave()
	c := &Checkpoint{files: s.files, tail: tail}
	err := s.db.Checkpoint(checkpointDir)
	if err == nil {
		err = c.takeFrom(s.db.fs)
	}
	if err != nil {
		return nil, s.db.checked(err)
	}
	return c, nil
}

// takeFrom moves what Pebble has made out of its file system.
func (c *Checkpoint) takeFrom(fs *fileSystem) error {
	names, err := fs.List(checkpointDir)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		path := fs.PathJoin(checkpointDir, name)
		if t := fs.unlink(path); t != nil {
			c.tables = append(c.tables, listedTable{name, t})
			continue
		}
		file, err := fs.Open(path)
		if err != nil {
			return err
		}
		content, err := io.ReadAll(file)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
		c.small = append(c.small, smallFile{name, content})
	}
	return fs.RemoveAll(checkpointDir)
}

// Open gives a store that starts as the checkpoint, which it leaves as it is. It reads no table whole.
func (f *Files) Open(c *Checkpoint) (*Store, error) {
	s := f.NewStore()
	if c == nil {
		return s, nil
	}
	fs := newFileSystem(f)
	err := c.copyTo(fs)
	if err != nil {
		err = f.failRead(wholeLedger, err)
		fs.releaseAll()
		return nil, err
	}
	if s.db, err = openDatabase(fs, true); err != nil {
		return nil, err
	}
	for _, repr := range c.tail {
		var batch pebble.Batch
		if err = s.db.checked(batch.SetRepr(bytes.Clone(repr))); err == nil {
			err = s.apply(&batch)
		}
		if err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (c *Checkpoint) copyTo(fs *fileSystem) error {
	if err := fs.MkdirAll(liveDir, 0o700); err != nil {
		return err
	}
	files := slices.Clone(c.small)
	for _, t := range c.tables {
		c.files.hold(t.table)
		fs.link(fs.PathJoin(liveDir, t.pebbleName), t.table)
		files = append(files, smallFile{name: t.pebbleName})
	}
	for _, small := range files {
		file, err := fs.FS.Create(fs.PathJoin(liveDir, small.name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		_, err = file.Write(bytes.Clone(small.content)) // Pebble's files may change what they are given
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (c *Checkpoint) listed() []listedTable {
	if c == nil {
		return nil
	}
	return c.tables
}

// Hold adds a holder, who must call Release.
func (c *Checkpoint) Hold() {
	for _, t := range c.listed() {
		c.files.hold(t.table)
	}
}

// Release removes the tables that nothing else holds, so it may wait for the disk.
func (c *Checkpoint) Release() {
	for _, t := range c.listed() {
		c.files.release(t.table)
	}
}

// Lists reports whether name is that of one of the checkpoint's tables.
func (c *Checkpoint) Lists(name string) bool {
	return slices.ContainsFunc(c.listed(), func(t listedTable) bool { return t.name == name })
}

// TableBytes is the size of the checkpoint's tables.
func (c *Checkpoint) TableBytes() (bytes int64) {
	for _, t := range c.listed() {
		bytes += t.bytes
	}
	return bytes
}

// ReplacedBytes is the size of the tables that compaction has replaced, and that only this checkpoint keeps on disk.
func (c *Checkpoint) ReplacedBytes() (bytes int64) {
	if c == nil {
		return 0
	}
	c.files.mu.Lock()
	defer c.files.mu.Unlock()
	for _, t := range c.tables {
		if t.holders == 1 {
			bytes += t.bytes
		}
	}
	return bytes
}
