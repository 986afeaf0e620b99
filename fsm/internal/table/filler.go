package table

// A Filler puts records into tables as Put does, but much faster if they come in order. It builds each page
// in room that it reuses, and then gives the page a copy of the exact size. The zero value is ready.
//
// Until Flush, nothing else may write to the table that was filled last, or copy it.
type Filler[T any] struct {
	table      *Table[T]
	generation Generation
	leaf       *node[T] // where the last record went; it is never empty
	depth      int      // of leaf
	room       page[T]
	lent       bool // leaf's page lies in room
}

// Put is t.Put. The value is valid until the next call.
func (f *Filler[T]) Put(t *Table[T], g Generation, hash uint64, key []byte, valueBytes int, ref *T) (value []byte, oldBytes int) {
	if t == f.table && g == f.generation && f.continues(hash) {
		if f.leaf.fits(0, false, len(key)+valueBytes) {
			t.count++
			return f.append(hash, key, valueBytes, ref), -1
		}
		if f.lent {
			f.room, f.lent = f.leaf.page, false
			f.leaf.split(g, f.depth) // a lent page has several records, so this copies them all
		}
	}
	f.Flush()
	value, oldBytes = t.Put(g, hash, key, valueBytes, ref)
	f.table, f.generation = t, g
	f.leaf, f.depth = t.leafOf(hash)
	return value, oldBytes
}

// Flush completes the page that is being built.
func (f *Filler[T]) Flush() {
	if f.lent {
		f.room, f.leaf.page = f.leaf.page, f.leaf.section(0, len(f.leaf.slots))
	}
	f.table, f.leaf, f.lent = nil, nil, false
}

// continues reports whether hash belongs at the end of leaf.
func (f *Filler[T]) continues(hash uint64) bool {
	last := f.leaf.slots[len(f.leaf.slots)-1].hash
	return hash > last && (hash^last)>>(hashBits-f.depth*branchBits) == 0
}

func (f *Filler[T]) append(hash uint64, key []byte, valueBytes int, ref *T) (value []byte) {
	p := &f.leaf.page
	if !f.lent {
		p.slots, p.data, f.lent = append(f.room.slots[:0], p.slots...), append(f.room.data[:0], p.data...), true
	}
	p.slots = append(p.slots, slot{hash: hash, offset: uint32(len(p.data)), keyBytes: uint32(len(key))})
	p.data = append(append(p.data, key...), make([]byte, valueBytes)...)
	if p.refs != nil {
		p.refs = append(p.refs, nil)
	}
	p.setRef(len(p.slots)-1, ref)
	return p.data[len(p.data)-valueBytes : len(p.data) : len(p.data)]
}
