package journal

import (
	"bytes"
	"cmp"
	"slices"
)

// Set is the journals of all databases. The zero value is empty.
type Set struct {
	byDB [][]*Journal // ordered by prefix, none of which starts another
	all  []*Journal   // ordered by number
	// lastDropped is the greatest ID of any journal that was dropped. A new journal starts after it, even within
	// the same millisecond, so that a reader of the old one can't take it for the same.
	lastDropped ID

	key, value []byte // kept for their room
}

// In lists a database's journals in the order of their prefixes. They are not to be changed.
func (s *Set) In(db int) []*Journal {
	if db >= len(s.byDB) {
		return nil
	}
	return s.byDB[db]
}

// Named finds a database's journal by its name, or gives nil.
func (s *Set) Named(db int, name []byte) *Journal {
	all := s.In(db)
	if at := slices.IndexFunc(all, func(j *Journal) bool { return bytes.Equal(j.Name, name) }); at >= 0 {
		return all[at]
	}
	return nil
}

// Covering finds the journal of a key, or gives nil.
func (s *Set) Covering(db int, key []byte) *Journal {
	for all := s.In(db); len(all) > 0; {
		switch middle := len(all) / 2; {
		case bytes.HasPrefix(key, all[middle].Prefix):
			return all[middle]
		case len(all) > 1 && bytes.Compare(key, all[middle].Prefix) > 0:
			all = all[middle+1:]
		default:
			all = all[:middle]
		}
	}
	return nil
}

// Len counts the journals of all databases.
func (s *Set) Len() int { return len(s.all) }

// Copy gives a set that later changes do not reach.
func (s *Set) Copy() Set {
	copied, journals := Set{lastDropped: s.lastDropped}, make([]Journal, len(s.all))
	for i, j := range s.all {
		journals[i] = *j
		copied.insert(&journals[i])
	}
	return copied
}

func (s *Set) insert(j *Journal) {
	for len(s.byDB) <= j.DB {
		s.byDB = append(s.byDB, nil)
	}
	at, _ := slices.BinarySearchFunc(s.byDB[j.DB], j, func(a, b *Journal) int { return bytes.Compare(a.Prefix, b.Prefix) })
	s.byDB[j.DB] = slices.Insert(s.byDB[j.DB], at, j)
	at, _ = s.numbered(j.number)
	s.all = slices.Insert(s.all, at, j)
}

func (s *Set) numbered(number uint16) (at int, found bool) {
	return slices.BinarySearchFunc(s.all, number, func(j *Journal, number uint16) int { return cmp.Compare(j.number, number) })
}

// Overlaps reports whether a key could start both with the journal's prefix and with this one.
func (j *Journal) Overlaps(prefix []byte) bool {
	return bytes.HasPrefix(prefix, j.Prefix) || bytes.HasPrefix(j.Prefix, prefix)
}
