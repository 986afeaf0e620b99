package keyspace

import (
	"bytes"
	"fmt"
	"slices"
)

const (
	maxKeysInWatch = 1 << 16
	maxWatchedKeys = 1 << 18
	maxHeadBytes   = 256
)

var (
	errWatchTooLarge = fmt.Errorf("ERR a connection may watch at most %d keys", maxKeysInWatch)
	errWatchesFull   = fmt.Errorf("ERR all connections together may watch at most %d keys", maxWatchedKeys)
)

// WatchID names the watch of one connection on one node.
type WatchID struct{ Origin, Number uint64 }

// watch knows keys by their codes. A collision, one in 2^53, aborts a transaction needlessly.
type watch struct {
	id       WatchID
	commands int
	broken   bool
	// Any write to a key breaks the watch, so these two hold for as long as it is whole.
	endMs     int64    // the first deadline of a key or field that was alive when it was watched
	databases uint16   // a bit for each database in which a watched key exists
	keys      []uint64 // only ever appended to, so snapshots can share it
	heads     [][]byte // the start of each key's name, for sealed prefixes; none for a watch that began at level 1
}

type watches struct {
	byID     map[WatchID]*watch
	byKey    map[uint64][]*watch // has every key of every watch that is whole
	byOrigin map[uint64]int      // counts those of byID; never holds a zero
	keyCount int                 // over all of byID
}

func newWatches() watches {
	return watches{byID: map[WatchID]*watch{}, byKey: map[uint64][]*watch{}, byOrigin: map[uint64]int{}}
}

func watchedKey(db int, code uint64) uint64 { return code | uint64(db) }

// Watch adds keys to a watch, which it starts if need be, and counts one WATCH command.
// Unless it keeps their names, any sealed prefix of the database breaks the watch.
func (db *DB) Watch(id WatchID, names [][]byte, keepsNames bool) error {
	all := &db.space.watches
	w := all.byID[id]
	if w == nil {
		w = &watch{id: id}
	}
	switch {
	case len(w.keys)+len(names) > maxKeysInWatch:
		return errWatchTooLarge
	case all.keyCount+len(names) > maxWatchedKeys:
		return errWatchesFull
	}
	all.start(w)
	w.commands++
	for _, name := range names {
		db.watchKey(w, name, keepsNames)
	}
	return nil
}

func (db *DB) watchKey(w *watch, name []byte, keepsName bool) {
	all, nowMs := &db.space.watches, db.space.nowMs
	code := db.space.code(name)
	key := watchedKey(db.number, code)
	if w.broken || slices.Contains(all.byKey[key], w) {
		return
	}
	if keepsName && len(w.heads) == len(w.keys) {
		w.heads = append(w.heads, bytes.Clone(name[:min(len(name), maxHeadBytes)]))
	}
	all.add(w, key)
	r, found := db.keys.get(code, name)
	if !found || db.dead(r) {
		return
	}
	w.databases |= 1 << db.number
	if db.value(&r).suspended {
		return
	}
	w.endMs = earlier(w.endMs, r.deadlineMs)
	if r.collection != nil {
		fields := &r.collection.fields.deadlines
		w.endMs = earlier(w.endMs, fields.atRank(fields.passed(nowMs)))
	}
}

// EndWatch drops a watch. It reports whether the watch was made by that many WATCH commands, and none of
// its keys has changed or expired since.
func (k *Keyspace) EndWatch(id WatchID, commands int) (held bool) {
	w := k.watches.byID[id]
	if w == nil {
		return false
	}
	k.watches.drop(w)
	return w.commands == commands && !w.broken && !k.passed(w.endMs)
}

// EndWatchesOf drops all watches of an origin.
func (k *Keyspace) EndWatchesOf(origin uint64) {
	for id, w := range k.watches.byID {
		if id.Origin == origin {
			k.watches.drop(w)
		}
	}
}

// Watches counts the watches.
func (k *Keyspace) Watches() int { return len(k.watches.byID) }

// HasWatches reports whether an origin has any.
func (k *Keyspace) HasWatches(origin uint64) bool { return k.watches.byOrigin[origin] > 0 }

// start does nothing to a watch that has begun already.
func (all *watches) start(w *watch) {
	if all.byID[w.id] == nil {
		all.byID[w.id] = w
		all.byOrigin[w.id.Origin]++
	}
}

func (all *watches) add(w *watch, key uint64) {
	w.keys = append(w.keys, key)
	all.byKey[key] = append(all.byKey[key], w)
	all.keyCount++
}

func (all *watches) drop(w *watch) {
	for _, key := range w.keys {
		switch others := slices.DeleteFunc(all.byKey[key], func(other *watch) bool { return other == w }); {
		case len(others) == 0:
			delete(all.byKey, key)
		case len(others) <= cap(others)/4: // the limits count watched keys, and not the room that they once took
			all.byKey[key] = slices.Clone(others)
		default:
			all.byKey[key] = others
		}
	}
	all.keyCount -= len(w.keys)
	delete(all.byID, w.id)
	if all.byOrigin[w.id.Origin]--; all.byOrigin[w.id.Origin] == 0 {
		delete(all.byOrigin, w.id.Origin)
	}
}

func (all *watches) breakOnWrite(key uint64) {
	if len(all.byKey) == 0 {
		return
	}
	for _, w := range all.byKey[key] {
		w.broken = true
	}
	delete(all.byKey, key)
}

func (all *watches) breakOnFlush(db int) {
	for _, w := range all.byID {
		w.broken = w.broken || w.databases&(1<<db) != 0
	}
}

// breakUnder breaks the watches on keys of a database that start with a prefix.
func (all *watches) breakUnder(db int, prefix []byte) {
	prefix = prefix[:min(len(prefix), maxHeadBytes)]
	for _, w := range all.byID {
		for i, key := range w.keys {
			w.broken = w.broken || key&maxTie == uint64(db) && (i >= len(w.heads) || bytes.HasPrefix(w.heads[i], prefix))
		}
	}
}
