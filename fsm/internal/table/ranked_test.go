package table

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

type pair struct {
	number uint64
	name   string
}

func comparePairs(a, b pair) int {
	return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.name, b.name))
}

func pairsOf(tree *Ranked, from, to int, reverse bool) (all []pair) {
	tree.Walk(from, to, reverse, func(number uint64, name []byte) bool {
		all = append(all, pair{number, string(name)})
		return true
	})
	if reverse {
		slices.Reverse(all)
	}
	return all
}

func (n *rankedNode) leaves() (count int) {
	for _, child := range n.children {
		count += child.leaves()
	}
	return max(count, 1)
}

func TestARankedTreeAgreesWithASortedSlice(t *testing.T) {
	for name, number := range map[string]func(random *rand.Rand, step int) uint64{
		"random":  func(random *rand.Rand, _ int) uint64 { return random.Uint64() },
		"ties":    func(random *rand.Rand, _ int) uint64 { return random.Uint64N(3) },
		"rising":  func(_ *rand.Rand, step int) uint64 { return uint64(step) },
		"falling": func(_ *rand.Rand, step int) uint64 { return uint64(1e6 - step) },
	} {
		random := rand.New(rand.NewPCG(1, 0))
		var tree, frozen Ranked
		var model, frozenModel []pair
		var g Generation
		// It grows to three levels, and then shrinks to nothing.
		for step := 0; step < 3000 || len(model) > 0; step++ {
			p := pair{number(random, step), strconv.Itoa(random.IntN(5000)) + strings.Repeat("x", random.IntN(400))}
			if random.IntN(200) == 0 {
				p.name += strings.Repeat("y", 2*maxPageBytes)
			}
			removing := len(model) > 0 && random.IntN(8) == 0 != (step >= 3000)
			if removing && random.IntN(10) > 0 {
				p = model[random.IntN(len(model))]
			}
			at, found := slices.BinarySearchFunc(model, p, comparePairs)
			if rank, has := tree.Rank(p.number, []byte(p.name)); rank != at || has != found {
				t.Fatalf("%s, step %d: the rank is %d, %t, want %d, %t", name, step, rank, has, at, found)
			}
			if removing {
				if tree.Delete(g, p.number, []byte(p.name)); found {
					model = slices.Delete(model, at, at+1)
				}
			} else if tree.Insert(g, p.number, []byte(p.name)); !found {
				model = slices.Insert(model, at, p)
			}
			to := min(at+random.IntN(30), len(model))
			if tree.Len() != len(model) || !slices.Equal(pairsOf(&tree, at, to, step%2 == 0), model[at:to]) {
				t.Fatalf("%s, step %d: the ranks from %d to %d differ", name, step, at, to)
			}
			if step%500 == 0 {
				if !slices.Equal(pairsOf(&frozen, 0, frozen.Len(), false), frozenModel) {
					t.Fatalf("%s, step %d: a copy has changed", name, step)
				}
				if frozenModel = slices.Clone(model); step%1000 == 0 {
					frozen = tree.Clone(g)
				} else {
					frozen, g = tree, g+1
				}
			}
		}
	}
}

func TestARankedTreeLeavesNoTrailOfSmallPages(t *testing.T) {
	const count = 20_000
	var tree Ranked
	check := func(after string) {
		if leaves := tree.root.leaves(); leaves > 2+tree.Len()/(maxPageRecords/8) {
			t.Errorf("after %s, %d pairs lie in %d pages", after, tree.Len(), leaves)
		}
	}
	for i := range uint64(maxPageRecords) {
		tree.Insert(0, i, nil)
	}
	for i := range uint64(count) {
		tree.Insert(0, 1000+count-i, nil)
	}
	check("falling numbers behind a full page")
	for _, i := range rand.New(rand.NewPCG(1, 0)).Perm(count)[count/50:] {
		tree.Delete(0, uint64(1001+i), nil)
	}
	check("thinning out")
}
