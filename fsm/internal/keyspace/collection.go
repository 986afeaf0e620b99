package keyspace

import "tally/fsm/internal/table"

// A collection is a hash, or the large form of a value that consists of members.
type collection struct {
	generation table.Generation // the only one that may change this struct
	kind       Kind
	fields     store   // a hash's; never empty
	members    members // nil for a hash
	nextOrder  uint64
	deadlineMs int64 // the key's own

	// What the database has on its books for it.
	bookedBytes      int64
	bookedDeadlineMs int64 // the earliest of the fields'
}

// endMs is the last moment at which the key exists. Indexing it keeps counts of keys exact, however
// many fields are waiting to be collected.
func (c *collection) endMs() int64 {
	expiring := c.fields.deadlines.count()
	if expiring < c.fields.table.Len() {
		return c.deadlineMs
	}
	return earlier(c.deadlineMs, c.fields.deadlines.atRank(expiring-1))
}

// hold makes a collection the Writer's value. storeCollection must follow.
func (w *Writer) hold(c *collection) {
	space := w.db.space
	w.Value = Value{Kind: c.kind, DeadlineMs: c.deadlineMs, collection: c, seed: &space.seed, clockMs: space.nowMs}
}

// own gives the key's collection, ready to be changed. storeCollection must follow.
func (w *Writer) own() *collection {
	if generation := w.db.space.generation; w.collection.generation != generation {
		copied := *w.collection
		if copied.generation = generation; copied.members != nil {
			copied.members = copied.members.shared()
		}
		w.collection = &copied
	}
	return w.collection
}

// storeCollection brings the key's record and the database's books up to date with the collection.
func (w *Writer) storeCollection() {
	w.db.book(w.code, w.collection)
	w.db.keys.put(w.db.space.generation, w.code, w.name, w.collection.endMs(), 0, w.collection)
}

// adopt gives the key a collection that no other key holds.
func (w *Writer) adopt(c *collection) {
	w.Delete()
	w.hold(c)
	w.apply(&edit{op: opAdopt})
}

// storeUnbooked is storeCollection for one that is not on the books.
func (w *Writer) storeUnbooked() {
	c := w.own()
	c.bookedBytes, c.bookedDeadlineMs = 0, Never
	w.storeCollection()
}

func (db *DB) book(code uint64, c *collection) {
	size, firstMs := collectionOverheadBytes+c.fields.bytes, c.fields.deadlines.first().atMs
	if c.members != nil {
		size += c.members.storedBytes()
	}
	db.collectionBytes += size - c.bookedBytes
	db.fieldDeadlines.move(code, c.bookedDeadlineMs, firstMs)
	c.bookedBytes, c.bookedDeadlineMs = size, firstMs
	// A renamed key takes its dead fields to another place in the index.
	if place := (deadline{firstMs, code}); firstMs != Never && place.before(db.swept.fields) {
		db.swept.fields = place
	}
}

// unbook takes a collection, which may be nil, off the database's books.
func (db *DB) unbook(code uint64, c *collection) {
	if c != nil {
		db.collectionBytes -= c.bookedBytes
		db.fieldDeadlines.move(code, c.bookedDeadlineMs, Never)
	}
}
