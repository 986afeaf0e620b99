package keyspace

import (
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	minFilteredPrefixes = 16 // fewer are searched as quickly
	maxFilteredLengths  = 16 // and so are prefixes of more lengths
	prefixFilterWords   = 1 << 12
)

// A prefixFilter is a Bloom filter that spares most open keys the search among the sealed prefixes.
// It takes one hash for each length that a prefix has. It decides no result.
type prefixFilter struct {
	lengths []int // ascending
	words   [prefixFilterWords]uint64
}

func (p *prefixes) refilter() {
	if p.filter = nil; len(p.all) >= minFilteredPrefixes {
		p.filter = &prefixFilter{}
		for _, entry := range p.all {
			p.filter.add(entry.text)
		}
	}
}

// place gives three bits of one word, so that a look touches one cache line.
func (f *prefixFilter) place(text []byte) (word *uint64, bits uint64) {
	hash := xxh3.Hash(text)
	return &f.words[hash%prefixFilterWords], 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63)
}

func (f *prefixFilter) add(text []byte) {
	if at, found := slices.BinarySearch(f.lengths, len(text)); !found {
		f.lengths = slices.Insert(f.lengths, at, len(text))
	}
	word, bits := f.place(text)
	*word |= bits
}

// rulesOut is true only if name starts with none of the prefixes.
func (f *prefixFilter) rulesOut(name []byte) bool {
	for i, length := range f.lengths {
		if length > len(name) {
			break
		}
		if word, bits := f.place(name[:length]); *word&bits == bits || i == maxFilteredLengths {
			return false
		}
	}
	return true
}
