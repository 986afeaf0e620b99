package link

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A frame is a tag byte, a big-endian uint32 length and that many bytes.
const (
	frameHeaderBytes = 5
	maxHelloBytes    = 4 << 10
	maxProbeBytes    = 256 << 10
	maxCallBytes     = 64 << 20 // only members get this far
)

func writeFrame(w io.Writer, tag byte, payload []byte) error {
	header := binary.BigEndian.AppendUint32(append(make([]byte, 0, frameHeaderBytes), tag), uint32(len(payload)))
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err := w.Write(payload)
	return err
}

// readFrame reads exactly one frame into memory of its own.
func readFrame(r io.Reader, maxBytes uint32) (tag byte, payload []byte, err error) {
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > maxBytes {
		return 0, nil, fmt.Errorf("frame of %d bytes is past the limit of %d", size, maxBytes)
	}
	payload = make([]byte, size)
	_, err = io.ReadFull(r, payload)
	return header[0], payload, err
}
