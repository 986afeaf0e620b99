package ledgerdb

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"tally/cluster/internal/store/folder"
	"tally/internal/wire"
	"tally/snapshot"
)

// A checkpoint is written as its listing: the magic, a length, and a snapshot stream of that length.
// Between nodes the listing is followed by the tables that it names.
const (
	magic       = "TALLYLDG"
	prefixBytes = len(magic) + 8

	// checkedAtStartBytes of the tables are read before the node serves, and Scrub reads the rest.
	checkedAtStartBytes = 8 << 20
)

// The first byte of a listing's records.
const (
	recordSmallFile byte = iota + 1
	recordTable
	recordBatch
)

// WriteListing writes all of the checkpoint but its tables' content. A nil one writes nothing.
func (c *Checkpoint) WriteListing(w io.Writer) error {
	if c == nil {
		return nil
	}
	out := bytes.NewBuffer(binary.BigEndian.AppendUint64([]byte(magic), 0))
	stream := snapshot.NewWriter(out) // Close reports what Add would
	for _, small := range c.small {
		_ = stream.Add(wire.AppendBytes(wire.AppendString([]byte{recordSmallFile}, small.name), small.content))
	}
	for _, t := range c.tables {
		record := wire.AppendString(wire.AppendString([]byte{recordTable}, t.pebbleName), t.name)
		_ = stream.Add(wire.AppendUint(wire.AppendUint(record, uint64(t.bytes)), uint64(t.sum)))
	}
	for _, batch := range c.tail {
		_ = stream.Add(wire.AppendBytes([]byte{recordBatch}, batch))
	}
	if err := stream.Close(); err != nil {
		return err
	}
	binary.BigEndian.PutUint64(out.Bytes()[len(magic):], uint64(out.Len()-prefixBytes))
	_, err := out.WriteTo(w)
	return err
}

// A Listing is a checkpoint that has been decoded, and holds no tables yet.
type Listing struct {
	checkpoint *Checkpoint
	Bytes      int64 // that it took; 0 if there was none
}

// ReadListing takes a listing from in, if that begins with one.
func ReadListing(in *bufio.Reader) (Listing, error) {
	prefix, err := in.Peek(prefixBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return Listing{}, err
	} else if err != nil || string(prefix[:len(magic)]) != magic {
		return Listing{}, nil
	}
	length := int64(min(binary.BigEndian.Uint64(prefix[len(magic):]), math.MaxInt64/2))
	_, _ = in.Discard(prefixBytes) // they are buffered
	c := &Checkpoint{}
	stream, err := snapshot.NewReader(io.LimitReader(in, length))
	for err == nil {
		var record []byte
		if record, err = stream.Next(); err == nil {
			err = c.load(record)
		}
	}
	if !errors.Is(err, io.EOF) {
		return Listing{}, err
	}
	return Listing{c, int64(prefixBytes) + length}, nil
}

func (c *Checkpoint) load(record []byte) error {
	in := wire.NewReader(record)
	switch in.Byte() {
	case recordSmallFile:
		c.small = append(c.small, smallFile{in.Text(), bytes.Clone(in.Bytes())})
	case recordTable:
		t := listedTable{in.Text(), &table{name: in.Text(), bytes: int64(in.Uint()), sum: uint32(in.Uint())}}
		if c.tables = append(c.tables, t); !IsTable(t.name) || t.bytes <= 0 {
			in.Fail()
		}
	case recordBatch:
		c.tail = append(c.tail, bytes.Clone(in.Bytes()))
	default:
		in.Fail()
	}
	return in.Finish()
}

// Load takes up the tables of the listing that a start has found. Each must be there, whole, and the right one.
func (f *Files) Load(listing Listing) (*Checkpoint, error) {
	c, unchecked := listing.checkpoint, int64(checkedAtStartBytes)
	if c == nil {
		return nil, nil
	}
	c.files = f
	for _, t := range c.tables {
		t.finished.Store(true)
		f.add(t.table)
		_, err := f.readAt(t.table, nil, 0)
		if err == nil && t.bytes <= unchecked {
			unchecked -= t.bytes
			_, err = io.Copy(io.Discard, &checkedReader{files: f, table: t.table})
		}
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Tables reads the content of all tables, for Receive. At a damaged one it stops the node, and fails.
func (c *Checkpoint) Tables() io.Reader {
	var readers []io.Reader
	for _, t := range c.listed() {
		readers = append(readers, &checkedReader{files: c.files, table: t.table})
	}
	return io.MultiReader(readers...)
}

// Receive stores the tables that follow another node's listing, under new names.
func (f *Files) Receive(listing Listing, in io.Reader) (*Checkpoint, error) {
	sent := listing.checkpoint
	if sent == nil {
		return nil, nil
	}
	c := &Checkpoint{files: f, small: sent.small, tail: sent.tail}
	for _, t := range sent.tables {
		if err := c.receive(t, in); err != nil {
			c.Release()
			return nil, fmt.Errorf("receiving %s: %w", t.name, err)
		}
	}
	return c, nil
}

func (c *Checkpoint) receive(sent listedTable, in io.Reader) error {
	w, err := c.files.createTable()
	if err != nil {
		return err
	}
	c.tables = append(c.tables, listedTable{sent.pebbleName, w.draft.table})
	_, err = io.CopyN(w, in, sent.bytes)
	if err = errors.Join(err, w.Close()); err == nil && w.draft.table.sum != sent.sum {
		err = folder.ErrChecksum
	}
	return err
}
