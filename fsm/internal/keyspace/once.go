package keyspace

const digestBytes = 16

// Receipt is what is remembered under a ONCE ID.
type Receipt struct {
	Digest [digestBytes]byte // of the command
	Reply  []byte            // valid until the next write to the database
}

// Recall looks a ONCE ID up.
func (db *DB) Recall(id []byte) (Receipt, bool) {
	r, found := db.onceIDs.live(db.space.code(id), id, db.space.nowMs)
	if !found {
		return Receipt{}, false
	}
	return Receipt{[digestBytes]byte(r.body), r.body[digestBytes:]}, true
}

// Remember keeps a copy of a receipt under a ONCE ID until deadlineMs.
func (db *DB) Remember(id []byte, receipt Receipt, deadlineMs int64) {
	body := db.onceIDs.put(db.space.generation, db.space.code(id), id, deadlineMs, digestBytes+len(receipt.Reply), nil)
	copy(body, receipt.Digest[:])
	copy(body[digestBytes:], receipt.Reply)
	db.space.changes++
}

// OnceIDs counts the IDs that are remembered.
func (db *DB) OnceIDs() int { return db.onceIDs.liveCount(db.space.nowMs) }
