package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errChecksum = errors.New("wrong checksum")
)

// encodeLine gives value as one checked line: JSON, a space, its CRC-32C in hex, and a newline.
func encodeLine[T identityRecord | snapshotHeader](value T) ([]byte, error) {
	text, err := json.Marshal(value)
	return append(text, lineEnd(text)...), err
}

// checkLine returns a checked line's JSON.
func checkLine(line []byte) ([]byte, error) {
	text := line[:max(bytes.LastIndexByte(line, ' '), 0)]
	if string(line[len(text):]) != lineEnd(text) {
		return nil, errChecksum
	}
	return text, nil
}

func lineEnd(text []byte) string { return fmt.Sprintf(" %08x\n", crc32.Checksum(text, castagnoli)) }
