package keyspace

import (
	"tally/fsm/internal/receipts"
	"tally/internal/ledger"
	"tally/internal/wire"
)

// Receipt is what is remembered under a ONCE ID.
type Receipt = receipts.Receipt

// Recall looks a ONCE ID up.
func (db *DB) Recall(id []byte) (r Receipt, found bool) {
	if r, found = db.recallFromMemory(id); !found {
		r, found = db.receipts.Get(db.space.ledger, id, db.space.nowMs)
	}
	if found {
		db.space.see(r.DeadlineMs)
	}
	return r, found
}

func (db *DB) recallFromMemory(id []byte) (Receipt, bool) {
	if db.onceIDs.table.Len() == 0 {
		return Receipt{}, false
	}
	r, found := db.onceIDs.live(db.space.code(id), id, db.space.nowMs)
	if !found {
		return Receipt{}, false
	}
	return level1Receipt(r), true
}

func level1Receipt(r record) Receipt {
	return Receipt{DeadlineMs: r.deadlineMs, Digest: [receipts.DigestBytes]byte(r.body), Reply: r.body[receipts.DigestBytes:]}
}

// Remember keeps a receipt in the ledger, under a ONCE ID that is not alive, until its deadline. Undo leaves it there.
func (db *DB) Remember(id []byte, receipt *Receipt) {
	db.receipts.Put(db.space.ledger, id, receipt)
	db.space.changes++
}

// RememberAtLevel1 is Remember in the form that release 1 reads, which is in memory, has no time and knows no AS.
func (db *DB) RememberAtLevel1(id []byte, receipt *Receipt) {
	body := db.onceIDs.put(db.space.generation, db.space.code(id), id, receipt.DeadlineMs, len(receipt.Digest)+len(receipt.Reply), nil)
	copy(body[copy(body, receipt.Digest[:]):], receipt.Reply)
	db.space.changes++
}

// OnceIDs counts the IDs that are remembered.
func (db *DB) OnceIDs() int { return db.OnceIDsInMemory() + db.receipts.Len() }

// OnceIDsInMemory counts those of OnceIDs that were stored at level 1, and have not moved to the ledger.
func (db *DB) OnceIDsInMemory() int { return db.onceIDs.liveCount(db.space.nowMs) }

// movedBytesPerID is how much of a long reply counts as one more ID to move.
const movedBytesPerID = 1 << 10

// MoveOnceIDs moves at most limit IDs from memory to the ledger, those with the earliest deadlines first.
func (k *Keyspace) MoveOnceIDs(limit int) {
	for i := range k.databases {
		for db := &k.databases[i]; limit > 0 && db.onceIDs.table.Len() > 0; {
			r, _ := db.onceIDs.soonest()
			if !k.passed(r.deadlineMs) {
				db.receipts.Put(k.ledger, r.name, new(level1Receipt(r)))
			}
			limit -= 1 + len(r.body)/movedBytesPerID
			db.onceIDs.delete(k.generation, r)
		}
	}
}

// SettleOnceIDs ends a log entry for the IDs in the ledger.
func (k *Keyspace) SettleOnceIDs(tick bool) {
	for i := range k.databases {
		k.databases[i].receipts.EndEntry(k.ledger, k.nowMs, tick)
	}
}

// WriteOnceIDs hands the live IDs of the ledger that was frozen with f to add, as records.
func (f *Frozen) WriteOnceIDs(from ledger.Reader, add func(record []byte) error) error {
	for i := range f.databases {
		if err := f.databases[i].receipts.Write(from, f.nowMs, add); err != nil {
			return err
		}
	}
	return nil
}

// OnceIDLoader takes the records of WriteOnceIDs.
func (k *Keyspace) OnceIDLoader() *receipts.Loader {
	loader := &receipts.Loader{Ledger: k.ledger, NowMs: k.nowMs}
	for i := range k.databases {
		loader.Sets = append(loader.Sets, &k.databases[i].receipts)
	}
	return loader
}

// AppendLocal appends what the keyspace knows of its own ledger, and other replicas may not share.
func (f *Frozen) AppendLocal(out []byte) []byte {
	for i := range f.databases {
		out = f.databases[i].receipts.AppendLocal(out)
	}
	return out
}

// ReadLocal reads what AppendLocal gave.
func (k *Keyspace) ReadLocal(in *wire.Reader) {
	for i := range k.databases {
		k.databases[i].receipts.ReadLocal(in)
	}
}
