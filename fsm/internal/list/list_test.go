package list

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tally/fsm/internal/table"
)

func entriesOf(elements []string) (entries []byte) {
	for _, element := range elements {
		entries = AppendEntry(entries, []byte(element))
	}
	return entries
}

func read(l *List, from, to int, backward bool) (elements []string) {
	var room Digits
	l.Each(from, to, backward, func(e Entry) bool {
		elements = append(elements, string(e.Text(&room)))
		return true
	})
	return elements
}

// check holds a node to its invariants, and counts its levels and leaves.
func check(t *testing.T, n *node) (height, leaves int) {
	if n.children == nil {
		if !Valid(n.entries, n.count) || n.bytes != int64(len(n.entries)) || n.count > maxLeafElements || n.count > 1 && n.bytes > maxLeafBytes {
			t.Fatalf("a leaf has %d elements in %d bytes, and counts %d", n.count, len(n.entries), n.bytes)
		}
		return 1, 1
	}
	for i := range n.children {
		below, more := check(t, &n.children[i])
		if n.children[i].count == 0 || i > 0 && below != height {
			t.Fatal("a child is empty, or deeper than its neighbour")
		}
		height, leaves = below, leaves+more
	}
	if sum := newParent(0, n.children); sum.count != n.count || sum.bytes != n.bytes || len(n.children) > maxChildren {
		t.Fatalf("%d children hold %d elements, and their parent counts %d", len(n.children), sum.count, n.count)
	}
	return height + 1, leaves
}

func TestAListAgreesWithASliceAndLeavesItsCopiesAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(most int) int { return random.IntN(1 + most>>random.IntN(12)) }
	var l, frozen List
	var g table.Generation
	var want, wantFrozen []string
	for step := range 3000 {
		at := []int{0, len(want), random.IntN(len(want) + 1)}[random.IntN(3)]
		if random.IntN(2) == 0 && len(want) < 20_000 {
			added := make([]string, 1+some(1000))
			for i := range added {
				if added[i] = fmt.Sprint(random.Uint64() >> random.IntN(64)); random.IntN(100) == 0 {
					added[i] = strings.Repeat("x", some(2*maxLeafBytes))
				}
			}
			l.Insert(g, at, entriesOf(added), len(added))
			want = slices.Insert(want, at, added...)
		} else {
			from := max(at-some(len(want)/8), 0)
			to := min(at+some(500), len(want))
			l.Remove(g, from, to)
			want = slices.Delete(want, from, to)
		}
		from := random.IntN(len(want) + 1)
		to := min(from+some(500), len(want))
		backward := read(&l, from, to, true)
		slices.Reverse(backward)
		entries := entriesOf(want[from:to])
		if !slices.Equal(backward, want[from:to]) || !bytes.Equal(l.AppendEntries(nil, from, to), entries) ||
			l.BytesIn(from, to) != int64(len(entries)) || from < to && !bytes.HasPrefix(entries, l.At(from)) {
			t.Fatalf("step %d: [%d, %d) reads wrong", step, from, to)
		}
		if step%100 == 0 {
			check(t, &l.root)
			if !slices.Equal(read(&l, 0, l.Len(), false), want) || !slices.Equal(read(&frozen, 0, frozen.Len(), false), wantFrozen) {
				t.Fatalf("step %d: the list or its copy differs", step)
			}
			if frozen, wantFrozen = l, slices.Clone(want); step%200 == 0 {
				g++
			} else {
				frozen = l.Copy(g)
			}
		}
	}
}

func filled(count int, place func(l *List) int) *List {
	l, entry := &List{}, entriesOf([]string{"element"})
	for range count {
		l.Insert(0, place(l), entry, 1)
	}
	return l
}

func TestLeavesStayFull(t *testing.T) {
	const count = 100 * maxLeafElements
	atFront := filled(count, func(*List) int { return 0 })
	thinned := filled(20*count, (*List).Len)
	for at := range count {
		thinned.Remove(0, at, at+19)
	}
	for name, test := range map[string]struct {
		list *List
		most int
	}{
		"pushed in front": {atFront, 100},
		"pushed behind":   {filled(count, (*List).Len), 100},
		"in the middle":   {filled(count, func(l *List) int { return l.Len() / 2 }), 400},
		"thinned":         {thinned, 400},
	} {
		if height, leaves := check(t, &test.list.root); leaves > test.most || height > 4 {
			t.Errorf("%s: %d leaves in %d levels", name, leaves, height)
		}
	}
}

func TestAChangeToASharedListCopiesOnlyItsPath(t *testing.T) {
	l, g := filled(100_000, (*List).Len), table.Generation(0)
	entry := entriesOf([]string{"changed"})
	allocations := testing.AllocsPerRun(10, func() {
		g++
		l.Remove(g, 50_000, 50_001)
		l.Insert(g, 50_000, entry, 1)
	})
	if height, _ := check(t, &l.root); int(allocations) > height+1 {
		t.Errorf("%v allocations in %d levels", allocations, height)
	}
}

func TestOnlyEntriesThatWereMadeHereAreValid(t *testing.T) {
	elements := []string{"", "0", "00", "-1", "63", "64", "999999999999999999", "1000000000000000000", strings.Repeat("x", 64)}
	entries := entriesOf(elements)
	if l := Of(entries, len(elements)); !Valid(entries, len(elements)) || !slices.Equal(read(&l, 0, l.Len(), false), elements) {
		t.Error("entries don't read back")
	}
	for _, bad := range []string{"", "\x04a", "\x027", "\x80", "\x81\x00", "\x00\x00", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"} {
		if Valid([]byte(bad), 1) {
			t.Errorf("%q is taken for an entry", bad)
		}
	}
}
