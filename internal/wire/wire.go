// Package wire writes and reads the varints and length-prefixed strings that Tally's binary formats are made of.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed is a Reader's error after input that is cut off, out of range or followed by extra bytes.
var ErrMalformed = errors.New("malformed encoding")

// AppendUint appends an unsigned varint.
func AppendUint(out []byte, n uint64) []byte { return binary.AppendUvarint(out, n) }

// AppendInt appends a zigzag varint.
func AppendInt(out []byte, n int64) []byte { return binary.AppendVarint(out, n) }

// AppendCount appends a length, or another int that is never negative.
func AppendCount(out []byte, n int) []byte { return AppendUint(out, uint64(n)) }

// AppendBool appends one byte, 1 or 0.
func AppendBool(out []byte, truth bool) []byte {
	if truth {
		return append(out, 1)
	}
	return append(out, 0)
}

// AppendBytes appends text behind its length.
func AppendBytes(out, text []byte) []byte { return append(AppendCount(out, len(text)), text...) }

// AppendString is AppendBytes for a string.
func AppendString(out []byte, text string) []byte {
	return append(AppendCount(out, len(text)), text...)
}

// AppendList appends a count and then each item behind its length.
func AppendList(out []byte, items [][]byte) []byte {
	out = AppendCount(out, len(items))
	for _, item := range items {
		out = AppendBytes(out, item)
	}
	return out
}

// Reader takes values off the front of untrusted bytes. After the first bad value every read gives
// zero, so a decoder checks for an error once, at its end. Slices that it returns point into the input.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads from in.
func NewReader(in []byte) *Reader { return &Reader{rest: in} }

// Fail marks the input as malformed, for checks that only the caller can make.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Err is ErrMalformed if any read has failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Finish is Err, but bytes left over are malformed too.
func (r *Reader) Finish() error {
	if len(r.rest) > 0 {
		r.Fail()
	}
	return r.Err()
}

// Len is the number of unread bytes.
func (r *Reader) Len() int { return len(r.rest) }

// Rest gives the unread bytes and leaves them unread.
func (r *Reader) Rest() []byte { return r.rest }

// Fixed reads exactly n bytes.
func (r *Reader) Fixed(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.Fail()
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if taken := r.Fixed(1); taken != nil {
		return taken[0]
	}
	return 0
}

// Bool reads what AppendBool wrote.
func (r *Reader) Bool() bool { return r.Below(2) == 1 }

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	n, width := binary.Uvarint(r.rest)
	if width <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[width:]
	return n
}

// Int reads a zigzag varint.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Below reads an unsigned varint that must be less than limit.
func (r *Reader) Below(limit int) int {
	n := r.Uint()
	if n >= uint64(limit) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Count reads a number of items that each take at least a byte, so it never exceeds the input's size.
func (r *Reader) Count() int { return r.Below(len(r.rest)) }

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte { return r.Fixed(r.Count()) }

// Text reads what AppendString wrote, as a copy.
func (r *Reader) Text() string { return string(r.Bytes()) }

// List reads what AppendList wrote and appends the items to into.
func (r *Reader) List(into [][]byte) [][]byte {
	for n := r.Count(); n > 0 && !r.failed; n-- {
		into = append(into, r.Bytes())
	}
	return into
}
