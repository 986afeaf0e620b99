package list

import (
	"slices"

	"tally/fsm/internal/table"
)

// Only a leaf with one element is larger than these. It is never copied: nothing fits into it, and it goes whole.
// Neighbours become one node when they are within half of these together, so no edit can undo another's split.
const (
	maxLeafElements = 128
	maxLeafBytes    = 4 << 10
	maxChildren     = 32
)

// A node has entries or children. All leaves are equally deep, and only the root can be empty.
type node struct {
	generation table.Generation // the only one that may change what the slices hold
	count      int
	bytes      int64
	entries    []byte
	children   []node
}

func newLeaf(g table.Generation, entries []byte, count int) node {
	return node{generation: g, count: count, bytes: int64(len(entries)), entries: slices.Clone(entries)}
}

func newParent(g table.Generation, children []node) node {
	n := node{generation: g, children: slices.Clone(children)}
	for i := range children {
		n.count, n.bytes = n.count+children[i].count, n.bytes+children[i].bytes
	}
	return n
}

func (n *node) own(g table.Generation) {
	if n.generation != g {
		n.generation, n.entries, n.children = g, slices.Clone(n.entries), slices.Clone(n.children)
	}
}

func (n *node) copy(g table.Generation) node {
	copied := node{g, n.count, n.bytes, slices.Clone(n.entries), slices.Clone(n.children)}
	for i := range copied.children {
		copied.children[i] = n.children[i].copy(g)
	}
	return copied
}

// childWith gives the child that holds an index, or the last for the end, and the index of its first element.
func (n *node) childWith(index int) (at, first int) {
	if index <= n.count/2 {
		for ; first+n.children[at].count <= index; at++ {
			first += n.children[at].count
		}
		return at, first
	}
	at = len(n.children) - 1
	for first = n.count - n.children[at].count; first > index; first -= n.children[at].count {
		at--
	}
	return at, first
}

func (n *node) bytesBefore(index int) int64 {
	switch {
	case index == n.count:
		return n.bytes
	case n.children == nil:
		return int64(Skip(n.entries, index))
	}
	at, first := n.childWith(index)
	total := n.children[at].bytesBefore(index - first)
	for i := range at {
		total += n.children[i].bytes
	}
	return total
}

func (n *node) each(from, to int, backward bool, visit func(Entry) bool) bool {
	if n.children == nil {
		return eachEntry(n.entries[Skip(n.entries, from):], to-from, backward, visit)
	}
	for from < to {
		next := from
		if backward {
			next = to - 1
		}
		at, first := n.childWith(next)
		child := &n.children[at]
		if !child.each(max(from-first, 0), min(to-first, child.count), backward, visit) {
			return false
		}
		if backward {
			to = first
		} else {
			from = first + child.count
		}
	}
	return true
}

func eachEntry(entries []byte, count int, backward bool, visit func(Entry) bool) bool {
	starts, end := make([]int32, 0, maxLeafElements), 0
	for range count {
		start := end
		if end += entryBytes(entries[start:]); backward {
			starts = append(starts, int32(start))
		} else if !visit(entries[start:end]) {
			return false
		}
	}
	for _, start := range slices.Backward(starts) {
		if !visit(entries[start:end]) {
			return false
		}
		end = int(start)
	}
	return true
}

// insert gives the nodes that take this one's place, or nil if it had room.
func (n *node) insert(g table.Generation, index int, entries []byte, count int) (pieces []node) {
	if n.children == nil && (n.count+count > maxLeafElements || len(n.entries)+len(entries) > maxLeafBytes) {
		return n.cutAround(g, index, entries)
	}
	if n.own(g); n.children == nil {
		offset := int(n.bytesBefore(index))
		n.replaceBytes(offset, offset, entries)
	} else {
		at, first := n.childWith(index)
		if pieces := n.children[at].insert(g, index-first, entries, count); pieces != nil {
			n.children = slices.Replace(n.children, at, at+1, pieces...)
			n.mergeSmall(g, at, at+len(pieces))
		}
	}
	n.count, n.bytes = n.count+count, n.bytes+int64(len(entries))
	if len(n.children) > maxChildren {
		return group(g, n.children)
	}
	return nil
}

// cutAround puts entries into leaves of their own. Pushing at an end so leaves full leaves behind.
func (n *node) cutAround(g table.Generation, index int, entries []byte) (pieces []node) {
	var before, after node
	switch offset := n.bytesBefore(index); index {
	case 0:
		after = *n
	case n.count:
		before = *n
	default:
		before, after = newLeaf(g, n.entries[:offset], index), newLeaf(g, n.entries[offset:], n.count-index)
	}
	if before.count > 0 {
		pieces = append(pieces, before)
	}
	for len(entries) > 0 {
		size, count := entryBytes(entries), 1
		for ; size < len(entries) && count < maxLeafElements && size+entryBytes(entries[size:]) <= maxLeafBytes; count++ {
			size += entryBytes(entries[size:])
		}
		pieces, entries = append(pieces, newLeaf(g, entries[:size], count)), entries[size:]
	}
	if after.count > 0 {
		pieces = append(pieces, after)
	}
	return pieces
}

// group spreads nodes evenly over as few parents as can hold them.
func group(g table.Generation, nodes []node) (parents []node) {
	for left := (len(nodes) + maxChildren - 1) / maxChildren; left > 0; left-- {
		share := len(nodes) / left
		parents, nodes = append(parents, newParent(g, nodes[:share])), nodes[share:]
	}
	return parents
}

// remove takes out some of the node's elements, but not all.
func (n *node) remove(g table.Generation, from, to int) {
	if n.own(g); n.children == nil {
		start := Skip(n.entries, from)
		n.replaceBytes(start, start+Skip(n.entries[start:], to-from), nil)
		n.count, n.bytes = n.count-(to-from), int64(len(n.entries))
		return
	}
	start, first := n.childWith(from)
	end := start // of the children that are left, among those passed
	at := start
	for ; first < to; at++ {
		child := &n.children[at]
		low, high := max(from-first, 0), min(to-first, child.count)
		first, n.bytes = first+child.count, n.bytes-child.bytes
		if high-low < child.count {
			child.remove(g, low, high)
			n.children[end], end, n.bytes = *child, end+1, n.bytes+child.bytes
		}
	}
	n.children, n.count = slices.Delete(n.children, end, at), n.count-(to-from)
	n.mergeSmall(g, start, end)
}

// mergeSmall merges the children in [from, to) with their neighbours, where both are small.
func (n *node) mergeSmall(g table.Generation, from, to int) {
	for at := min(to, len(n.children)-1); at >= max(from, 1); at-- {
		left, right := &n.children[at-1], &n.children[at]
		switch count, size := left.count+right.count, left.bytes+right.bytes; {
		case left.children == nil && count <= maxLeafElements/2 && size <= maxLeafBytes/2:
			*left = node{g, count, size, slices.Concat(left.entries, right.entries), nil}
		case left.children != nil && len(left.children)+len(right.children) <= maxChildren/2:
			seam := len(left.children)
			*left = node{g, count, size, nil, slices.Concat(left.children, right.children)}
			left.mergeSmall(g, seam, seam)
		default:
			continue
		}
		n.children = slices.Delete(n.children, at, at+1)
	}
}

// replaceBytes keeps less spare room than append would, and gives room back, because leaves are most of a list.
func (n *node) replaceBytes(from, to int, with []byte) {
	const toleratedSpareBytes = 32
	old, size := n.entries, len(n.entries)-(to-from)+len(with)
	if size > cap(old) || cap(old) > size+size/2+toleratedSpareBytes {
		n.entries = append(slices.Grow([]byte(nil), size+size/8), old[:from]...)
	}
	n.entries = n.entries[:size]
	copy(n.entries[from+len(with):], old[to:])
	copy(n.entries[from:], with)
}
