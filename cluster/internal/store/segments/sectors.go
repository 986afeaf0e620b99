package segments

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store/folder"
	"tally/internal/disk"
)

const (
	sectorBytes  = disk.SectorBytes
	headerBytes  = 20 // checksum:u32 sectors:u32 position:u64 ordinal:u32
	payloadBytes = sectorBytes - headerBytes

	maxEntryHeadBytes = 1 + 3*binary.MaxVarintLen64
)

var (
	little = binary.LittleEndian

	errMalformed = errors.New("a malformed append")
)

// A location says where an entry is.
type location struct {
	start         uint64 // the first sector of its append
	offset, bytes int    // within the append's payload
}

// An encoder lays an append out in sectors.
type encoder struct {
	sectors []byte
	offset  int // in the payload
}

func (e *encoder) write(data []byte) {
	e.offset += len(data)
	for len(data) > 0 {
		if len(e.sectors)%sectorBytes == 0 {
			e.sectors = append(e.sectors, make([]byte, headerBytes)...)
		}
		n := min(len(data), sectorBytes-len(e.sectors)%sectorBytes)
		e.sectors, data = append(e.sectors, data[:n]...), data[n:]
	}
}

func (e *encoder) writeNumbers(numbers ...uint64) {
	var buffer [binary.MaxVarintLen64]byte
	for _, number := range numbers {
		e.write(binary.AppendUvarint(buffer[:0], number))
	}
}

// SpaceFor returns the most that an entry adds to an append, in bytes on disk.
func SpaceFor(entry *raft.Log) int {
	return (maxEntryHeadBytes+len(entry.Extensions)+len(entry.Data))*sectorBytes/payloadBytes + 1
}

// encodeAppend gives the sectors of an append that begins at sector start and
// makes entries the log's end from index first on. It reuses buffer.
// AppendedAt, which only feeds a metric of raft's, is not kept.
func encodeAppend(buffer []byte, owner uint32, start, first uint64, entries []*raft.Log) ([]byte, []location) {
	space := 2 * sectorBytes
	for _, entry := range entries {
		space += SpaceFor(entry)
	}
	e, locations := encoder{sectors: slices.Grow(buffer[:0], space)}, make([]location, len(entries))
	e.writeNumbers(first, uint64(len(entries)))
	for i, entry := range entries {
		offset := e.offset
		e.writeNumbers(entry.Term, uint64(entry.Type), uint64(len(entry.Extensions)), uint64(len(entry.Data)))
		e.write(entry.Extensions)
		e.write(entry.Data)
		locations[i] = location{start, offset, e.offset - offset}
	}
	count := (len(e.sectors) + sectorBytes - 1) / sectorBytes
	sectors := append(e.sectors, make([]byte, count*sectorBytes-len(e.sectors))...)
	for i := range count {
		sector := sectors[i*sectorBytes:][:sectorBytes]
		little.PutUint32(sector[4:], uint32(count))
		little.PutUint64(sector[8:], start+uint64(i))
		little.PutUint32(sector[16:], uint32(i))
		little.PutUint32(sector, checksum(sector, owner))
	}
	return sectors, locations
}

func checksum(sector []byte, owner uint32) uint32 {
	return crc32.Update(owner, folder.Castagnoli, sector[4:])
}

func untouched(sector []byte) bool { return bytes.Count(sector, []byte{0}) == len(sector) }

// checkSector returns the bounds of the append that the sector at position belongs to.
func checkSector(sector []byte, owner uint32, position uint64) (start, end uint64, err error) {
	if little.Uint32(sector) != checksum(sector, owner) || little.Uint64(sector[8:]) != position {
		return 0, 0, folder.ErrChecksum
	}
	start = position - uint64(little.Uint32(sector[16:]))
	return start, start + uint64(little.Uint32(sector[4:])), nil
}

// A decoder reads a payload. After an error it gives zeros.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) number() uint64 {
	number, n := binary.Uvarint(d.rest)
	if n <= 0 {
		*d = decoder{err: errMalformed}
		return 0
	}
	d.rest = d.rest[n:]
	return number
}

func (d *decoder) bytes(n uint64) (taken []byte) {
	if n > uint64(len(d.rest)) {
		*d = decoder{err: errMalformed}
	} else if n > 0 {
		taken, d.rest = d.rest[:n:n], d.rest[n:]
	}
	return taken
}

func (d *decoder) entry(index uint64) raft.Log {
	term, kind, extensionBytes, dataBytes := d.number(), d.number(), d.number(), d.number()
	return raft.Log{Index: index, Term: term, Type: raft.LogType(kind), Extensions: d.bytes(extensionBytes), Data: d.bytes(dataBytes)}
}

// decodeAppend gives the index at which an append goes on, and where its entries are.
func decodeAppend(payload []byte, start uint64) (first uint64, locations []location, err error) {
	d := decoder{rest: payload}
	first = d.number()
	for count := d.number(); count > 0 && d.err == nil; count-- {
		before := len(d.rest)
		d.entry(0)
		locations = append(locations, location{start, len(payload) - before, before - len(d.rest)})
	}
	return first, locations, d.err
}
