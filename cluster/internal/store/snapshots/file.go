package snapshots

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store/folder"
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

// check reads a whole file, and returns what it holds and where its stream starts.
func check(file io.ReaderAt) (meta raft.SnapshotMeta, streamOffset int64, err error) {
	line, err := bufio.NewReader(io.NewSectionReader(file, 0, maxHeaderBytes)).ReadBytes('\n')
	if errors.Is(err, io.EOF) {
		err = folder.ErrCutOff
	}
	if err != nil {
		return meta, 0, err
	}
	h, err := folder.DecodeLine[header](line)
	if err != nil {
		return meta, 0, err
	}
	streamOffset = int64(len(line))
	stream := io.NewSectionReader(file, streamOffset, math.MaxInt64-streamOffset)
	if err := snapshot.Verify(stream); err != nil {
		return meta, 0, err
	}
	meta = raft.SnapshotMeta{Version: raft.SnapshotVersionMax, ID: idOf(h.Index, h.Term), Index: h.Index, Term: h.Term, ConfigurationIndex: h.ConfigurationIndex}
	for _, member := range h.Servers {
		meta.Configuration.Servers = append(meta.Configuration.Servers, raft.Server(member))
	}
	meta.Size, err = stream.Seek(0, io.SeekCurrent)
	return meta, streamOffset, err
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

// Create makes a synced and checked file from the stream that write gives.
func Create(f *folder.Folder, name string, meta raft.SnapshotMeta, write func(io.Writer) error) error {
	d, err := newDraft(f, name, meta)
	if err != nil {
		return err
	}
	defer d.Close()
	if err := write(d); err != nil {
		return err
	}
	if err := d.Sync(); err != nil {
		return err
	}
	_, _, err = check(d)
	return err
}
