package client

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"tally/internal/reply"
)

const (
	maxReplyBytes = 512 << 20 // of text and items in one reply
	itemBytes     = 64        // what an item counts toward that
	maxDepth      = 10_000
	bufferBytes   = 16 << 10
	// Room for at most this much is made on a header's word alone; the rest must arrive first.
	trustedItems = 16
	trustedBytes = 1 << 20
)

// ErrProtocol means that the other end does not speak RESP, or sent a reply past this client's limits.
var ErrProtocol = errors.New("bad reply")

var errTooLarge = fmt.Errorf("%w: larger than %d MiB", ErrProtocol, maxReplyBytes>>20)

// Reader decodes replies from a stream that it does not trust.
type Reader struct {
	in        *bufio.Reader
	leftBytes int64 // of the current reply's limit
}

// NewReader reads replies from in, and may read ahead.
func NewReader(in io.Reader) *Reader { return &Reader{in: bufio.NewReaderSize(in, bufferBytes)} }

// Parse decodes replies that lie back to back in memory.
func Parse(replies []byte) ([]Value, error) {
	var values []Value
	for reader := NewReader(bytes.NewReader(replies)); ; {
		value, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			return values, err
		}
		values = append(values, value)
	}
}

// Read returns the next reply; an error reply is a Value like any other. It returns io.EOF only
// between replies.
func (r *Reader) Read() (Value, error) {
	if _, err := r.in.Peek(1); err != nil {
		return Value{}, err
	}
	r.leftBytes = maxReplyBytes
	value, err := r.value(0)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return Value{}, err
	}
	return value, nil
}

func (r *Reader) value(depth int) (Value, error) {
	line, err := r.line()
	if err != nil {
		return Value{}, err
	}
	v, body := Value{Kind: reply.Kind(line[0])}, line[1:]
	switch v.Kind {
	case reply.KindStatus, reply.KindError, reply.KindDouble, reply.KindBigNumber:
		v.Text = string(body)
		return v, nil
	case reply.KindNull:
		if len(body) == 0 {
			return v, nil
		}
	case reply.KindBool:
		if string(body) == "t" || string(body) == "f" {
			v.Int = int64(bytes.Count(body, []byte("t")))
			return v, nil
		}
	case reply.KindInt:
		if v.Int, err = strconv.ParseInt(string(body), 10, 64); err == nil {
			return v, nil
		}
	case reply.KindBulk, reply.KindVerbatim, reply.KindArray, reply.KindSet, reply.KindPush, reply.KindMap:
		if length, err := strconv.ParseInt(string(body), 10, 64); err == nil && length >= -1 {
			return r.contents(v, length, depth)
		}
	}
	return v, unexpected(line)
}

func unexpected(line []byte) error { return fmt.Errorf("%w: %.40q is not RESP", ErrProtocol, line) }

// contents reads what follows a header.
func (r *Reader) contents(v Value, length int64, depth int) (_ Value, err error) {
	switch {
	case length < 0 && v.Kind == reply.KindArray:
		v = Value{Kind: reply.KindNull, Int: -1}
	case length < 0:
		v = Value{Kind: reply.KindNull}
	case length > maxReplyBytes:
		err = errTooLarge
	case v.Kind == reply.KindBulk || v.Kind == reply.KindVerbatim:
		v.Text, err = r.text(int(length))
	case v.Kind == reply.KindMap:
		v.Items, err = r.items(2*length, depth)
	default:
		v.Items, err = r.items(length, depth)
	}
	return v, err
}

func (r *Reader) spend(sizeBytes int64) error {
	if r.leftBytes -= sizeBytes; r.leftBytes < 0 {
		return errTooLarge
	}
	return nil
}

// line returns a line that is not empty, without its end, valid until the next read.
func (r *Reader) line() ([]byte, error) {
	var start []byte // of a line longer than the buffer
	for {
		part, err := r.in.ReadSlice('\n')
		if err := r.spend(int64(len(part))); err != nil {
			return nil, err
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			start = append(start, part...)
			continue
		}
		if err != nil {
			return nil, err
		}
		if start != nil {
			part = append(start, part...)
		}
		if line, ended := bytes.CutSuffix(part, []byte("\r\n")); ended && len(line) > 0 {
			return line, nil
		}
		return nil, unexpected(part)
	}
}

func (r *Reader) text(length int) (string, error) {
	if err := r.spend(int64(length)); err != nil {
		return "", err
	}
	var text strings.Builder
	text.Grow(min(length, trustedBytes))
	for text.Len() < length {
		part, err := r.take(min(length-text.Len(), bufferBytes))
		if err != nil {
			return "", err
		}
		text.Write(part)
	}
	end, err := r.take(2)
	if err == nil && string(end) != "\r\n" {
		err = fmt.Errorf("%w: a string is longer than its header says", ErrProtocol)
	}
	return text.String(), err
}

// take returns the next n bytes, which must fit the buffer, valid until the next read.
func (r *Reader) take(n int) ([]byte, error) {
	part, err := r.in.Peek(n)
	if err == nil {
		_, err = r.in.Discard(n)
	}
	return part, err
}

func (r *Reader) items(count int64, depth int) ([]Value, error) {
	if depth == maxDepth {
		return nil, fmt.Errorf("%w: nested more than %d deep", ErrProtocol, maxDepth)
	}
	if err := r.spend(count * itemBytes); err != nil {
		return nil, err
	}
	items := make([]Value, 0, min(count, trustedItems))
	for range count {
		item, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
