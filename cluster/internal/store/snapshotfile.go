package store

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"

	"github.com/hashicorp/raft"

	"tally/snapshot"
)

const (
	maxSnapshotHeaderBytes = 64 << 10
	// syncEveryBytes keeps a large snapshot from piling up in the page cache,
	// where its one great sync would hold up the log's.
	syncEveryBytes = 1 << 20
)

// A snapshotHeader is the checked line that precedes the stream in the snapshot file.
type snapshotHeader struct {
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

func newSnapshotHeader(at position, configuration raft.Configuration, configurationIndex uint64) snapshotHeader {
	header := snapshotHeader{Index: at.Index, Term: at.Term, ConfigurationIndex: configurationIndex}
	for _, s := range configuration.Servers {
		header.Servers = append(header.Servers, server(s))
	}
	return header
}

// A storedSnapshot describes a snapshot file that has been checked.
type storedSnapshot struct {
	snapshotHeader
	streamOffset, streamBytes int64
}

func (s storedSnapshot) position() position { return position{s.Index, s.Term} }

func (s storedSnapshot) meta() *raft.SnapshotMeta {
	meta := &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: s.position().id(), Index: s.Index, Term: s.Term,
		ConfigurationIndex: s.ConfigurationIndex, Size: s.streamBytes,
	}
	for _, member := range s.Servers {
		meta.Configuration.Servers = append(meta.Configuration.Servers, raft.Server(member))
	}
	return meta
}

// checkSnapshot reads a whole snapshot file.
func checkSnapshot(file io.ReaderAt) (s storedSnapshot, err error) {
	line, err := bufio.NewReader(io.NewSectionReader(file, 0, maxSnapshotHeaderBytes)).ReadBytes('\n')
	if errors.Is(err, io.EOF) {
		return s, errCutOff
	}
	s.streamOffset = int64(len(line))
	if err == nil {
		line, err = checkLine(line)
	}
	if err == nil {
		err = json.Unmarshal(line, &s.snapshotHeader)
	}
	if err != nil {
		return s, err
	}
	stream := io.NewSectionReader(file, s.streamOffset, math.MaxInt64-s.streamOffset)
	if err := snapshot.Verify(stream); err != nil {
		return s, err
	}
	s.streamBytes, err = stream.Seek(0, io.SeekCurrent)
	return s, err
}

// A draft is a snapshot file being written.
type draft struct {
	file          *os.File
	unsyncedBytes int
}

func newDraft(path string, header snapshotHeader) (*draft, error) {
	line, err := encodeLine(header)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	d := &draft{file: file}
	if _, err := d.Write(line); err != nil {
		d.discard()
		return nil, err
	}
	return d, nil
}

func (d *draft) Write(data []byte) (int, error) {
	n, err := d.file.Write(data)
	if d.unsyncedBytes += n; err == nil && d.unsyncedBytes >= syncEveryBytes {
		d.unsyncedBytes, err = 0, d.file.Sync()
	}
	return n, err
}

// discard closes the file and removes it, unless it has been moved into place.
func (d *draft) discard() {
	_ = d.file.Close()
	_ = os.Remove(d.file.Name())
}
