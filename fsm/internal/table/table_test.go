package table

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

type model map[string]Record[int]

func (m model) check(t *testing.T, table *Table[int], from uint64) {
	t.Helper()
	want := slices.SortedFunc(maps.Values(m), func(a, b Record[int]) int {
		return cmp.Or(cmp.Compare(a.Hash, b.Hash), bytes.Compare(a.Key, b.Key))
	})
	want = slices.DeleteFunc(want, func(r Record[int]) bool { return r.Hash < from })
	var got []Record[int]
	table.Ascend(from, func(r Record[int]) bool {
		got = append(got, r)
		return true
	})
	if table.Len() != len(m) || !slices.EqualFunc(got, want, same) {
		t.Fatalf("the table has %d records, %d from %x, and the model %d and %d, or they differ", table.Len(), len(got), from, len(m), len(want))
	}
}

func same(a, b Record[int]) bool {
	return a.Hash == b.Hash && bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Ref == b.Ref
}

func (m model) put(t *testing.T, table *Table[int], g Generation, r Record[int], valueBytes int) {
	old, existed := m[string(r.Key)]
	want := make([]byte, valueBytes)
	copy(want, old.Value)
	value, oldBytes := table.Put(g, r.Hash, r.Key, valueBytes, r.Ref)
	if !bytes.Equal(value, want) || existed && oldBytes != len(old.Value) || !existed && oldBytes != -1 {
		t.Fatalf("Put of %s lost its old value, or padded it with something", r.Key)
	}
	for i := range value {
		value[i] += byte(i + 1)
	}
	r.Value = bytes.Clone(value)
	m[string(r.Key)] = r
}

func TestPrefetchTakesEmptyRecordsAndManyHashes(t *testing.T) {
	var table Table[int]
	table.Put(0, 1, nil, 0, nil)
	value, _ := table.Put(0, 2, []byte{3}, 1, nil)
	value[0] = 4
	// Only the second record has bytes to load.
	if sum := table.Prefetch(append(slices.Repeat([]uint64{1}, prefetchWidth), 2, 3)); sum != 3+4 {
		t.Fatalf("the loaded bytes add up to %d", sum)
	}
}

func TestATableAndItsCopiesBehaveAsMaps(t *testing.T) {
	const spread = 0x9e3779b97f4a7c15
	for name, hashOf := range map[string]func(n uint64) uint64{
		"even":      func(n uint64) uint64 { return n * spread },
		"colliding": func(n uint64) uint64 { return n % 7 * spread },
		"clustered": func(n uint64) uint64 { return n },
	} {
		t.Run(name, func(t *testing.T) {
			const seed, names, steps = 1, 3000, 30_000
			t.Logf("seed %d", seed)
			random := rand.New(rand.NewPCG(seed, 0))
			var table, copied Table[int]
			live, copiedModel, g := model{}, model{}, Generation(0)
			for step := range steps {
				n := random.Uint64N(names)
				r := Record[int]{Hash: hashOf(n), Key: strconv.AppendUint(nil, n, 10), Ref: []*int{nil, nil, new(int)}[random.IntN(3)]}
				table.Prefetch([]uint64{r.Hash, 0, math.MaxUint64})
				want, exists := live[string(r.Key)]
				if got, found := table.Get(r.Hash, r.Key); found != exists || !same(got, want) {
					t.Fatalf("step %d: Get of %s gave %v, %t", step, r.Key, got, found)
				}
				if random.IntN(steps) < step {
					table.Delete(g, r.Hash, r.Key)
					delete(live, string(r.Key))
				} else {
					live.put(t, &table, g, r, random.IntN(20)+random.IntN(200)/199*random.IntN(3*maxPageBytes))
				}
				if step%1000 == 0 {
					live.check(t, &table, r.Hash)
					copiedModel.check(t, &copied, 0)
					copied, copiedModel, g = table, maps.Clone(live), g+1
				}
			}
			for _, r := range live {
				table.Delete(g, r.Hash, r.Key)
			}
			copiedModel.check(t, &copied, 0)
			if table.Len() != 0 || table.root.children != nil {
				t.Fatal("an emptied table keeps records or branches")
			}
		})
	}
}
