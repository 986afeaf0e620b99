package table

import (
	"bytes"
	"slices"
)

const maxChildren = 64

// Ranked is a set of pairs of a number and a name, ordered by number and then by name. It finds a pair's rank, and
// the pair of a rank, in logarithmic time. The zero value is empty. It is copied on write as a Table is.
//
// It is a B+ tree whose branches count the pairs below them. Its shape depends on its history, and no result does.
type Ranked struct{ root subtree }

type subtree struct {
	first uint64 // the lowest number in it
	count int    // zero only for the root of an empty tree, which has no node
	*rankedNode
}

// rankedNode is a branch if it has children, and otherwise a page whose hashes are the numbers.
type rankedNode struct {
	generation Generation // the only one that may write to it
	children   []subtree
	page[struct{}]
}

// Len is the number of pairs.
func (t *Ranked) Len() int { return t.root.count }

// Rank counts the pairs before one, which need not be there.
func (t *Ranked) Rank(number uint64, name []byte) (rank int, found bool) {
	n := t.root.rankedNode
	if n == nil {
		return 0, false
	}
	for n.children != nil {
		at := n.childFor(number, name)
		for i := range n.children[:at] {
			rank += n.children[i].count
		}
		n = n.children[at].rankedNode
	}
	at, found := n.search(number, name)
	return rank + at, found
}

// Walk visits the pairs of the ranks in [from, to), upward or in reverse, until visit returns false.
// A name is valid until the next write.
func (t *Ranked) Walk(from, to int, reverse bool, visit func(number uint64, name []byte) bool) (more bool) {
	return from >= to || t.root.walk(from, to, reverse, visit)
}

// Insert adds a pair, unless it is there.
func (t *Ranked) Insert(g Generation, number uint64, name []byte) {
	if t.root.count == 0 {
		t.root = leafWith(g, number, name)
	}
	for done := false; !done; {
		var sibling subtree
		if sibling, done = t.root.insert(g, number, name); sibling.count > 0 {
			t.root = summed(&rankedNode{generation: g, children: []subtree{t.root, sibling}})
		}
	}
}

// Delete removes a pair, if it is there.
func (t *Ranked) Delete(g Generation, number uint64, name []byte) {
	if t.root.count > 0 {
		t.root.delete(g, number, name)
	}
	for t.root.count > 0 && len(t.root.children) == 1 {
		t.root = t.root.children[0]
	}
}

// Clone gives a copy that shares nothing.
func (t *Ranked) Clone(g Generation) Ranked {
	if t.root.count == 0 {
		return Ranked{}
	}
	return Ranked{t.root.clone(g)}
}

func (s subtree) clone(g Generation) subtree {
	s.rankedNode = s.copyFor(g)
	for i, child := range s.children {
		s.children[i] = child.clone(g)
	}
	return s
}

func (n *rankedNode) copyFor(g Generation) *rankedNode {
	return &rankedNode{generation: g, children: slices.Clone(n.children), page: n.section(0, len(n.slots))}
}

func (s *subtree) own(g Generation) {
	if s.generation != g {
		s.rankedNode = s.copyFor(g)
	}
}

func leafWith(g Generation, number uint64, name []byte) subtree {
	n := &rankedNode{generation: g}
	n.insert(0, number, name, 0, nil)
	return summed(n)
}

// summed describes a node that is not empty.
func summed(n *rankedNode) subtree {
	if n.children == nil {
		return subtree{n.slots[0].hash, len(n.slots), n}
	}
	s := subtree{first: n.children[0].first, rankedNode: n}
	for i := range n.children {
		s.count += n.children[i].count
	}
	return s
}

// childFor gives the last child that doesn't start behind a pair, or else the first.
func (n *rankedNode) childFor(number uint64, name []byte) int {
	low, high := 1, len(n.children)
	for low < high {
		middle := (low + high) / 2
		if c := &n.children[middle]; c.first < number || c.first == number && bytes.Compare(c.firstName(), name) <= 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low - 1
}

// firstName is looked up for each tie, because a branch that kept names would keep copies of huge ones.
func (n *rankedNode) firstName() []byte {
	for n.children != nil {
		n = n.children[0].rankedNode
	}
	return n.key(0)
}

// search is find for numbers that need not be spread evenly.
func (n *rankedNode) search(number uint64, name []byte) (at int, found bool) {
	for high := len(n.slots); at < high; {
		middle := (at + high) / 2
		if other := n.slots[middle].hash; other < number || other == number && bytes.Compare(n.key(middle), name) < 0 {
			at = middle + 1
		} else {
			high = middle
		}
	}
	return at, at < len(n.slots) && n.slots[at].hash == number && bytes.Equal(n.key(at), name)
}

// walk takes ranks that may reach beyond the subtree on either side.
func (s *subtree) walk(from, to int, reverse bool, visit func(uint64, []byte) bool) bool {
	if s.children == nil {
		from, to = max(from, 0), min(to, s.count)
		for at := from; at < to; at++ {
			i := at
			if reverse {
				i = from + to - 1 - at
			}
			if !visit(s.slots[i].hash, s.key(i)) {
				return false
			}
		}
		return true
	}
	if reverse {
		for i, start := len(s.children)-1, s.count; i >= 0 && start > from; i-- {
			if start -= s.children[i].count; start < to && !s.children[i].walk(from-start, to-start, true, visit) {
				return false
			}
		}
		return true
	}
	for i, start := 0, 0; i < len(s.children) && start < to; i++ {
		child := &s.children[i]
		if start+child.count > from && !child.walk(from-start, to-start, false, visit) {
			return false
		}
		start += child.count
	}
	return true
}
