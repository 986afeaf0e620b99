package reply

import (
	"bytes"
	"strconv"
)

const lineEnd = "\r\n"

// Kind is the byte that starts a reply.
type Kind byte

// The kinds of reply.
const (
	KindStatus    Kind = '+'
	KindError     Kind = '-'
	KindInt       Kind = ':'
	KindBulk      Kind = '$'
	KindArray     Kind = '*'
	KindNull      Kind = '_'
	KindBool      Kind = '#'
	KindDouble    Kind = ','
	KindBigNumber Kind = '('
	KindVerbatim  Kind = '='
	KindMap       Kind = '%'
	KindSet       Kind = '~'
	KindPush      Kind = '>'
)

// Element is a scalar reply, or the header of an aggregate whose children follow it.
type Element struct {
	Kind Kind   // RESP2's two nulls read as KindNull
	Int  int64  // an integer, 1 or 0 for a boolean, or an aggregate's length (a map's in pairs)
	Text []byte // points into the input; a verbatim string keeps its "txt:" prefix
}

// Children is the number of replies that follow an aggregate's header.
func (e Element) Children() int {
	switch e.Kind {
	case KindArray, KindSet, KindPush:
		return int(e.Int)
	case KindMap:
		return 2 * int(e.Int)
	default:
		return 0
	}
}

// Next reads one element. It trusts its input, so it is only for replies that this package wrote.
func Next(in []byte) (element Element, rest []byte) {
	end := bytes.IndexByte(in, '\r')
	kind, line, rest := Kind(in[0]), in[1:end], in[end+len(lineEnd):]
	switch kind {
	case KindStatus, KindError, KindDouble, KindBigNumber, KindNull:
		return Element{Kind: kind, Text: line}, rest
	case KindBool:
		return Element{Kind: kind, Int: int64(bytes.Count(line, []byte("t")))}, rest
	}
	n, _ := strconv.ParseInt(string(line), 10, 64)
	switch {
	case kind != KindInt && n < 0:
		return Element{Kind: KindNull}, rest
	case kind == KindBulk || kind == KindVerbatim:
		return Element{Kind: kind, Text: rest[:n]}, rest[int(n)+len(lineEnd):]
	}
	return Element{Kind: kind, Int: n}, rest
}

// Cut splits off the first whole reply. Like Next, it trusts its input.
func Cut(in []byte) (first, rest []byte) {
	rest = in
	for pending := 1; pending > 0; pending-- {
		var element Element
		element, rest = Next(rest)
		pending += element.Children()
	}
	return in[:len(in)-len(rest)], rest
}

// Convert appends replies that were written in RESP3, as p would have written them.
func (p Protocol) Convert(out, resp3 []byte) []byte {
	if p == RESP3 {
		return append(out, resp3...)
	}
	for len(resp3) > 0 {
		element, rest := Next(resp3)
		switch element.Kind {
		case KindNull:
			out = p.Null(out)
		case KindBool:
			out = Int(out, element.Int)
		case KindDouble, KindBigNumber:
			out = Bulk(out, element.Text)
		case KindVerbatim:
			out = Bulk(out, element.Text[len("txt:"):])
		case KindMap, KindSet, KindPush:
			out = Array(out, element.Children())
		default:
			out = append(out, resp3[:len(resp3)-len(rest)]...)
		}
		resp3 = rest
	}
	return out
}
