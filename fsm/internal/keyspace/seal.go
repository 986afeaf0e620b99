package keyspace

import "bytes"

// Sealed reports whether a key, which may be missing, has a seal of its own or lies under a sealed prefix.
func (db *DB) Sealed(name []byte) bool { return db.hasSeals() && db.sealed(db.space.code(name), name) }

func (db *DB) hasSeals() bool { return db.seals.table.Len() > 0 || len(db.prefixes.all) > 0 }

func (db *DB) sealed(code uint64, name []byte) bool {
	if db.prefixes.longest(name) != nil {
		return true
	}
	r, found := db.seals.get(code, name)
	db.space.see(r.deadlineMs)
	return found && !db.space.passed(r.deadlineMs)
}

// Seals counts the keys that have a seal of their own, in the way of QuickLen.
func (db *DB) Seals() int {
	return db.seals.table.Len() - db.seals.deadlines.passedFrom(db.swept.seals, db.space.nowMs)
}

// Seal closes a key to writes until deadlineMs, which replaces the deadlines of the key and its fields.
// It leaves a sealed key as it is.
func (db *DB) Seal(name []byte, deadlineMs int64) {
	w, err := db.Open(name)
	if err != nil {
		return
	}
	if w.collection != nil {
		w.settleFields()
	}
	w.setDeadline(deadlineMs)
	w.apply(&edit{op: opSeal, deadlineMs: deadlineMs})
}

// settleFields drops the dead fields and makes the others permanent. A change to the key must follow.
func (w *Writer) settleFields() {
	fields := &w.own().fields
	for range fields.deadlines.count() {
		r, _ := fields.soonest()
		e := edit{op: opFieldDeadline, field: bytes.Clone(r.name), deadlineMs: Never}
		if Passed(r.deadlineMs, w.clockMs) {
			e.op = opDeleteField
		}
		w.perform(&e)
	}
}

// Unseal removes a key's own seal, and reports whether it had one. The key keeps its deadline.
func (db *DB) Unseal(name []byte) bool {
	w := Writer{db: db, journal: db.journalOf(name), code: db.space.code(name), name: name}
	if r, found := db.seals.get(w.code, name); !found || db.dead(r) {
		return false
	}
	w.apply(&edit{op: opUnseal})
	return true
}
