package ledger

import (
	"bytes"

	"github.com/tidwall/btree"
)

type pair struct{ key, value []byte }

// Memory is a Store that never fails.
type Memory struct{ pairs *btree.BTreeG[pair] }

// NewMemory gives an empty ledger.
func NewMemory() *Memory {
	less := func(a, b pair) bool { return bytes.Compare(a.key, b.key) < 0 }
	return &Memory{btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

func (m *Memory) Get(key []byte) (value []byte, found bool, err error) {
	p, found := m.pairs.Get(pair{key: key})
	return p.value, found, nil
}

func (m *Memory) Ascend(from, to []byte, visit func(key, value []byte) bool) error {
	m.pairs.Ascend(pair{key: from}, func(p pair) bool { return bytes.Compare(p.key, to) < 0 && visit(p.key, p.value) })
	return nil
}

func (m *Memory) Descend(from, to []byte, visit func(key, value []byte) bool) error {
	m.pairs.Descend(pair{key: to}, func(p pair) bool {
		return bytes.Equal(p.key, to) || bytes.Compare(p.key, from) >= 0 && visit(p.key, p.value)
	})
	return nil
}

func (m *Memory) Set(key, value []byte) { m.pairs.Set(pair{bytes.Clone(key), bytes.Clone(value)}) }

func (m *Memory) Delete(key []byte) { m.pairs.Delete(pair{key: key}) }

func (m *Memory) DeleteRange(from, to []byte) {
	var keys [][]byte
	_ = m.Ascend(from, to, func(key, _ []byte) bool {
		keys = append(keys, key)
		return true
	})
	for _, key := range keys {
		m.Delete(key)
	}
}

func (m *Memory) Commit() error { return nil }

func (m *Memory) View() View { return memoryView{&Memory{m.pairs.Copy()}} }

type memoryView struct{ Reader }

func (memoryView) Close() {}
