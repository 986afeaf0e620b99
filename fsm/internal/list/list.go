// Package list is a sequence of byte strings: a B-tree that counts its elements, and packs them into its leaves.
//
// Finding a place takes logarithmic time, and so does removing a range of any size. A copy of a List shares its
// nodes, and a later generation copies only those that it changes.
//
// The tree's shape depends on its history, so nothing that this package tells its callers depends on the shape.
package list

import (
	"slices"

	"tally/fsm/internal/table"
)

// List is empty as a zero value. The entries that it shows are valid until its next change.
type List struct{ root node }

// Of gives a List that reads count entries in place. It must not be changed.
func Of(entries []byte, count int) List {
	return List{node{count: count, bytes: int64(len(entries)), entries: entries}}
}

// Len counts the elements.
func (l *List) Len() int { return l.root.count }

// Bytes is the size of all entries.
func (l *List) Bytes() int64 { return l.root.bytes }

// BytesIn is the size of the entries in [from, to).
func (l *List) BytesIn(from, to int) int64 { return l.root.bytesBefore(to) - l.root.bytesBefore(from) }

// At gives the entry at an index that exists.
func (l *List) At(index int) Entry {
	n := &l.root
	for n.children != nil {
		at, first := n.childWith(index)
		n, index = &n.children[at], index-first
	}
	rest := n.entries[Skip(n.entries, index):]
	return rest[:entryBytes(rest)]
}

// Each visits the entries in [from, to), the last first if backward, until visit returns false.
func (l *List) Each(from, to int, backward bool, visit func(Entry) (more bool)) (more bool) {
	return from >= to || l.root.each(from, to, backward, visit)
}

// AppendEntries appends the entries in [from, to).
func (l *List) AppendEntries(out []byte, from, to int) []byte {
	out = slices.Grow(out, int(l.BytesIn(from, to)))
	l.Each(from, to, false, func(e Entry) bool {
		out = append(out, e...)
		return true
	})
	return out
}

// Insert copies count entries in before an index, which may be the list's length.
func (l *List) Insert(g table.Generation, index int, entries []byte, count int) {
	pieces := l.root.insert(g, index, entries, count)
	for len(pieces) > 1 {
		pieces = group(g, pieces)
	}
	if pieces != nil {
		l.root = pieces[0]
	}
}

// Remove takes out the elements in [from, to).
func (l *List) Remove(g table.Generation, from, to int) {
	if to-from == l.root.count {
		l.root = node{}
	} else if from < to {
		l.root.remove(g, from, to)
	}
	for len(l.root.children) == 1 {
		l.root = l.root.children[0]
	}
}

// Copy gives a list that shares nothing with this one.
func (l *List) Copy(g table.Generation) List { return List{l.root.copy(g)} }
