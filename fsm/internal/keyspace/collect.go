package keyspace

import "bytes"

// A sweep is how far collecting has come in each index whose deadlines a sealed prefix can suspend. All that lies
// before that place has passed and is suspended. So sealing a prefix touches no key, and a suspended deadline costs
// one look. It is zero without sealed prefixes, and replicated, because a look counts toward a limit.
type sweep struct{ keys, seals, fields deadline }

// rewind makes the sweep look again at the deadlines from a time on.
func (s *sweep) rewind(fromMs int64) {
	for _, place := range [...]*deadline{&s.keys, &s.seals, &s.fields} {
		if place.atMs >= fromMs {
			*place = deadline{atMs: fromMs}
		}
	}
}

// dead reports whether a key or a seal has ended.
func (db *DB) dead(r record) bool { return db.ended(r.name, r.deadlineMs) }

func (db *DB) ended(name []byte, deadlineMs int64) bool {
	if !db.space.passed(deadlineMs) {
		return false
	}
	clockMs, _ := db.prefixes.clock(name, db.space.nowMs)
	return Passed(deadlineMs, clockMs)
}

func (db *DB) countDeadKeys() (count int) {
	index := &db.keys.deadlines
	for due := index.firstFrom(db.swept.keys); db.space.passed(due.atMs); due = index.firstFrom(due.next()) {
		db.keys.ascend(due.code, func(r record) bool {
			if r.code == due.code && r.deadlineMs == due.atMs && db.dead(r) {
				count++
			}
			return r.code == due.code
		})
	}
	return count
}

func (db *DB) nextDeadline() int64 {
	keysMs := earlier(db.keys.deadlines.firstFrom(db.swept.keys).atMs, db.fieldDeadlines.firstFrom(db.swept.fields).atMs)
	idsMs := earlier(db.onceIDs.deadlines.first().atMs, db.receipts.NextDeadline())
	return earlier(earlier(keysMs, idsMs), db.seals.deadlines.firstFrom(db.swept.seals).atMs)
}

// collectOne drops one dead thing or passes over a suspended one, if there is any.
func (db *DB) collectOne() bool {
	if db.sweepOne(&db.keys, &db.swept.keys, db.dropDead) {
		return true
	}
	if r, found := db.onceIDs.firstDead(db.space.nowMs); found {
		db.onceIDs.delete(db.space.generation, r)
		return true
	}
	return db.sweepOne(&db.seals, &db.swept.seals, db.dropDeadSeal) || db.collectField()
}

func (db *DB) dropDeadSeal(r record) {
	db.noteDeadSeal(&r)
	db.seals.delete(db.space.generation, r)
}

func (db *DB) sweepOne(s *store, swept *deadline, drop func(record)) bool {
	due := s.deadlines.firstFrom(*swept)
	if !db.space.passed(due.atMs) {
		return false
	}
	if r, found := s.firstWith(due.code, func(r record) bool { return r.deadlineMs == due.atMs && db.dead(r) }); found {
		drop(r)
	} else {
		*swept = due.next()
	}
	return true
}

// collectField relies on dead keys being gone: the collection that it finds has a live field too.
func (db *DB) collectField() bool {
	due := db.fieldDeadlines.firstFrom(db.swept.fields)
	if !db.space.passed(due.atMs) {
		return false
	}
	r, found := db.keys.firstWith(due.code, func(r record) bool {
		return r.collection != nil && r.collection.bookedDeadlineMs == due.atMs && db.ended(r.name, due.atMs)
	})
	if !found {
		db.swept.fields = due.next()
		return true
	}
	w := Writer{db: db, code: r.code}
	w.hold(r.collection)
	c := w.own()
	dead, _ := c.fields.soonest()
	db.noteDeadField(&r, &dead)
	c.fields.delete(db.space.generation, dead)
	if c == r.collection {
		// The key ends when it did before, so its record, whose name may be huge, needs no write.
		db.book(r.code, c)
	} else {
		w.name = bytes.Clone(r.name)
		w.storeCollection()
	}
	return true
}
