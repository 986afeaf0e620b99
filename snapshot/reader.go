package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A Reader hands out the records of a stream.
type Reader struct {
	in     io.Reader
	offset int64 // bytes taken from in
	sum    uint32
	block  []byte
	unread []byte // the rest of the current payload, whose checksum has held
	joined []byte // a record that spans blocks; it grows only as checked bytes arrive
	err    error
}

// NewReader checks the stream's header. The source needs no buffering.
func NewReader(r io.Reader) (*Reader, error) {
	reader := &Reader{in: r, block: make([]byte, maxBlockBytes)}
	header := reader.block[:headerBytes]
	if err := reader.fill(header); err != nil {
		return nil, err
	}
	if string(header[:len(magic)]) != magic {
		return nil, fmt.Errorf("%w: it does not begin as a Tally snapshot or backup does", ErrDamaged)
	}
	if err := reader.checkSum(header); err != nil {
		return nil, err
	}
	switch version := binary.BigEndian.Uint32(header[len(magic):]); {
	case version > formatVersion:
		return nil, fmt.Errorf("%w: it has format %d, and this build reads up to %d", ErrNewerFormat, version, formatVersion)
	case version == 0:
		return nil, reader.damage("format 0")
	}
	return reader, nil
}

// Next returns the next record, which is valid until the next call. It returns
// io.EOF only after a sound trailer with nothing behind it. An error of the
// source is passed on as it is. Every error is final.
func (r *Reader) Next() (record []byte, err error) {
	if r.err == nil {
		record, r.err = r.readRecord()
	}
	return record, r.err
}

// Verify reads a whole stream and returns nil if it is sound.
func Verify(r io.Reader) error {
	reader, err := NewReader(r)
	for err == nil {
		reader.skipShortRecords()
		_, err = reader.Next()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// shortRecord gives the size, with its length, of the record that payload begins with, provided that
// the length takes one byte and all of the record is there. Most records are like that. Otherwise it gives 0.
func shortRecord(payload []byte) int {
	if len(payload) == 0 || payload[0] >= moreDigits || int(payload[0]) >= len(payload) {
		return 0
	}
	return 1 + int(payload[0])
}

func (r *Reader) skipShortRecords() {
	unread := r.unread
	for size := shortRecord(unread); size > 0; size = shortRecord(unread) {
		unread = unread[size:]
	}
	r.unread = unread
}

func (r *Reader) readRecord() ([]byte, error) {
	if size := shortRecord(r.unread); size > 0 {
		return r.take(size)[1:], nil
	}
	if len(r.unread) == 0 {
		if err := r.readBlock(); err != nil {
			return nil, err
		}
	}
	length, err := r.readLength()
	if err != nil {
		return nil, err
	}
	if length <= len(r.unread) {
		return r.take(length), nil
	}
	r.joined = r.joined[:0]
	for len(r.joined) < length {
		if err := r.continueRecord(); err != nil {
			return nil, err
		}
		r.joined = append(r.joined, r.take(min(length-len(r.joined), len(r.unread)))...)
	}
	return r.joined, nil
}

// readLength reads a uvarint, which may span blocks.
func (r *Reader) readLength() (int, error) {
	length := 0
	for shift := 0; shift < 28; shift += 7 {
		if err := r.continueRecord(); err != nil {
			return 0, err
		}
		digit := r.take(1)[0]
		length |= int(digit&0x7f) << shift
		if digit < moreDigits && length <= MaxRecordBytes {
			return length, nil
		}
	}
	return 0, r.damage("a record over the size limit")
}

func (r *Reader) take(n int) []byte {
	taken := r.unread[:n:n]
	r.unread = r.unread[n:]
	return taken
}

// continueRecord makes sure of one unread byte, where the stream may not end.
func (r *Reader) continueRecord() error {
	if len(r.unread) > 0 {
		return nil
	}
	err := r.readBlock()
	if errors.Is(err, io.EOF) {
		return r.damage("a trailer inside a record")
	}
	return err
}

// readBlock loads the next payload, or returns io.EOF at a sound end.
func (r *Reader) readBlock() error {
	if err := r.fill(r.block[:wordBytes]); err != nil {
		return err
	}
	length := binary.BigEndian.Uint32(r.block)
	if length > maxPayloadBytes {
		return r.damage("a block over the size limit")
	}
	block := r.block[:wordBytes+length+wordBytes]
	if err := r.fill(block[wordBytes:]); err != nil {
		return err
	}
	if err := r.checkSum(block); err != nil {
		return err
	}
	if length > 0 {
		r.unread = block[wordBytes : wordBytes+length]
		return nil
	}
	if _, err := io.ReadFull(r.in, r.block[:1]); err != nil {
		return err
	}
	return r.damage("data behind the trailer")
}

func (r *Reader) fill(buffer []byte) error {
	n, err := io.ReadFull(r.in, buffer)
	r.offset += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return r.damage("cut off")
	}
	return err
}

// checkSum checks a header or block, which ends with its checksum.
func (r *Reader) checkSum(data []byte) error {
	end := len(data) - wordBytes
	r.sum = crc32.Update(r.sum, castagnoli, data[:end])
	if r.sum != binary.BigEndian.Uint32(data[end:]) {
		return r.damage("a wrong checksum")
	}
	return nil
}

func (r *Reader) damage(what string) error {
	return fmt.Errorf("%w: %s at byte %d", ErrDamaged, what, r.offset)
}
