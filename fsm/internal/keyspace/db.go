package keyspace

import "tally/fsm/internal/receipts"

// DB is one numbered database.
type DB struct {
	space  *Keyspace
	number int

	keys     store // a collection's record has the deadline at which the key or its last field ends
	seals    store // a seal has the same deadline as its key, if the key exists
	prefixes prefixes
	onceIDs  store        // those that were stored at level 1, until they have moved to the ledger
	receipts receipts.Set // the ONCE IDs in the ledger

	collectionBytes int64     // the sum of the booked bytes of all collections
	fieldDeadlines  deadlines // the key of each collection that has expiring fields, at its booked deadline
	swept           sweep

	expected []uint64 // the codes of the keys to prefetch
}

// Get looks a key up for reading.
func (db *DB) Get(name []byte) Value {
	r, found := db.keys.get(db.space.code(name), name)
	if !found {
		return Value{}
	}
	v := db.value(&r)
	if !v.suspended {
		db.space.see(r.deadlineMs)
		if r.collection != nil {
			db.space.see(r.collection.bookedDeadlineMs)
		}
	}
	return v
}

func (db *DB) value(r *record) Value {
	clockMs, suspended := db.space.nowMs, false
	if r.expires() {
		clockMs, suspended = db.prefixes.clock(r.name, clockMs)
	}
	return r.value(&db.space.seed, clockMs, suspended)
}

// Len counts the live keys. It passes over as many as Unsettled says.
func (db *DB) Len() int {
	db.seeKeyDeadlines()
	if db.Unsettled() == 0 {
		return db.QuickLen()
	}
	return db.keys.table.Len() - db.countDeadKeys()
}

// Unsettled counts the keys whose deadline has passed, and of which only a look can tell whether it is suspended.
func (db *DB) Unsettled() int {
	if len(db.prefixes.all) == 0 {
		return 0
	}
	return db.keys.deadlines.passedFrom(db.swept.keys, db.space.nowMs)
}

// QuickLen is Len in logarithmic time. It takes the unsettled keys for dead.
func (db *DB) QuickLen() int {
	return db.keys.table.Len() - db.keys.deadlines.passedFrom(db.swept.keys, db.space.nowMs)
}

// Expiring counts the keys whose deadline is still to come, suspended or not.
func (db *DB) Expiring() int {
	return db.keys.deadlines.count() - db.keys.deadlines.passed(db.space.nowMs)
}

// Scan visits keys from a cursor on, until soon after visit returns false, and gives the cursor to go on
// from, or 0 at the end. A dead key is visited as Missing, so that the caller can count the work.
func (db *DB) Scan(cursor uint64, visit func(name []byte, kind Kind) (more bool)) (next uint64) {
	db.seeKeyDeadlines()
	return db.keys.scan(cursor, func(r record) bool {
		if db.dead(r) {
			return visit(r.name, Missing)
		}
		return visit(r.name, r.kind())
	})
}

func (db *DB) seeKeyDeadlines() { db.space.see(db.keys.deadlines.firstFrom(db.swept.keys).atMs) }

// Flush drops all keys, seals, sealed prefixes and ONCE IDs.
func (db *DB) Flush() {
	db.space.changes++
	db.space.watches.breakOnFlush(db.number)
	db.receipts.Flush()
	*db = DB{space: db.space, number: db.number, receipts: db.receipts}
}

func (db *DB) memoryBytes() int64 {
	return db.keys.bytes + db.collectionBytes + db.seals.bytes + db.prefixes.bytes + db.onceIDs.bytes
}

func (db *DB) drop(r record) {
	db.unbook(r.code, r.collection)
	db.keys.delete(db.space.generation, r)
}

func (db *DB) dropKey(code uint64, name []byte) {
	if r, found := db.keys.get(code, name); found {
		db.drop(r)
	}
}

func (db *DB) dropDead(r record) {
	db.noteDeadKey(&r)
	db.drop(r)
	db.space.expiredKeys++
}
