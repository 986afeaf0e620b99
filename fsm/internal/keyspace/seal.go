package keyspace

import "bytes"

// Sealed reports whether a key, which may be missing, is sealed.
func (db *DB) Sealed(name []byte) bool {
	r, found := db.seals.get(db.space.code(name), name)
	db.space.see(r.deadlineMs)
	return found && !db.space.passed(r.deadlineMs)
}

// Seals counts the sealed keys.
func (db *DB) Seals() int { return db.seals.liveCount(db.space.nowMs) }

// Seal closes a key to writes until deadlineMs, which replaces the deadlines of the key and its fields.
// It leaves a sealed key as it is.
func (db *DB) Seal(name []byte, deadlineMs int64) {
	w, err := db.Open(name)
	if err != nil {
		return
	}
	if w.Kind == Hash {
		db.settleFields(&w.ownHash().fields)
	}
	w.setDeadline(deadlineMs)
	db.seals.put(db.space.generation, w.code, name, deadlineMs, 0, nil)
	w.touch()
}

// settleFields drops the dead fields and makes the others permanent.
func (db *DB) settleFields(fields *store) {
	for range fields.deadlines.count() {
		r, _ := fields.soonest()
		if db.space.passed(r.deadlineMs) {
			fields.delete(db.space.generation, r)
		} else {
			fields.put(db.space.generation, r.code, bytes.Clone(r.name), Never, len(r.body), nil)
		}
	}
}

// Unseal opens a key to writes, and reports whether it was sealed. The key keeps its deadline.
func (db *DB) Unseal(name []byte) bool {
	r, found := db.seals.live(db.space.code(name), name, db.space.nowMs)
	if found {
		db.seals.delete(db.space.generation, r)
		db.touch(r.code)
	}
	return found
}
