// Package reply writes and takes apart replies in RESP2 and RESP3.
//
// Replies that are the same in both versions are plain functions; the rest are methods of Protocol.
package reply

import (
	"strconv"

	"github.com/tidwall/redcon"
)

// Protocol is the version of RESP that a client speaks. The zero value is RESP2.
type Protocol uint8

// The protocol versions.
const (
	RESP2 Protocol = iota
	RESP3
)

// OK appends +OK.
func OK(out []byte) []byte { return redcon.AppendOK(out) }

// Status appends a simple string. Line breaks become spaces, so that text cannot forge a reply.
func Status(out []byte, text string) []byte { return redcon.AppendString(out, text) }

// Error appends an error whose text starts with its code. Line breaks become spaces.
func Error(out []byte, text string) []byte { return redcon.AppendError(out, text) }

// Int appends an integer.
func Int(out []byte, n int64) []byte { return redcon.AppendInt(out, n) }

// Bulk appends a binary-safe string.
func Bulk(out, text []byte) []byte { return redcon.AppendBulk(out, text) }

// BulkString is Bulk for a string.
func BulkString(out []byte, text string) []byte { return redcon.AppendBulkString(out, text) }

// Array appends the header of an array of n replies.
func Array(out []byte, n int) []byte { return redcon.AppendArray(out, n) }

// Null appends a missing value.
func (p Protocol) Null(out []byte) []byte {
	if p == RESP3 {
		return append(out, "_\r\n"...)
	}
	return redcon.AppendNull(out)
}

// NullArray appends a missing array, such as the reply of an aborted EXEC.
func (p Protocol) NullArray(out []byte) []byte {
	if p == RESP3 {
		return p.Null(out)
	}
	return Array(out, -1)
}

// Map appends the header of a map of n pairs.
func (p Protocol) Map(out []byte, n int) []byte {
	if p == RESP3 {
		return header(out, KindMap, n)
	}
	return Array(out, 2*n)
}

// Set appends the header of a set of n members.
func (p Protocol) Set(out []byte, n int) []byte {
	if p == RESP3 {
		return header(out, KindSet, n)
	}
	return Array(out, n)
}

// Bool appends a boolean, which is 1 or 0 in RESP2.
func (p Protocol) Bool(out []byte, truth bool) []byte {
	switch {
	case p == RESP3 && truth:
		return append(out, "#t\r\n"...)
	case p == RESP3:
		return append(out, "#f\r\n"...)
	case truth:
		return Int(out, 1)
	}
	return Int(out, 0)
}

// Double appends a floating-point number that the caller has already formatted.
func (p Protocol) Double(out, digits []byte) []byte { return p.number(out, KindDouble, digits) }

// BigNumber appends an integer of any length. The digits must hold no line break.
func (p Protocol) BigNumber(out, digits []byte) []byte { return p.number(out, KindBigNumber, digits) }

// Verbatim appends text with a three-letter format, such as "txt".
func (p Protocol) Verbatim(out []byte, format string, text []byte) []byte {
	if p == RESP2 {
		return Bulk(out, text)
	}
	out = header(out, KindVerbatim, len(format)+1+len(text))
	out = append(append(out, format...), ':')
	return append(append(out, text...), lineEnd...)
}

// Push appends the header of an out-of-band message of n parts.
func (p Protocol) Push(out []byte, n int) []byte {
	if p == RESP3 {
		return header(out, KindPush, n)
	}
	return Array(out, n)
}

func (p Protocol) number(out []byte, kind Kind, digits []byte) []byte {
	if p == RESP2 {
		return Bulk(out, digits)
	}
	return append(append(append(out, byte(kind)), digits...), lineEnd...)
}

func header(out []byte, kind Kind, n int) []byte {
	return append(strconv.AppendInt(append(out, byte(kind)), int64(n), 10), lineEnd...)
}
