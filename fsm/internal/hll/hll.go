// Package hll is HyperLogLog in Redis's format, with its hash and its estimator. So a string that Redis made
// goes on counting here, and both give the same estimates.
//
// A string is a header and then the registers. The header has the magic word, the encoding, three unused bytes,
// and a cached estimate. Any client can store any bytes behind a header, so nothing here trusts them.
package hll

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

const (
	indexBits     = 14
	registerCount = 1 << indexBits
	maxRank       = 64 - indexBits + 1

	magic       = "HYLL"
	encodingAt  = 4
	cacheAt     = 8
	staleAt     = 15 // the cache's last byte
	staleBit    = 0x80
	headerBytes = 16

	dense  = 0
	sparse = 1
)

// Redis's error replies.
var (
	ErrNotHLL  = errors.New("WRONGTYPE Key is not a valid HyperLogLog string value.") //nolint:staticcheck // Redis's words
	ErrCorrupt = errors.New("INVALIDOBJ Corrupted HLL object detected")
)

// Sketch is a string that has a valid header. Its registers may still be corrupt.
type Sketch []byte

// Parse checks a string's header.
func Parse(text []byte) (Sketch, error) {
	if len(text) < headerBytes || string(text[:len(magic)]) != magic || text[encodingAt] > sparse ||
		text[encodingAt] == dense && len(text) != denseBytes {
		return nil, ErrNotHLL
	}
	return text, nil
}

// Empty gives a sketch that has counted nothing.
func Empty() Sketch {
	header := make([]byte, headerBytes, headerBytes+2)
	copy(header, magic)
	header[encodingAt] = sparse
	return appendRun(header, run{length: registerCount})
}

// Dense reports whether each register has a fixed place.
func (s Sketch) Dense() bool { return s[encodingAt] == dense }

// Cached gives the estimate that Redis left in the header, unless it is out of date.
func (s Sketch) Cached() (estimate int64, valid bool) {
	return int64(binary.LittleEndian.Uint64(s[cacheAt:])), s[staleAt]&staleBit == 0
}

// Registers holds, for each share of the hashes, the highest rank seen.
type Registers [registerCount]byte

// Merge raises the registers to those of a sketch.
func (r *Registers) Merge(s Sketch) error {
	if s.Dense() {
		r.mergeDense(s[headerBytes:])
		return nil
	}
	return r.mergeSparse(s[headerBytes:])
}

// locate gives an element's register, and its rank: the place of the first set bit in the rest of its hash.
func locate(element []byte) (index int, rank byte) {
	hash := murmur64A(element)
	return int(hash % registerCount), byte(bits.TrailingZeros64(hash>>indexBits|1<<(maxRank-1)) + 1)
}

// murmur64A is Austin Appleby's MurmurHash64A, with Redis's seed.
func murmur64A(text []byte) uint64 {
	const seed, factor, shift = 0xadc83b19, 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(text))*factor
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text) * factor
		hash = (hash ^ (word^word>>shift)*factor) * factor
	}
	if len(text) > 0 {
		var tail [8]byte
		copy(tail[:], text)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * factor
	}
	hash = (hash ^ hash>>shift) * factor
	return hash ^ hash>>shift
}
