package keyspace

import (
	"encoding/binary"

	"tally/internal/wire"
)

const digestBytes = 16

// Receipt is what is remembered under a ONCE ID.
type Receipt struct {
	Timed      bool // false for an ID that was stored at level 1
	TimeMs     int64
	DeadlineMs int64
	OfText     bool // Digest is of the text after AS, and not of the command
	Digest     [digestBytes]byte
	Reply      []byte // in RESP3, or empty if it was too large; valid until the next write to the database
}

// A stored receipt is its deadline, as with any record, and then a byte of these flags, the time if it has one,
// the digest and the reply. It refers to nothing but the replicated seed, and can express a level 1 ID too.
const (
	receiptTimed byte = 1 << iota
	receiptOfText

	receiptFlagsEnd
)

const maxReceiptHeadBytes = 1 + binary.MaxVarintLen64 + digestBytes

// appendHead appends all that comes between the deadline and the reply.
func (r *Receipt) appendHead(out []byte) []byte {
	var flags byte
	if r.OfText {
		flags = receiptOfText
	}
	if !r.Timed {
		return append(append(out, flags), r.Digest[:]...)
	}
	return append(wire.AppendInt(append(out, flags|receiptTimed), r.TimeMs), r.Digest[:]...)
}

func parseReceipt(deadlineMs int64, body []byte) (r Receipt, ok bool) {
	in := wire.NewReader(body)
	flags := in.Byte()
	r = Receipt{Timed: flags&receiptTimed != 0, OfText: flags&receiptOfText != 0, DeadlineMs: deadlineMs}
	if r.Timed {
		r.TimeMs = in.Int()
	}
	copy(r.Digest[:], in.Fixed(digestBytes))
	r.Reply = in.Rest()
	return r, in.Err() == nil && flags < receiptFlagsEnd
}

// Recall looks a ONCE ID up.
func (db *DB) Recall(id []byte) (Receipt, bool) {
	space := db.space
	code := space.code(id)
	if r, found := db.receipts.live(code, id, space.nowMs); found {
		space.see(r.deadlineMs)
		return parseReceipt(r.deadlineMs, r.body)
	}
	if r, found := db.onceIDs.live(code, id, space.nowMs); found {
		space.see(r.deadlineMs)
		return Receipt{DeadlineMs: r.deadlineMs, Digest: [digestBytes]byte(r.body), Reply: r.body[digestBytes:]}, true
	}
	return Receipt{}, false
}

// Remember keeps a copy of a receipt under a ONCE ID, until its deadline.
func (db *DB) Remember(id []byte, receipt *Receipt) {
	db.remember(&db.receipts, id, receipt.appendHead(make([]byte, 0, maxReceiptHeadBytes)), receipt)
}

// RememberAtLevel1 is Remember in the form that release 1 reads, which has no time and knows no AS.
func (db *DB) RememberAtLevel1(id []byte, receipt *Receipt) {
	db.remember(&db.onceIDs, id, receipt.Digest[:], receipt)
}

func (db *DB) remember(s *store, id, head []byte, receipt *Receipt) {
	body := s.put(db.space.generation, db.space.code(id), id, receipt.DeadlineMs, len(head)+len(receipt.Reply), nil)
	copy(body[copy(body, head):], receipt.Reply)
	db.space.changes++
}

// OnceIDs counts the IDs that are remembered.
func (db *DB) OnceIDs() int {
	return db.onceIDs.liveCount(db.space.nowMs) + db.receipts.liveCount(db.space.nowMs)
}
