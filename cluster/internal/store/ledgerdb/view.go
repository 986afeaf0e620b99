package ledgerdb

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// A view is one of Pebble's snapshots. It keeps only what has since been overwritten or deleted.
type view struct {
	db     *database
	frozen *pebble.Snapshot
	closed atomic.Bool
}

func (v *view) Get(key []byte) (value []byte, found bool, err error) {
	if v.closed.Load() {
		return nil, false, errClosed
	}
	if err := v.db.enter(); err != nil {
		return nil, false, err
	}
	defer v.db.leave()
	lookups, err := v.db.newLookups(v.frozen)
	if err != nil {
		return nil, false, err
	}
	defer lookups.Close()
	return v.db.get(lookups, key)
}

func (v *view) Ascend(from, to []byte, visit func(key, value []byte) bool) error {
	return v.scan(ascending(), from, to, visit)
}

func (v *view) Descend(from, to []byte, visit func(key, value []byte) bool) error {
	return v.scan(descending(), from, to, visit)
}

func (v *view) scan(way direction, from, to []byte, visit func(key, value []byte) bool) error {
	if v.closed.Load() {
		return errClosed
	}
	return v.db.scan(v.frozen, way, from, to, visit)
}

// Close never waits for the disk.
func (v *view) Close() {
	if v.closed.Swap(true) || v.db.enter() != nil {
		return
	}
	defer v.db.leave()
	_ = v.frozen.Close() // it never fails
	if v.db.holders.Add(-1) == 0 {
		v.db.end()
	}
}
