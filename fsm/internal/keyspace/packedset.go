package keyspace

import (
	"bytes"
	"math"
	"sort"
	"strconv"

	"tally/fsm/internal/number"
)

// packedSet is the entries of a small set, behind one byte that gives their width. They keep the order that Redis
// shows. A set that has held only integers has them sorted, in 2, 4 or 8 bytes each, little-endian. Any other has the
// width 0, and each name behind its length, in the order of adding.
type packedSet []byte

const (
	textWidth       = 0
	firstSetEntry   = 1
	maxIntegerBytes = len("-9223372036854775808")
)

// widthFor gives the narrowest width that holds a name.
func widthFor(name []byte) int {
	switch n, isInteger := number.ParseInt(name); {
	case !isInteger:
		return textWidth
	case math.MinInt16 <= n && n <= math.MaxInt16:
		return 2
	case math.MinInt32 <= n && n <= math.MaxInt32:
		return 4
	}
	return 8
}

func appendSetEntry(out []byte, width int, name []byte) []byte {
	if width == textWidth {
		return append(append(out, byte(len(name))), name...)
	}
	n, _ := number.ParseInt(name)
	for i := range width {
		out = append(out, byte(n>>(8*i)))
	}
	return out
}

func (p packedSet) width() int { return int(p[0]) }

func (p packedSet) end(at int) int {
	if p.width() == textWidth {
		return at + 1 + int(p[at])
	}
	return at + p.width()
}

func (p packedSet) integer(rank int) int64 {
	entry := p[firstSetEntry+rank*p.width():][:p.width()]
	n := int64(int8(entry[len(entry)-1]))
	for i := len(entry) - 2; i >= 0; i-- {
		n = n<<8 | int64(entry[i])
	}
	return n
}

// find gives the offset at which a name is, or would be added if the width holds it.
func (p packedSet) find(name []byte) (at int, found bool) {
	if p.width() == textWidth {
		for at = firstSetEntry; at < len(p); at += 1 + int(p[at]) {
			if int(p[at]) == len(name) && bytes.Equal(p[at+1:][:len(name)], name) {
				return at, true
			}
		}
		return at, false
	}
	n, isInteger := number.ParseInt(name)
	count := (len(p) - firstSetEntry) / p.width()
	rank := sort.Search(count, func(rank int) bool { return p.integer(rank) >= n })
	return firstSetEntry + rank*p.width(), isInteger && rank < count && p.integer(rank) == n
}

func (p packedSet) walk(from, to int, visit func(Member) bool) bool {
	if p.width() != textWidth {
		room := make([]byte, 0, maxIntegerBytes)
		for rank := from; rank < to; rank++ {
			if !visit(Member{strconv.AppendInt(room, p.integer(rank), 10), setScore}) {
				return false
			}
		}
		return true
	}
	for at, rank := firstSetEntry, 0; rank < to; at, rank = p.end(at), rank+1 {
		if end := p.end(at); rank >= from && !visit(Member{p[at+1 : end : end], setScore}) {
			return false
		}
	}
	return true
}

func (p packedSet) valid(count int) bool {
	width, seen := p.width(), 0
	if width != textWidth && width != 2 && width != 4 && width != 8 || count == 0 || count > maxPackedAt(width) {
		return false
	}
	for at := firstSetEntry; at < len(p); at, seen = p.end(at), seen+1 {
		if p.end(at) > len(p) || seen == count {
			return false
		}
		if width == textWidth {
			if _, repeated := p[:at].find(p[at+1 : p.end(at)]); repeated || p[at] > maxPackedNameBytes {
				return false
			}
		} else if seen > 0 && p.integer(seen-1) >= p.integer(seen) {
			return false
		}
	}
	return seen == count
}

func maxPackedAt(width int) int {
	if width == textWidth {
		return maxPackedMembers
	}
	return MaxSortedIntegers
}

// makeRoomInSet gives a packed set or a missing key a form that can take one more name, and reports whether it had to.
func (w *Writer) makeRoomInSet(name []byte) (reformed bool) {
	width := widthFor(name)
	if w.Kind == Missing {
		w.repackSet(width)
		reformed = true
	}
	old := packedSet(w.entries()).width()
	if width = max(width, old); old == textWidth || widthFor(name) == textWidth {
		width = textWidth
	}
	switch {
	case w.Len() >= maxPackedAt(width) || len(name) > maxPackedNameBytes:
		w.unpackMembers()
	case width != old:
		w.repackSet(width)
	default:
		return reformed
	}
	return true
}

func (w *Writer) repackSet(width int) {
	packed := append(emptyPacked(Set), byte(width))
	setPackedLen(packed, w.Len())
	w.Walk(0, w.Len(), false, func(m Member) bool {
		packed = appendSetEntry(packed, width, m.Name)
		return true
	})
	w.apply(&edit{op: opReform, kind: Set, text: packed})
}

func (w *Writer) editPackedSet(m *memberEdit) {
	p := packedSet(w.entries())
	if !m.after.present {
		w.splice(m.at, p.end(m.at)-m.at, 0, -1)
		return
	}
	var room [1 + maxPackedNameBytes]byte
	entry := appendSetEntry(room[:0], p.width(), m.name)
	copy(w.splice(m.at, 0, len(entry), 1), entry)
}
