package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

var errClosed = errors.New("snapshot writer is closed")

// A Writer packs records into a stream. Equal records give equal bytes.
type Writer struct {
	out   io.Writer
	block []byte // room for the length, then a payload that is never full between calls
	sum   uint32
	begun bool  // the header is out
	err   error // once set, nothing more is written, so a stream with a hole gets no trailer
}

// NewWriter starts a stream on w, which needs no buffering of its own.
func NewWriter(w io.Writer) *Writer {
	return &Writer{out: w, block: make([]byte, wordBytes, maxBlockBytes)}
}

// Add appends a copy of record. After an error, every call fails.
func (w *Writer) Add(record []byte) error {
	if w.err == nil && len(record) < moreDigits && len(w.block)+1+len(record) < wordBytes+maxPayloadBytes {
		w.block = append(append(w.block, byte(len(record))), record...)
		return nil
	}
	if w.err == nil && len(record) > MaxRecordBytes {
		w.err = fmt.Errorf("snapshot record of %d bytes is over the limit of %d", len(record), MaxRecordBytes)
	}
	var length [binary.MaxVarintLen32]byte
	w.pack(binary.AppendUvarint(length[:0], uint64(len(record))))
	w.pack(record)
	return w.err
}

// Close ends the stream with its trailer. It doesn't close the underlying writer.
func (w *Writer) Close() error {
	if len(w.block) > wordBytes {
		w.flush()
	}
	w.flush()
	err := w.err
	if err == nil {
		w.err = errClosed
	}
	return err
}

func (w *Writer) pack(data []byte) {
	for len(data) > 0 && w.err == nil {
		room := wordBytes + maxPayloadBytes - len(w.block)
		n := min(room, len(data))
		w.block, data = append(w.block, data[:n]...), data[n:]
		if n == room {
			w.flush()
		}
	}
}

// flush writes the block in hand; an empty one is the trailer.
func (w *Writer) flush() {
	if !w.begun {
		w.begun = true
		w.writeSummed(binary.BigEndian.AppendUint32([]byte(magic), formatVersion))
	}
	binary.BigEndian.PutUint32(w.block, uint32(len(w.block)-wordBytes))
	w.writeSummed(w.block)
	w.block = w.block[:wordBytes]
}

func (w *Writer) writeSummed(data []byte) {
	if w.err == nil {
		w.sum = crc32.Update(w.sum, castagnoli, data)
		_, w.err = w.out.Write(binary.BigEndian.AppendUint32(data, w.sum))
	}
}
