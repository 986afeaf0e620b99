package table

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestAFillerPutsAsPutDoes(t *testing.T) {
	const seed, records = 1, 20_000
	t.Logf("seed %d", seed)
	for name, shift := range map[string]int{"even": 0, "clustered": 40, "colliding": 52} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			hashes := make([]uint64, records)
			for i := range hashes {
				hashes[i] = random.Uint64() >> shift
			}
			slices.Sort(hashes)
			var filler Filler[int]
			var filled, plain [2]Table[int]
			for i := range hashes {
				// A few records come out of order, come again, go to another table, are large or have a reference.
				rarely := func() int { return random.IntN(300) / 299 }
				n, which := i-rarely()*random.IntN(i+1), rarely()
				key, size, ref := strconv.AppendInt(nil, int64(n), 10), random.IntN(20)+rarely()*random.IntN(2*maxPageBytes), []*int{nil, new(int)}[rarely()]
				got, gotOld := filler.Put(&filled[which], 0, hashes[n], key, size, ref)
				want, wantOld := plain[which].Put(0, hashes[n], key, size, ref)
				if !bytes.Equal(got, want) || gotOld != wantOld {
					t.Fatalf("record %d: got %d bytes after %d, want %d after %d, or they differ", i, len(got), gotOld, len(want), wantOld)
				}
				for at := range got {
					got[at], want[at] = byte(i+at), byte(i+at)
				}
			}
			filler.Flush()
			for which := range filled {
				want := model{}
				plain[which].Ascend(0, func(r Record[int]) bool {
					if got, _ := filled[which].Get(r.Hash, r.Key); !same(got, r) {
						t.Fatalf("Get of %s gave %v", r.Key, got)
					}
					want[string(r.Key)] = r
					return true
				})
				want.check(t, &filled[which], 0)
			}
		})
	}
}
