package keyspace

import (
	"sort"

	"github.com/tidwall/btree"
)

const maxTie = 1<<spareBits - 1

// deadlines orders the codes of records by their deadlines. It is not in snapshots, which rebuild it,
// so it needs no copying on write. The zero value is empty.
type deadlines struct {
	tree *btree.BTreeG[deadline]
	peak int // the most that tree has held
}

type deadline struct {
	atMs int64
	code uint64 // its spare bits tell apart records that have the same deadline and code
}

func (d deadline) before(other deadline) bool {
	return d.atMs < other.atMs || d.atMs == other.atMs && d.code < other.code
}

// next is the place behind all records that have d's deadline and code.
func (d deadline) next() deadline { return deadline{d.atMs, d.code | maxTie} }

// move changes the deadline of a record. Either deadline may be Never.
func (d *deadlines) move(code uint64, fromMs, toMs int64) {
	if fromMs == toMs {
		return
	}
	for tie := uint64(0); fromMs != Never && tie <= maxTie; tie++ {
		if _, deleted := d.tree.Delete(deadline{fromMs, code | tie}); deleted {
			break
		}
	}
	if d.tree == nil {
		d.tree = newDeadlineTree()
	}
	for tie := uint64(0); toMs != Never && tie <= maxTie; tie++ {
		if _, taken := d.tree.Set(deadline{toMs, code | tie}); !taken {
			break
		}
	}
	d.shrink()
}

func newDeadlineTree() *btree.BTreeG[deadline] {
	return btree.NewBTreeGOptions(deadline.before, btree.Options{NoLocks: true})
}

// shrink gives back the room of a tree's root, which btree keeps. That adds up over many small hashes.
func (d *deadlines) shrink() {
	const maxRebuilt = 32
	count := d.tree.Len()
	d.peak = max(d.peak, count)
	switch {
	case count == 0:
		*d = deadlines{}
	case count <= maxRebuilt && count <= d.peak/4:
		rebuilt := newDeadlineTree()
		for _, item := range d.tree.Items() {
			rebuilt.Load(item)
		}
		*d = deadlines{rebuilt, count}
	}
}

func (d *deadlines) count() int {
	if d.tree == nil {
		return 0
	}
	return d.tree.Len()
}

// first has the deadline Never if there is none.
func (d *deadlines) first() deadline {
	if d.tree == nil {
		return deadline{}
	}
	first, _ := d.tree.Min()
	return deadline{first.atMs, first.code &^ maxTie}
}

// atRank gives the deadline that has rank others before it, or Never.
func (d *deadlines) atRank(rank int) int64 {
	if d.tree == nil {
		return Never
	}
	found, _ := d.tree.GetAt(rank)
	return found.atMs
}

// passed counts the deadlines before nowMs, in logarithmic time.
func (d *deadlines) passed(nowMs int64) int {
	if !Passed(d.first().atMs, nowMs) {
		return 0
	}
	return sort.Search(d.count(), func(rank int) bool { return d.atRank(rank) >= nowMs })
}

// firstFrom is first for the deadlines from a place on.
func (d *deadlines) firstFrom(place deadline) (first deadline) {
	if place.atMs == Never || d.tree == nil {
		return d.first()
	}
	d.tree.Ascend(place, func(found deadline) bool {
		first = deadline{found.atMs, found.code &^ maxTie}
		return false
	})
	return first
}

// passedFrom is passed for the deadlines from a place on.
func (d *deadlines) passedFrom(place deadline, nowMs int64) int {
	if !Passed(d.firstFrom(place).atMs, nowMs) {
		return 0
	}
	return d.passed(nowMs) - sort.Search(d.count(), func(rank int) bool {
		found, _ := d.tree.GetAt(rank)
		return !found.before(place)
	})
}
