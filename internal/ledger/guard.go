package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// writtenAtKey holds the index of the last entry that wrote to the ledger.
const writtenAtKey = "@"

var errPanicked = errors.New("the storage panicked")

// A Guard is a Store as the state machine uses it. It keeps the first failure for Err and Commit, where no command
// can turn it into a reply and no script can catch it. From then on it finds nothing and writes nothing.
type Guard struct {
	store     Store
	err       error // errPanicked during each call to the store, so that a panic which is recovered leaves it so
	written   bool  // since the last Commit
	writtenAt uint64
}

// NewGuard guards an empty store.
func NewGuard(store Store) *Guard { return &Guard{store: store} }

// Resume guards a store that is filled already, and checks that it is the one whose WrittenAt was index.
func Resume(store Store, index uint64) (*Guard, error) {
	g := NewGuard(store)
	value, _ := g.Get([]byte(writtenAtKey))
	if g.writtenAt, _ = binary.Uvarint(value); g.writtenAt != index {
		g.Fail(fmt.Errorf("it was last written by log entry %d, but its snapshot expects entry %d", g.writtenAt, index))
	}
	return g, g.Err()
}

// WrittenAt is the index of the last entry that wrote to this store. Replicas may differ in it.
func (g *Guard) WrittenAt() uint64 { return g.writtenAt }

// Err is the first failure. All that was computed since it is void.
func (g *Guard) Err() error {
	if g.err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrFailed, g.err)
}

// Fail reports a value that cannot be what was written.
func (g *Guard) Fail(err error) {
	if g.err == nil {
		g.err = err
	}
}

func (g *Guard) call(operation func() error) {
	if g.err == nil {
		g.err = errPanicked
		g.err = operation()
	}
}

// Get is Reader's.
func (g *Guard) Get(key []byte) (value []byte, found bool) {
	g.call(func() (err error) {
		value, found, err = g.store.Get(key)
		return err
	})
	return value, found && g.err == nil
}

// Ascend is Reader's. visit must not use the Guard.
func (g *Guard) Ascend(from, to []byte, visit func(key, value []byte) (more bool)) {
	g.call(func() error { return g.store.Ascend(from, to, visit) })
}

// Descend is Reader's. visit must not use the Guard.
func (g *Guard) Descend(from, to []byte, visit func(key, value []byte) (more bool)) {
	g.call(func() error { return g.store.Descend(from, to, visit) })
}

// Set is Store's.
func (g *Guard) Set(key, value []byte) { g.write(func() { g.store.Set(key, value) }) }

// Delete is Store's.
func (g *Guard) Delete(key []byte) { g.write(func() { g.store.Delete(key) }) }

// DeleteRange is Store's.
func (g *Guard) DeleteRange(from, to []byte) { g.write(func() { g.store.DeleteRange(from, to) }) }

func (g *Guard) write(operation func()) {
	g.written = true
	g.call(func() error {
		operation()
		return nil
	})
}

// Commit ends the log entry with this index, and gives Err.
func (g *Guard) Commit(index uint64) error {
	if g.written {
		g.Set([]byte(writtenAtKey), binary.AppendUvarint(nil, index))
		g.written, g.writtenAt = false, index
	}
	g.call(g.store.Commit)
	return g.Err()
}

// View is Store's. After a failure, its reads fail.
func (g *Guard) View() View {
	if err := g.Err(); err != nil {
		return Unreadable{err}
	}
	return g.store.View()
}
