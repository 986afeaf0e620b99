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

// ErrProtocol means that the other end does not speak RESP.
var ErrProtocol = errors.New("bad reply")

// Reader decodes replies from a stream.
type Reader struct{ in *bufio.Reader }

// NewReader reads replies from in, and may read ahead.
func NewReader(in io.Reader) *Reader { return &Reader{in: bufio.NewReader(in)} }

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
	value, err := r.value()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return Value{}, err
	}
	return value, nil
}

func (r *Reader) value() (Value, error) {
	line, err := r.in.ReadBytes('\n')
	if err != nil {
		return Value{}, err
	}
	line, ended := bytes.CutSuffix(line, []byte("\r\n"))
	if !ended || len(line) == 0 {
		return Value{}, unexpected(line)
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
		if length, err := strconv.ParseInt(string(body), 10, 32); err == nil && length >= -1 {
			return r.contents(v, length)
		}
	}
	return v, unexpected(line)
}

func unexpected(line []byte) error { return fmt.Errorf("%w: %.40q is not RESP", ErrProtocol, line) }

// contents reads what follows a header.
func (r *Reader) contents(v Value, length int64) (_ Value, err error) {
	switch {
	case length < 0 && v.Kind == reply.KindArray:
		v = Value{Kind: reply.KindNull, Int: -1}
	case length < 0:
		v = Value{Kind: reply.KindNull}
	case v.Kind == reply.KindBulk || v.Kind == reply.KindVerbatim:
		v.Text, err = r.text(length)
	case v.Kind == reply.KindMap:
		v.Items, err = r.items(2 * length)
	default:
		v.Items, err = r.items(length)
	}
	return v, err
}

func (r *Reader) text(length int64) (string, error) {
	var text strings.Builder
	for left := length + 2; left > 0; {
		part, err := r.in.Peek(int(min(left, int64(r.in.Size()))))
		if err != nil {
			return "", err
		}
		text.Write(part)
		taken, _ := r.in.Discard(len(part))
		left -= int64(taken)
	}
	if content, ended := strings.CutSuffix(text.String(), "\r\n"); ended {
		return content, nil
	}
	return "", fmt.Errorf("%w: a string is longer than its header says", ErrProtocol)
}

func (r *Reader) items(count int64) ([]Value, error) {
	items := []Value{}
	for range count {
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
