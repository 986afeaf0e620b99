package keyspace

import (
	"encoding/binary"
	"math"
	"sort"

	"tally/fsm/internal/number"
	"tally/fsm/internal/table"
	"tally/internal/wire"
)

const scoreBytes = 8

// sortedSet is the large form of a sorted set.
type sortedSet struct {
	order     table.Ranked          // by orderOf the score
	scores    table.Table[struct{}] // by the name's code
	nameBytes int64
}

// orderOf maps scores to numbers of the same order. Both zeros are one score.
func orderOf(score float64) uint64 {
	if score >= 0 {
		return math.Float64bits(score) | 1<<63
	}
	return ^math.Float64bits(score)
}

func scoreOf(order uint64) float64 {
	if order >= 1<<63 {
		return math.Float64frombits(order &^ (1 << 63))
	}
	return math.Float64frombits(^order)
}

func storedScore(value []byte) float64 { return scoreOf(binary.LittleEndian.Uint64(value)) }

func (v *Value) sortedSet() *sortedSet { return v.collection.members.(*sortedSet) }

func (s *sortedSet) len() int { return s.order.Len() }

func (s *sortedSet) storedBytes() int64 { return int64(s.len())*scoredOverheadBytes + 2*s.nameBytes }

func (s *sortedSet) shared() members {
	copied := *s
	return &copied
}

func (s *sortedSet) copied(g table.Generation) members {
	copied := &sortedSet{order: s.order.Clone(g), nameBytes: s.nameBytes}
	var filler table.Filler[struct{}]
	s.scores.Ascend(0, func(r table.Record[struct{}]) bool {
		value, _ := filler.Put(&copied.scores, g, r.Hash, r.Key, scoreBytes, nil)
		copy(value, r.Value)
		return true
	})
	filler.Flush()
	return copied
}

func (s *sortedSet) write(e *encoder) bool {
	return s.order.Walk(0, s.len(), false, func(order uint64, name []byte) bool {
		return e.emit(binary.BigEndian.AppendUint64(wire.AppendBytes(e.begin(recordMember), name), math.Float64bits(scoreOf(order))))
	})
}

func (s *sortedSet) load(space *Keyspace, in *wire.Reader) {
	name := in.Bytes()
	var raw [scoreBytes]byte
	copy(raw[:], in.Fixed(scoreBytes))
	if score := math.Float64frombits(binary.BigEndian.Uint64(raw[:])); !math.IsNaN(score) {
		s.put(space, name, score)
	}
}

func (s *sortedSet) put(space *Keyspace, name []byte, score float64) {
	value, oldBytes := s.scores.Put(space.generation, space.code(name), name, scoreBytes, nil)
	if oldBytes < 0 {
		s.nameBytes += int64(len(name))
	} else {
		s.order.Delete(space.generation, binary.LittleEndian.Uint64(value), name)
	}
	binary.LittleEndian.PutUint64(value, orderOf(score))
	s.order.Insert(space.generation, orderOf(score), name)
}

func (w *Writer) editSortedSet(m *memberEdit) {
	if w.collection == nil {
		w.editPackedScores(m)
		return
	}
	space, s := w.db.space, w.own().members.(*sortedSet)
	if m.after.present {
		s.put(space, m.name, m.after.score)
		return
	}
	s.scores.Delete(space.generation, space.code(m.name), m.name)
	s.order.Delete(space.generation, orderOf(m.before.score), m.name)
	s.nameBytes -= int64(len(m.name))
}

type sortedSetForms struct{}

func (sortedSetForms) name() string { return "zset" }

func (sortedSetForms) empty() members { return &sortedSet{} }

func (sortedSetForms) validPacked(entries []byte, count int) bool {
	return packedScores(entries).valid(count)
}

func (sortedSetForms) each(v *Value, visit func(field, text []byte) bool) bool {
	text := make([]byte, 0, number.MaxDoubleBytes)
	return v.Walk(0, v.Len(), false, func(m Member) bool { return visit(m.Name, number.AppendDouble(text, m.Score)) })
}

// Rank counts the members of a sorted set that come before one.
func (v *Value) Rank(m Member) (rank int) {
	if v.collection == nil {
		_, rank = packedScores(v.entries()).locate(m.Score, m.Name)
	} else {
		rank, _ = v.sortedSet().order.Rank(orderOf(m.Score), m.Name)
	}
	return rank
}

// CountBelow counts the members of a sorted set whose score is lower, or perhaps equal.
func (v *Value) CountBelow(score float64, orEqual bool) int {
	switch {
	case orEqual && math.IsInf(score, 1):
		return v.Len()
	case orEqual:
		score = math.Nextafter(score, math.Inf(1))
	}
	return v.Rank(Member{Score: score})
}

// SearchNames gives the first rank, from one on, whose name has reached a bound. That means little unless all scores
// are equal, but it never depends on the shape of the tree.
func (v *Value) SearchNames(from int, reached func(name []byte) bool) int {
	if v.collection == nil {
		v.Walk(from, v.Len(), false, func(m Member) bool {
			if reached(m.Name) {
				return false
			}
			from++
			return true
		})
		return from
	}
	return from + sort.Search(v.Len()-from, func(i int) bool {
		return !v.Walk(from+i, from+i+1, false, func(m Member) bool { return !reached(m.Name) })
	})
}

// SetScore adds a member to a sorted set or a missing key, or changes its score, which must be a number.
func (w *Writer) SetScore(p Place, score float64) {
	if w.Kind == Missing {
		w.create(SortedSet)
	}
	if !p.Found && w.collection == nil && (w.Len() >= maxPackedMembers || len(p.Name) > maxPackedNameBytes) {
		w.unpackMembers()
	}
	if score == 0 {
		score = 0 // without its sign, as in Redis's small sorted sets
	}
	w.changeMember(memberEdit{name: p.Name, before: membership{p.Found, p.Score}, after: membership{true, score}})
}
