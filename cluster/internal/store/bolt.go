package store

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const (
	lockTimeout  = 100 * time.Millisecond // without one, bbolt waits for ever
	closeTimeout = 2 * time.Second
)

var errBadPage = errors.New("a bad page")

// A boltFile is raft-boltdb with a checksum on each entry and errors in place
// of panics. One goroutine at a time may write.
type boltFile struct {
	store  *raftboltdb.BoltStore
	tx     uint64 // ID of the last committed transaction, which raft-boltdb doesn't tell
	chunks chunkEnds
}

func boltOptions() *bbolt.Options {
	return &bbolt.Options{
		Timeout:        lockTimeout,
		PageSize:       pageBytes,
		NoFreelistSync: true, // the list is rebuilt at open, which saves its pages in each commit
		FreelistType:   bbolt.FreelistMapType,
		NoStatistics:   true,
	}
}

func createBolt(path string, first head) error {
	store, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: boltOptions()})
	if err != nil {
		return err
	}
	file := &boltFile{store: store}
	if file.tx, err = checkPages(path); err == nil {
		err = file.put(first, nil)
	}
	return errors.Join(err, file.close())
}

func openBolt(path string) (*boltFile, error) {
	tx, err := checkPages(path)
	if err != nil {
		return nil, err
	}
	// raft-boltdb commits a transaction at each open unless it finds ReadOnly set
	// afterwards. bbolt has made up its mind by the time it opens the file.
	options := boltOptions()
	options.OpenFile = func(name string, flag int, mode os.FileMode) (*os.File, error) {
		options.ReadOnly = true
		return os.OpenFile(name, flag, mode)
	}
	file := &boltFile{tx: tx}
	return file, guard(func() (err error) {
		file.store, err = raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
		return err
	})
}

// close gives up on a sync that hangs and on a lock that a panic left held.
func (b *boltFile) close() error {
	closed := make(chan error, 1)
	go func() { closed <- guard(b.store.Close) }()
	select {
	case err := <-closed:
		return err
	case <-time.After(closeTimeout):
		return errors.New("the log did not close in time")
	}
}

// guard turns bbolt's panics, and faults in its memory map, into errBadPage.
func guard(call func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = fmt.Errorf("%w, cut off or unreadable", errBadPage)
		default:
			err = fmt.Errorf("%w (%.200s)", errBadPage, fmt.Sprint(cause))
		}
	}()
	return call()
}

// put stores entries and the head that covers them in one synced transaction.
func (b *boltFile) put(h head, entries []*raft.Log) error {
	h.LastTx = max(h.LastTx, b.tx+1)
	stored := make([]*raft.Log, 0, len(entries)+1)
	for _, entry := range entries {
		if len(entry.Data) > maxEntryBytes {
			return fmt.Errorf("entry %d is past the limit of %d bytes", entry.Index, maxEntryBytes)
		}
		stored = appendPieces(stored, entry)
		b.chunks.note(entry)
	}
	stored = appendPieces(stored, &raft.Log{Index: headIndex, Data: h.encode()})
	b.tx++
	return guard(func() error { return b.store.StoreLogs(stored) })
}

// get reads an entry that must be there.
func (b *boltFile) get(index uint64, entry *raft.Log) error {
	err := guard(func() error { return readPieces(b.store, index, entry) })
	switch {
	case err == nil:
		return nil
	case index == headIndex:
		return fmt.Errorf("the record of the vote and the log's extent: %w", err)
	}
	return fmt.Errorf("entry %d: %w", index, err)
}

func (b *boltFile) head() (head, error) {
	var entry raft.Log
	if err := b.get(headIndex, &entry); err != nil {
		return head{}, err
	}
	h, err := decodeHead(entry.Data)
	if err == nil && h.LastTx < b.tx {
		err = errors.New("its last transaction is missing")
	}
	h.LastTx = 0
	return h, err
}
