package journal

import (
	"bytes"
	"slices"
)

// Set is the journals of all databases. The zero value is empty.
type Set struct {
	byDB [][]*Journal // ordered by prefix, none of which starts another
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

// Copy gives a set that later changes do not reach.
func (s *Set) Copy() Set {
	copied := Set{byDB: make([][]*Journal, len(s.byDB))}
	for db, all := range s.byDB {
		for _, j := range all {
			frozen := *j
			copied.byDB[db] = append(copied.byDB[db], &frozen)
		}
	}
	return copied
}
