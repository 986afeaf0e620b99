package folder

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const maxLineBytes = 1 << 20

// Castagnoli is the table of CRC-32C, the checksum of all files.
var Castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Owner gives the number that binds a file to its node.
func Owner(nodeID string) uint32 { return crc32.Checksum([]byte(nodeID), Castagnoli) }

// EncodeLine gives value as one checked line: JSON, a space, its CRC-32C in hex, and a newline.
func EncodeLine[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value)
	if text = append(text, lineEnd(text)...); len(text) > maxLineBytes {
		err = fmt.Errorf("a line is over %d bytes", maxLineBytes)
	}
	return text, err
}

// DecodeLine reads a checked line. If its checksum is right, the fields that fit are set even if others don't.
func DecodeLine[T any](line []byte) (value T, err error) {
	text := line[:max(bytes.LastIndexByte(line, ' '), 0)]
	if string(line[len(text):]) != lineEnd(text) {
		return value, ErrChecksum
	}
	err = json.Unmarshal(text, &value)
	return value, err
}

func lineEnd(text []byte) string { return fmt.Sprintf(" %08x\n", crc32.Checksum(text, Castagnoli)) }

// ReadLine reads a file that is one checked line.
func ReadLine[T any](f *Folder, name string) (value T, err error) {
	file, err := f.Open(name)
	if err != nil {
		return value, err
	}
	defer file.Close()
	line, err := io.ReadAll(io.NewSectionReader(file, 0, maxLineBytes))
	if err != nil {
		return value, err
	}
	return DecodeLine[T](line)
}

// WriteLine replaces a file with one checked line, atomically and durably.
func WriteLine[T any](f *Folder, name string, value T) error {
	line, err := EncodeLine(value)
	if err != nil {
		return err
	}
	file, err := f.Create(name + TempSuffix)
	if err != nil {
		return err
	}
	if _, err = file.Write(line); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = f.Remove(name + TempSuffix)
		return err
	}
	return f.Replace(name+TempSuffix, name)
}
