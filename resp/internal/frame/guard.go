// Package frame turns a client's bytes into whole commands, within limits and in linear time.
package frame

import (
	"bytes"
	"fmt"
)

// The limits on one command. Sizes count the bytes as sent, framing included.
const (
	MaxCommandBytes         = 16 << 20
	MaxArguments            = 1 << 20
	MaxInlineBytes          = 64 << 10
	MaxUnauthenticatedBytes = 16 << 10
)

const (
	lineEndBytes    = len("\r\n")
	maxLengthDigits = 18 // so that sums of lengths cannot overflow
)

// Error is input that ends the connection. Its text is the whole error reply.
type Error string

func (e Error) Error() string { return string(e) }

const (
	errCount           Error = "ERR Protocol error: invalid multibulk length"
	errLength          Error = "ERR Protocol error: invalid bulk length"
	errBulkEnd         Error = "ERR Protocol error: expected CRLF after a bulk string"
	errQuotes          Error = "ERR Protocol error: unbalanced quotes in request"
	errHTTP            Error = "ERR Protocol error: this port speaks the Redis protocol, not HTTP"
	errManyArguments         = errCount + ": the limit for one command is 1048576 arguments"
	errLargeCommand          = errLength + ": the limit for one command is 16 MiB"
	errLargeInline     Error = "ERR Protocol error: too big inline request: the limit is 64 KiB"
	errUnauthenticated Error = "ERR Protocol error: unauthenticated bulk length: the limit for one command is 16 KiB before AUTH"
)

// A guard finds the end of one command. It remembers how far it got, so no argument is examined twice.
//
// redcon's parser panics or spins on lengths that it cannot hold, and starts again at each read,
// so it is given only what a guard has passed.
type guard struct {
	checkedBytes int // of the command under way; for an array, always the start of a header
	arguments    int // that the array announced; 0 until its header is whole
	checkedArgs  int
}

// scan returns the size of the command that in starts with, or 0 if it is not whole yet.
// Until it is, each call must get the same bytes with more behind them.
func (g *guard) scan(in []byte, authenticated bool) (size int, err error) {
	if len(in) == 0 {
		return 0, nil
	}
	limit, tooLarge := MaxCommandBytes, errLargeCommand
	switch {
	case !authenticated:
		limit, tooLarge = MaxUnauthenticatedBytes, errUnauthenticated
	case in[0] != '*':
		limit, tooLarge = MaxInlineBytes+lineEndBytes, errLargeInline
	}
	in = in[:min(len(in), limit)]
	var needed int
	if in[0] == '*' {
		needed, err = g.scanArray(in)
	} else {
		needed = g.scanLine(in)
	}
	switch {
	case err != nil:
		return 0, err
	case needed > limit:
		return 0, tooLarge
	case needed > len(in):
		return 0, nil
	}
	return needed, nil
}

// scanLine returns the least size that the inline command can have.
func (g *guard) scanLine(in []byte) int {
	if end := bytes.IndexByte(in[g.checkedBytes:], '\n'); end >= 0 {
		return g.checkedBytes + end + 1
	}
	g.checkedBytes = len(in)
	return len(in) + 1
}

// scanArray returns the least size that the array can have.
func (g *guard) scanArray(in []byte) (int, error) {
	if g.arguments == 0 {
		count, size, ok := header(in)
		switch {
		case !ok:
			return 0, errCount
		case size == 0:
			return len(in) + 1, nil
		case count > MaxArguments:
			return 0, errManyArguments
		case count <= 0: // Redis skips these
			return size, nil
		}
		g.arguments, g.checkedBytes = count, size
	}
	for ; g.checkedArgs < g.arguments; g.checkedArgs++ {
		rest := in[g.checkedBytes:]
		if len(rest) > 0 && rest[0] != '$' {
			return 0, Error(fmt.Sprintf("ERR Protocol error: expected '$', got '%s'", rest[:1]))
		}
		length, size, ok := header(rest)
		end := size + length + lineEndBytes
		switch {
		case !ok || length < 0:
			return 0, errLength
		case size == 0:
			return len(in) + 1, nil
		case end > len(rest):
			return g.checkedBytes + end, nil
		case rest[end-2] != '\r' || rest[end-1] != '\n':
			return 0, errBulkEnd
		}
		g.checkedBytes += end
	}
	return g.checkedBytes, nil
}

// header reads a type byte, a canonical integer and a line end. The size is 0 if more bytes are needed.
// A number too long to hold reads as one that is past every limit.
func header(in []byte) (n, size int, ok bool) {
	first, sign := 1, 1
	if len(in) > 1 && in[1] == '-' {
		first, sign = 2, -1
	}
	for i := first; i < len(in); i++ {
		digits := i - first
		switch c := in[i]; {
		case c == '\r' && digits > 0:
			if i+1 == len(in) {
				return 0, 0, true
			}
			return sign * n, i + lineEndBytes, in[i+1] == '\n'
		case c < '0' || c > '9', n == 0 && digits > 0, c == '0' && digits == 0 && sign < 0:
			return 0, 0, false
		case digits == maxLengthDigits:
			return n, i, sign > 0
		default:
			n = 10*n + int(c-'0')
		}
	}
	return 0, 0, true
}
