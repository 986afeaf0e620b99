package table

import "slices"

// prefetchWidth is about how many loads a core can wait for at once.
const prefetchWidth = 32

// Prefetch draws into the CPU's caches what lookups of these hashes will read. One lookup waits for memory at
// each step; here many take each step together. The result means nothing, but keeps the loads from being dropped.
func (t *Table[T]) Prefetch(hashes []uint64) (sum byte) {
	for group := range slices.Chunk(hashes, prefetchWidth) {
		var nodes [prefetchWidth]*node[T]
		var depths, places [prefetchWidth]int
		for i := range group {
			nodes[i] = &t.root
		}
		for deeper := true; deeper; {
			deeper = false
			for i, hash := range group {
				if children := nodes[i].children; children != nil {
					nodes[i], depths[i], deeper = &children[branch(hash, depths[i])], depths[i]+1, true
				}
			}
		}
		for i, hash := range group {
			if n := nodes[i]; len(n.slots) > 0 {
				sum += byte(n.slots[n.guess(hash, depths[i])].offset)
			}
		}
		for i, hash := range group {
			places[i] = nodes[i].seek(hash, depths[i])
		}
		for i, at := range places[:len(group)] {
			if n := nodes[i]; at < len(n.slots) && n.start(at) < n.start(at+1) {
				sum += n.data[n.start(at)] + n.data[n.start(at+1)-1]
			}
		}
	}
	return sum
}
