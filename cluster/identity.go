package cluster

import (
	"sync"
	"sync/atomic"

	"tally/cluster/internal/store"
)

// identity is the node's stored identity. Reading it never waits for the disk.
type identity struct {
	dir    *store.Dir
	saving sync.Mutex
	saved  atomic.Pointer[store.Identity]
}

func newIdentity(dir *store.Dir) *identity {
	i := &identity{dir: dir}
	i.saved.Store(new(dir.Identity()))
	return i
}

func (i *identity) get() store.Identity { return *i.saved.Load() }

// update changes the identity, which get shows only once it is on disk.
func (i *identity) update(change func(*store.Identity)) error {
	i.saving.Lock()
	defer i.saving.Unlock()
	changed := i.get()
	change(&changed)
	if err := i.dir.SaveIdentity(changed); err != nil {
		return err
	}
	i.saved.Store(&changed)
	return nil
}
