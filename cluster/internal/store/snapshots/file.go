package snapshots

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store/folder"
	"tally/cluster/internal/store/ledgerdb"
	"tally/internal/disk"
	"tally/snapshot"
)

const (
	maxHeaderBytes = 64 << 10
	// syncEveryBytes keeps a large snapshot from piling up in the page cache,
	// where its one great sync would hold up the log's.
	syncEveryBytes = 1 << 20
)

// A header is the checked line that precedes the stream in the file.
type header struct {
	Index              uint64   `json:"index"`
	Term               uint64   `json:"term"`
	Servers            []server `json:"servers"`
	ConfigurationIndex uint64   `json:"configuration_index"`
}

type server struct {
	Suffrage raft.ServerSuffrage `json:"suffrage"`
	ID       raft.ServerID       `json:"id"`
	Address  raft.ServerAddress  `json:"address"`
}

func idOf(index, term uint64) string { return fmt.Sprintf("%d-%d", term, index) }

// contents is what a file holds.
type contents struct {
	meta                      raft.SnapshotMeta // without a Size
	listing                   ledgerdb.Listing
	streamOffset, streamBytes int64
}

// check reads a whole file: the header, the listing of the ledger's checkpoint if there is one, and the stream.
func check(file io.ReaderAt) (c contents, err error) {
	in := bufio.NewReaderSize(io.NewSectionReader(file, 0, math.MaxInt64), maxHeaderBytes)
	line, err := in.ReadSlice('\n')
	if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
		err = folder.ErrCutOff
	}
	if err != nil {
		return c, err
	}
	h, err := folder.DecodeLine[header](line)
	if err != nil {
		return c, err
	}
	if c.listing, err = ledgerdb.ReadListing(in); err != nil {
		return c, err
	}
	c.streamOffset = int64(len(line)) + c.listing.Bytes
	stream := io.NewSectionReader(file, c.streamOffset, math.MaxInt64-c.streamOffset)
	if err := snapshot.Verify(stream); err != nil {
		return c, err
	}
	c.meta = raft.SnapshotMeta{Version: raft.SnapshotVersionMax, ID: idOf(h.Index, h.Term), Index: h.Index, Term: h.Term, ConfigurationIndex: h.ConfigurationIndex}
	for _, member := range h.Servers {
		c.meta.Configuration.Servers = append(c.meta.Configuration.Servers, raft.Server(member))
	}
	c.streamBytes, err = stream.Seek(0, io.SeekCurrent)
	return c, err
}

// A draft is a file being written.
type draft struct {
	disk.File
	unsyncedBytes int
}

func newDraft(f *folder.Folder, name string, meta raft.SnapshotMeta) (*draft, error) {
	h := header{Index: meta.Index, Term: meta.Term, ConfigurationIndex: meta.ConfigurationIndex}
	for _, member := range meta.Configuration.Servers {
		h.Servers = append(h.Servers, server(member))
	}
	line, err := folder.EncodeLine(h)
	if err != nil {
		return nil, err
	}
	file, err := f.Create(name)
	if err != nil {
		return nil, err
	}
	if _, err := file.Write(line); err != nil {
		_, _ = file.Close(), f.Remove(name)
		return nil, err
	}
	return &draft{File: file}, nil
}

func (d *draft) Write(data []byte) (int, error) {
	n, err := d.File.Write(data)
	if d.unsyncedBytes += n; err == nil && d.unsyncedBytes >= syncEveryBytes {
		d.unsyncedBytes, err = 0, d.Sync()
	}
	return n, err
}

// Create makes a synced and checked file from a checkpoint, which may be nil, and the stream that write gives.
func Create(f *folder.Folder, name string, meta raft.SnapshotMeta, ledger *ledgerdb.Checkpoint, write func(io.Writer) error) error {
	d, err := newDraft(f, name, meta)
	if err != nil {
		return err
	}
	defer d.Close()
	if err := ledger.WriteListing(d); err != nil {
		return err
	}
	if err := write(d); err != nil {
		return err
	}
	if err := d.Sync(); err != nil {
		return err
	}
	_, err = check(d)
	return err
}
