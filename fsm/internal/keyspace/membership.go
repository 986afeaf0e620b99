package keyspace

import (
	"bytes"
	"cmp"

	"tally/fsm/internal/table"
)

// These decide the order of members and which writes get -OOM, so changing one needs a new feature level.
const (
	// MaxSortedIntegers is the size up to which a set of integers is packed, and so sorted. The three limits are Redis's.
	MaxSortedIntegers  = 512
	maxPackedMembers   = 128
	maxPackedNameBytes = 64

	// What a member of a large set or sorted set is taken to cost beside its name.
	memberOverheadBytes = 24
	scoredOverheadBytes = 56
)

// setScore is the score of a set's members, where sets and sorted sets are combined.
const setScore = 1

// Member is a member of a set or a sorted set.
type Member struct {
	Name  []byte
	Score float64
}

// CompareMembers gives the order of a sorted set.
func CompareMembers(a, b Member) int {
	if a.Score != b.Score {
		return cmp.Compare(a.Score, b.Score)
	}
	return bytes.Compare(a.Name, b.Name)
}

// A Place is where a name is or would be in a set or a sorted set. It is valid until the next write to the key.
type Place struct {
	Member
	Found bool
	at    int // in a packed set
}

// Find looks a name up in a set, a sorted set or a missing key.
func (v *Value) Find(name []byte) Place {
	p := Place{Member: Member{Name: name}}
	switch packed := v.collection == nil; {
	case v.Kind == SortedSet && packed:
		p.Score, p.Found = packedScores(v.entries()).find(name)
	case v.Kind == SortedSet:
		if r, found := v.sortedSet().scores.Get(v.seed.code(name), name); found {
			p.Score, p.Found = storedScore(r.Value), true
		}
	case v.Kind == Set && packed:
		p.Score = setScore
		p.at, p.Found = packedSet(v.entries()).find(name)
	case v.Kind == Set:
		p.Score = setScore
		_, p.Found = v.set().order.Rank(v.seed.code(name), name)
	}
	return p
}

// Walk visits the members of the ranks in [from, to), which must exist, until visit returns false. A name is valid
// during its visit. Only a sorted set can be walked in reverse. A set's ranks are the same on every replica.
func (v *Value) Walk(from, to int, reverse bool, visit func(Member) (more bool)) (more bool) {
	switch packed := v.collection == nil; {
	case v.Kind == SortedSet && packed:
		return packedScores(v.entries()).walk(from, to, reverse, visit)
	case v.Kind == SortedSet:
		return v.sortedSet().order.Walk(from, to, reverse, func(order uint64, name []byte) bool { return visit(Member{name, scoreOf(order)}) })
	case v.Kind == Set && packed:
		return packedSet(v.entries()).walk(from, to, visit)
	case v.Kind == Set:
		return v.set().order.Walk(from, to, false, func(_ uint64, name []byte) bool { return visit(Member{name, setScore}) })
	}
	return true
}

// ScanMembers is DB.Scan for a set or a sorted set. A packed one ignores the cursor and visits all of its members.
func (v *Value) ScanMembers(cursor uint64, visit func(Member) (more bool)) (next uint64) {
	switch {
	case v.collection == nil:
		v.Walk(0, v.Len(), false, func(m Member) bool {
			visit(m)
			return true
		})
		return 0
	case v.Kind == Set:
		return v.set().scan(cursor, visit)
	}
	pass, ok := beginScan(cursor)
	if ok {
		v.sortedSet().scores.Ascend(pass.fromCode, func(r table.Record[struct{}]) bool {
			return pass.admits(r.Hash) && pass.visited(visit(Member{r.Key, storedScore(r.Value)}))
		})
	}
	return pass.next
}

// Remove removes a member of a set or a sorted set, and with the last one the key. It reports whether it was there.
func (w *Writer) Remove(name []byte) bool {
	p := w.Find(name)
	if p.Found {
		w.changeMember(memberEdit{name: name, at: p.at, before: membership{true, p.Score}})
		w.deleteIfEmpty()
	}
	return p.Found
}

// RemoveRanks removes the members that Walk would visit. Removing all takes constant time.
func (w *Writer) RemoveRanks(from, to int) {
	if to-from == w.Len() {
		w.Delete()
		return
	}
	var room [maxPackedNameBytes]byte
	name := room[:0]
	for range to - from {
		var score float64
		w.Walk(from, from+1, false, func(m Member) bool {
			name, score = append(name[:0], m.Name...), m.Score
			return true
		})
		if w.Kind == Set {
			w.Remove(name)
		} else { // which spares a search by name
			w.changeMember(memberEdit{name: name, before: membership{true, score}})
		}
	}
}

// Store replaces the key with a set or a sorted set of distinct members, or deletes it if there are none.
func (w *Writer) Store(kind Kind, all []Member) {
	w.Delete()
	if len(all) > MaxSortedIntegers {
		large := formsOf(kind).empty()
		for _, m := range all {
			w.db.space.include(large, m)
		}
		w.adopt(&collection{generation: w.db.space.generation, kind: kind, members: large})
		return
	}
	for _, m := range all {
		if kind == Set {
			w.Add(m.Name)
		} else {
			w.SetScore(Place{Member: Member{Name: m.Name}}, m.Score)
		}
	}
}

func (w *Writer) unpackMembers() {
	space, large := w.db.space, formsOf(w.Kind).empty()
	w.Walk(0, w.Len(), false, func(m Member) bool {
		space.include(large, m)
		return true
	})
	w.unpack(large)
}

// include adds a member to a large set or sorted set that no key holds yet.
func (k *Keyspace) include(large members, m Member) {
	switch large := large.(type) {
	case *set:
		large.add(k, m.Name)
	case *sortedSet:
		large.put(k, m.Name, m.Score)
	}
}
