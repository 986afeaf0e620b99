package keyspace

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
)

// packedScores are the entries of a small sorted set, in its order. Each is the length of the name, the length of
// the score, the score as a big-endian double without its trailing zero bytes, and the name.
type packedScores []byte

const scoredHeadBytes = 2

// end is where the entry that starts at an offset ends.
func (p packedScores) end(at int) int { return at + scoredHeadBytes + int(p[at]) + int(p[at+1]) }

func (p packedScores) name(at int) []byte {
	end := p.end(at)
	return p[end-int(p[at]) : end : end]
}

func (p packedScores) score(at int) float64 {
	raw, keptBits := p[at+scoredHeadBytes:], 8*uint(p[at+1])
	if len(raw) < scoreBytes {
		var padded [scoreBytes]byte
		copy(padded[:], raw)
		raw = padded[:]
	}
	return math.Float64frombits(binary.BigEndian.Uint64(raw) &^ (math.MaxUint64 >> keptBits))
}

func (p packedScores) find(name []byte) (score float64, found bool) {
	for at := 0; at < len(p); at = p.end(at) {
		if int(p[at]) == len(name) && bytes.Equal(p.name(at), name) {
			return p.score(at), true
		}
	}
	return 0, false
}

// locate gives the offset and the rank at which a member is or would be.
func (p packedScores) locate(score float64, name []byte) (at, rank int) {
	for ; at < len(p); at, rank = p.end(at), rank+1 {
		if other := p.score(at); other > score || other == score && bytes.Compare(p.name(at), name) >= 0 {
			break
		}
	}
	return at, rank
}

func (p packedScores) walk(from, to int, reverse bool, visit func(Member) bool) bool {
	var offsets [maxPackedMembers]uint16
	for at, rank := 0, 0; rank < to; at, rank = p.end(at), rank+1 {
		offsets[rank] = uint16(at)
	}
	for i := from; i < to; i++ {
		at := int(offsets[i])
		if reverse {
			at = int(offsets[from+to-1-i])
		}
		if !visit(Member{p.name(at), p.score(at)}) {
			return false
		}
	}
	return true
}

func (p packedScores) valid(count int) bool {
	var last Member
	seen := 0
	for at := 0; at < len(p); at, seen = p.end(at), seen+1 {
		if at+scoredHeadBytes > len(p) || p.end(at) > len(p) || p[at] > maxPackedNameBytes || p[at+1] > scoreBytes {
			return false
		}
		m := Member{p.name(at), p.score(at)}
		if _, repeated := p[:at].find(m.Name); repeated || math.IsNaN(m.Score) || at > 0 && CompareMembers(last, m) >= 0 {
			return false
		}
		last = m
	}
	return seen == count && count <= maxPackedMembers
}

func (w *Writer) editPackedScores(m *memberEdit) {
	if p := packedScores(w.entries()); m.before.present {
		at, _ := p.locate(m.before.score, m.name)
		w.splice(at, p.end(at)-at, 0, -1)
	}
	if m.after.present {
		var raw [scoreBytes]byte
		binary.BigEndian.PutUint64(raw[:], math.Float64bits(m.after.score))
		kept := scoreBytes - bits.TrailingZeros64(math.Float64bits(m.after.score))/8
		at, _ := packedScores(w.entries()).locate(m.after.score, m.name)
		entry := w.splice(at, 0, scoredHeadBytes+kept+len(m.name), 1)
		entry[0], entry[1] = byte(len(m.name)), byte(kept)
		copy(entry[scoredHeadBytes:], raw[:kept])
		copy(entry[scoredHeadBytes+kept:], m.name)
	}
}
