package table

import (
	"bytes"
	"math/bits"
	"slices"
	"unsafe"
)

// A page splits rather than pass either maximum, unless it holds one record. So a large value has a page
// to itself, where it can grow in place and no write to a neighbour moves it.
const (
	maxPageRecords = 128
	maxPageBytes   = 8 << 10
	mergeRecords   = maxPageRecords / 4
	mergeBytes     = maxPageBytes / 4
)

type page[T any] struct {
	slots []slot // ordered by hash, then key
	data  []byte // each record's key and value, in the order of the slots and with no gaps
	refs  []*T   // one for each slot, or nil if no record has had one
}

type slot struct {
	hash     uint64
	offset   uint32
	keyBytes uint32
}

// start is where a record begins in data, or where data ends.
func (p *page[T]) start(at int) int {
	if at == len(p.slots) {
		return len(p.data)
	}
	return int(p.slots[at].offset)
}

func (p *page[T]) key(at int) []byte {
	s := p.slots[at]
	return p.data[s.offset : s.offset+s.keyBytes : s.offset+s.keyBytes]
}

func (p *page[T]) value(at int) []byte {
	s, end := p.slots[at], p.start(at+1)
	return p.data[s.offset+s.keyBytes : end : end]
}

func (p *page[T]) record(at int) Record[T] {
	r := Record[T]{Hash: p.slots[at].hash, Key: p.key(at), Value: p.value(at)}
	if p.refs != nil {
		r.Ref = p.refs[at]
	}
	return r
}

// guess is the place that the hash's remaining bits predict, since hashes are spread evenly.
func (p *page[T]) guess(hash uint64, depth int) int {
	at, _ := bits.Mul64(hash<<(depth*branchBits), uint64(len(p.slots)))
	return int(at)
}

// seek gives the first place whose hash is not lower. It touches fewer cache lines than a binary search.
func (p *page[T]) seek(hash uint64, depth int) int {
	at := p.guess(hash, depth)
	for at > 0 && p.slots[at-1].hash >= hash {
		at--
	}
	for at < len(p.slots) && p.slots[at].hash < hash {
		at++
	}
	return at
}

// find gives the place where key is or would be.
func (p *page[T]) find(hash uint64, depth int, key []byte) (at int, found bool) {
	for at = p.seek(hash, depth); at < len(p.slots) && p.slots[at].hash == hash; at++ {
		if order := bytes.Compare(p.key(at), key); order >= 0 {
			return at, order == 0
		}
	}
	return at, false
}

func (p *page[T]) fits(at int, replacing bool, recordBytes int) bool {
	others, otherBytes := len(p.slots), len(p.data)
	if replacing {
		others, otherBytes = others-1, otherBytes-(p.start(at+1)-p.start(at))
	}
	return others == 0 || others < maxPageRecords && otherBytes+recordBytes <= maxPageBytes
}

func (p *page[T]) insert(at int, hash uint64, key []byte, valueBytes int, ref *T) (value []byte) {
	offset := p.start(at)
	p.slots = splice(p.slots, at, 1)
	p.slots[at] = slot{hash: hash, offset: uint32(offset), keyBytes: uint32(len(key))}
	if p.refs != nil {
		p.refs = splice(p.refs, at, 1)
	}
	p.resize(at, offset, len(key)+valueBytes)
	copy(p.data[offset:], key)
	p.setRef(at, ref)
	return p.value(at)
}

func (p *page[T]) update(at, valueBytes int, ref *T) (value []byte, oldBytes int) {
	if oldBytes = len(p.value(at)); oldBytes != valueBytes {
		p.resize(at, p.start(at+1), valueBytes-oldBytes)
	}
	p.setRef(at, ref)
	return p.value(at), oldBytes
}

func (p *page[T]) remove(at int) {
	end := p.start(at + 1)
	p.resize(at, end, p.start(at)-end)
	p.slots = splice(p.slots, at+1, -1)
	if p.refs != nil {
		p.refs = splice(p.refs, at+1, -1)
	}
}

// resize moves the end of a record, which is at the offset end, by change bytes.
func (p *page[T]) resize(at, end, change int) {
	p.data = splice(p.data, end, change)
	for later := at + 1; later < len(p.slots); later++ {
		p.slots[later].offset += uint32(change)
	}
}

func (p *page[T]) setRef(at int, ref *T) {
	if p.refs == nil && ref != nil {
		p.refs = make([]*T, len(p.slots))
	}
	if p.refs != nil {
		p.refs[at] = ref
	}
}

// section copies the records in [from, to) to a new page.
func (p *page[T]) section(from, to int) page[T] {
	base := p.start(from)
	copied := page[T]{slots: slices.Clone(p.slots[from:to]), data: slices.Clone(p.data[base:p.start(to)])}
	for at := range copied.slots {
		copied.slots[at].offset -= uint32(base)
	}
	if p.refs != nil {
		copied.refs = slices.Clone(p.refs[from:to])
	}
	return copied
}

// splice opens a gap of change zero elements at the index at, or drops the -change elements before it.
// It keeps less spare room than append would, and gives room back, because pages are most of the heap.
func splice[E any](s []E, at, change int) []E {
	const toleratedSpareBytes = 32
	toleratedSpare := toleratedSpareBytes / int(unsafe.Sizeof(s[0]))
	size := len(s) + change
	if size > cap(s) || cap(s) > 2*size+toleratedSpare {
		fresh := slices.Grow([]E(nil), size+min(len(s), size)/4)[:size]
		copy(fresh, s[:min(at, at+change)])
		copy(fresh[at+change:], s[at:])
		return fresh
	}
	resized := s[:size]
	copy(resized[at+change:], s[at:])
	if change > 0 {
		clear(resized[at : at+change])
	} else {
		clear(s[size:])
	}
	return resized
}
