// Package snapshot reads and writes the stream that Tally's snapshots and
// backups share: a versioned, checksummed sequence of opaque records.
//
// All integers are big-endian:
//
//	stream  = header block* trailer
//	header  = "TALLYSNP" version:u32 checksum:u32
//	block   = length:u32 payload checksum:u32     (1 to 65,536 bytes of payload)
//	trailer = 0:u32 checksum:u32
//
// The payloads, joined, hold the records, each a uvarint length and its bytes.
// A checksum is the CRC-32C of all that precedes it in the stream, earlier
// checksums left out, so it also proves its block's place. Every later version
// keeps the header as it is.
package snapshot

import (
	"errors"
	"hash/crc32"
)

// MaxRecordBytes is the size of the largest record.
const MaxRecordBytes = 64 << 20

var (
	// ErrDamaged is wrapped by every error about a stream that differs from what a Writer wrote.
	ErrDamaged = errors.New("damaged snapshot")
	// ErrNewerFormat is wrapped by the error about a sound header with a version above this build's.
	ErrNewerFormat = errors.New("snapshot written by a newer version of Tally")
)

const (
	magic         = "TALLYSNP"
	formatVersion = 1

	wordBytes       = 4 // a version, a length or a checksum
	headerBytes     = len(magic) + 2*wordBytes
	maxPayloadBytes = 64 << 10
	maxBlockBytes   = wordBytes + maxPayloadBytes + wordBytes

	moreDigits = 0x80 // the bit of a uvarint's byte that says that another follows
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)
