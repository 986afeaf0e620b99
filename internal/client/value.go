package client

import (
	"fmt"
	"strconv"
	"strings"

	"tally/internal/reply"
)

// Value is a whole reply.
type Value struct {
	Kind  reply.Kind // RESP2's two nulls read as KindNull
	Int   int64      // an integer, 1 or 0 for a boolean, or -1 for RESP2's null array
	Text  string     // a verbatim string keeps its "txt:" prefix
	Items []Value    // a map's keys and values take turns
}

// Error is an error reply: the server answered, and the connection is still good.
type Error string

func (e Error) Error() string { return string(e) }

// Code is the error's first word, such as "TRYAGAIN".
func (e Error) Code() string {
	code, _, _ := strings.Cut(string(e), " ")
	return code
}

// String renders v as transcripts do: +OK, -ERR no, :1, "bulk", nil, nil-array or [:1, :2].
// RESP3's kinds start with their own byte: #t, ,1.5, (12, ="txt:a", ~[:1], >[:1] and %["key", :1].
func (v Value) String() string { return string(v.render(nil)) }

func (v Value) render(out []byte) []byte {
	switch v.Kind {
	case reply.KindNull:
		if v.Int < 0 {
			return append(out, "nil-array"...)
		}
		return append(out, "nil"...)
	case reply.KindInt:
		return strconv.AppendInt(append(out, ':'), v.Int, 10)
	case reply.KindBool:
		return append(out, '#', strconv.FormatBool(v.Int != 0)[0])
	case reply.KindBulk:
		return appendQuoted(out, v.Text)
	case reply.KindVerbatim:
		return appendQuoted(append(out, byte(v.Kind)), v.Text)
	case reply.KindArray:
		return v.renderItems(out)
	case reply.KindMap, reply.KindSet, reply.KindPush:
		return v.renderItems(append(out, byte(v.Kind)))
	default:
		return append(append(out, byte(v.Kind)), v.Text...)
	}
}

func (v Value) renderItems(out []byte) []byte {
	out = append(out, '[')
	for i, item := range v.Items {
		if i > 0 {
			out = append(out, ", "...)
		}
		out = item.render(out)
	}
	return append(out, ']')
}

// appendQuoted writes an ASCII-only JSON string with one character for each byte.
func appendQuoted(out []byte, text string) []byte {
	const special, escapes = "\"\\\b\f\n\r\t", `"\bfnrt`
	out = append(out, '"')
	for _, c := range []byte(text) {
		switch i := strings.IndexByte(special, c); {
		case i >= 0:
			out = append(out, '\\', escapes[i])
		case c < ' ' || c > '~':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}
