// Package table is a copy-on-write map from byte strings to byte strings, ordered by a hash that the
// caller supplies and then by key.
//
// It is a trie over the hash whose leaves are packed pages. A record costs 16 bytes beside its key and
// value, and gives the garbage collector nothing to scan unless it carries a reference.
package table

const (
	hashBits   = 64
	branchBits = 2
	fanout     = 1 << branchBits
	maxDepth   = hashBits / branchBits
)

// Generation names the time between two copies of a Table. A write changes in place what its own
// generation made, and copies anything older first.
type Generation uint64

// Table maps keys to values, and to optional references to a T. The zero value is empty.
//
// Assigning a Table copies it. The copy stays as it is, and may be read by other goroutines, provided
// that all later writes to the original name a new Generation.
type Table[T any] struct {
	root  node[T]
	count int
}

// Record is what a Table holds for one key. Its slices are valid until the next write to the table.
type Record[T any] struct {
	Hash  uint64
	Key   []byte
	Value []byte
	Ref   *T
}

// node is a branch if it has children, and otherwise a page.
type node[T any] struct {
	generation Generation // the only one that may write to what the fields below point to
	children   *[fanout]node[T]
	page[T]
}

// Len is the number of records.
func (t *Table[T]) Len() int { return t.count }

// Get finds a key's record.
func (t *Table[T]) Get(hash uint64, key []byte) (Record[T], bool) {
	n, depth := t.leafOf(hash)
	if at, found := n.find(hash, depth, key); found {
		return n.record(at), true
	}
	return Record[T]{}, false
}

func (t *Table[T]) leafOf(hash uint64) (n *node[T], depth int) {
	for n = &t.root; n.children != nil; depth++ {
		n = &n.children[branch(hash, depth)]
	}
	return n, depth
}

// Put makes key's value valueBytes long and returns it for the caller to fill in. The value keeps the
// bytes that it had, and is padded with zeros. oldBytes is its former length, or -1 if the key is new.
func (t *Table[T]) Put(g Generation, hash uint64, key []byte, valueBytes int, ref *T) (value []byte, oldBytes int) {
	n := &t.root
	for depth := 0; ; depth++ {
		if n.children == nil {
			at, found := n.find(hash, depth, key)
			if depth == maxDepth || n.fits(at, found, len(key)+valueBytes) {
				n.own(g)
				if found {
					wasLarge := len(n.data) > mergeBytes/fanout
					value, oldBytes = n.update(at, valueBytes, ref)
					if wasLarge && len(n.data) <= mergeBytes/fanout {
						value = t.mergeAround(hash, key)
					}
					return value, oldBytes
				}
				t.count++
				return n.insert(at, hash, key, valueBytes, ref), -1
			}
			n.split(g, depth)
		}
		n.own(g)
		n = &n.children[branch(hash, depth)]
	}
}

// mergeAround joins the pages that a value which has shrunk no longer needs, and finds the value again.
func (t *Table[T]) mergeAround(hash uint64, key []byte) (value []byte) {
	t.root.mergeAlong(hash, 0)
	r, _ := t.Get(hash, key)
	return r.Value
}

// Delete removes key, if it is there.
func (t *Table[T]) Delete(g Generation, hash uint64, key []byte) {
	if t.root.delete(g, hash, 0, key) {
		t.count--
	}
}

// Ascend visits, in order, the records whose hash is at least from, until visit returns false.
// The table must not be written to meanwhile.
func (t *Table[T]) Ascend(from uint64, visit func(Record[T]) bool) { t.root.ascend(from, 0, visit) }

func branch(hash uint64, depth int) int {
	return int(hash << (depth * branchBits) >> (hashBits - branchBits))
}

func (n *node[T]) own(g Generation) {
	if n.generation == g {
		return
	}
	n.generation = g
	if n.children != nil {
		children := *n.children
		n.children = &children
	} else {
		n.page = n.section(0, len(n.slots))
	}
}

func (n *node[T]) split(g Generation, depth int) {
	children := new([fanout]node[T])
	if len(n.slots) == 1 {
		// A lone record may be huge, so it moves without being copied.
		children[branch(n.slots[0].hash, depth)] = *n
	} else {
		for from, to := 0, 0; from < len(n.slots); from = to {
			child := branch(n.slots[from].hash, depth)
			for to < len(n.slots) && branch(n.slots[to].hash, depth) == child {
				to++
			}
			children[child] = node[T]{generation: g, page: n.section(from, to)}
		}
	}
	*n = node[T]{generation: g, children: children}
}

func (n *node[T]) delete(g Generation, hash uint64, depth int, key []byte) bool {
	if n.children == nil {
		at, found := n.find(hash, depth, key)
		if found && len(n.slots) == 1 {
			n.page = page[T]{}
		} else if found {
			n.own(g)
			n.remove(at)
		}
		return found
	}
	n.own(g)
	child := &n.children[branch(hash, depth)]
	found := child.delete(g, hash, depth+1, key)
	if child.children == nil && len(child.slots) <= mergeRecords/fanout {
		n.mergeIfSmall()
	}
	return found
}

// mergeAlong expects the writer's generation to own every branch on the way to hash.
func (n *node[T]) mergeAlong(hash uint64, depth int) {
	if n.children != nil {
		n.children[branch(hash, depth)].mergeAlong(hash, depth+1)
		n.mergeIfSmall()
	}
}

func (n *node[T]) mergeIfSmall() {
	records, size := 0, 0
	for i := range n.children {
		child := &n.children[i]
		records, size = records+len(child.slots), size+len(child.data)
		if child.children != nil || records > mergeRecords || size > mergeBytes {
			return
		}
	}
	var merged page[T]
	n.ascend(0, 0, func(r Record[T]) bool {
		copy(merged.insert(len(merged.slots), r.Hash, r.Key, len(r.Value), r.Ref), r.Value)
		return true
	})
	n.children, n.page = nil, merged
}

func (n *node[T]) ascend(from uint64, depth int, visit func(Record[T]) bool) bool {
	if n.children == nil {
		for at := range n.slots {
			if n.slots[at].hash >= from && !visit(n.record(at)) {
				return false
			}
		}
		return true
	}
	for i := branch(from, depth); i < fanout; i++ {
		if !n.children[i].ascend(from, depth+1, visit) {
			return false
		}
		from = 0
	}
	return true
}
