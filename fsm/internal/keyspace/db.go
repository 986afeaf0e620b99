package keyspace

import "bytes"

// Kind is the type of a key's value.
type Kind uint8

// The kinds.
const (
	Missing Kind = iota
	String
	Hash
)

// String gives the name that TYPE replies with.
func (k Kind) String() string { return [...]string{"none", "string", "hash"}[k] }

// Value is what a key holds. It is valid until the next write to its database.
type Value struct {
	Kind       Kind
	Text       []byte // a string's; not to be changed
	DeadlineMs int64
	hash       *hash
	space      *Keyspace
}

// DB is one numbered database.
type DB struct {
	space  *Keyspace
	number int

	keys    store // a hash's record has the deadline at which the key or its last field ends
	seals   store // a seal has the same deadline as its key, if the key exists
	onceIDs store

	hashBytes      int64     // the sum of the booked bytes of all hashes
	fieldDeadlines deadlines // the key of each hash that has expiring fields, at its booked deadline

	expected []uint64 // the codes of the keys to prefetch
}

// Get looks a key up for reading.
func (db *DB) Get(name []byte) Value {
	r, found := db.keys.get(db.space.code(name), name)
	if !found {
		return Value{}
	}
	db.space.see(r.deadlineMs)
	if r.hash != nil {
		db.space.see(r.hash.bookedDeadlineMs)
	}
	return db.value(r)
}

func (db *DB) value(r record) Value {
	switch {
	case db.space.passed(r.deadlineMs):
		return Value{}
	case r.hash != nil:
		return Value{Kind: Hash, DeadlineMs: r.hash.deadlineMs, hash: r.hash, space: db.space}
	}
	return Value{Kind: String, Text: r.body, DeadlineMs: r.deadlineMs}
}

// Len counts the live keys.
func (db *DB) Len() int {
	db.space.see(db.keys.deadlines.first().atMs)
	return db.keys.liveCount(db.space.nowMs)
}

// Expiring counts the live keys that will end by themselves.
func (db *DB) Expiring() int {
	return db.keys.deadlines.count() - db.keys.deadlines.passed(db.space.nowMs)
}

// Scan visits keys from a cursor on, until soon after visit returns false, and gives the cursor to go on
// from, or 0 at the end. A dead key is visited as Missing, so that the caller can count the work.
func (db *DB) Scan(cursor uint64, visit func(name []byte, kind Kind) (more bool)) (next uint64) {
	db.space.see(db.keys.deadlines.first().atMs)
	return db.keys.scan(cursor, func(r record) bool { return visit(r.name, db.value(r).Kind) })
}

// Flush drops all keys, seals and ONCE IDs.
func (db *DB) Flush() {
	db.space.changes++
	db.space.watches.breakOnFlush(db.number)
	*db = DB{space: db.space, number: db.number}
}

func (db *DB) drop(r record) {
	db.unbook(r.code, r.hash)
	db.keys.delete(db.space.generation, r)
}

func (db *DB) dropDead(r record) {
	db.drop(r)
	db.space.expiredKeys++
}

func (db *DB) nextDeadline() int64 {
	keysMs := earlier(db.keys.deadlines.first().atMs, db.fieldDeadlines.first().atMs)
	return earlier(keysMs, earlier(db.seals.deadlines.first().atMs, db.onceIDs.deadlines.first().atMs))
}

// collectOne drops one dead thing, if there is any.
func (db *DB) collectOne() bool {
	if r, found := db.keys.firstDead(db.space.nowMs); found {
		db.dropDead(r)
		return true
	}
	for _, s := range [...]*store{&db.onceIDs, &db.seals} {
		if r, found := s.firstDead(db.space.nowMs); found {
			s.delete(db.space.generation, r)
			return true
		}
	}
	return db.collectField()
}

// collectField relies on dead keys being gone: the hash that it finds has a live field too.
func (db *DB) collectField() bool {
	due := db.fieldDeadlines.first()
	if !db.space.passed(due.atMs) {
		return false
	}
	r, found := db.keys.firstWith(due.code, func(r record) bool {
		return r.hash != nil && r.hash.bookedDeadlineMs == due.atMs
	})
	if !found {
		return false
	}
	w := Writer{Value: db.value(r), db: db, code: r.code}
	h := w.ownHash()
	dead, _ := h.fields.soonest()
	h.fields.delete(db.space.generation, dead)
	if h == r.hash {
		// The key ends when it did before, so its record, whose name may be huge, needs no write.
		db.book(r.code, h)
	} else {
		w.name = bytes.Clone(r.name)
		w.storeHash()
	}
	return true
}
