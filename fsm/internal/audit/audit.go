// Package audit keeps the audit trail, a section of the ledger: who did what, when, and from which address.
package audit

import (
	"encoding/binary"
	"fmt"
	"math"

	"tally/internal/actor"
	"tally/internal/ledger"
	"tally/internal/wire"
)

// These decide what is stored, so changing one needs a new feature level.
const (
	// keepMs is how long a record is kept.
	keepMs = 400 * 24 * 60 * 60 * 1000

	maxDetailBytes = 4 << 10 // all of an AMEND's reason
	// MaxDetailsBytes bounds all details of a record together, each counting one byte more than it has.
	MaxDetailsBytes = 32 << 10

	// resendWindow is among how many of the latest records a resent event is looked for.
	resendWindow = 1024
)

// prefix starts the ledger's keys of the audit trail. A record's time and its place in that millisecond follow.
const prefix = 'a'

// NoDB is the DB of a record that is about no one database.
const NoDB = -1

// A Record is one entry of the audit trail.
type Record struct {
	TimeMs  int64
	Actor   actor.Actor // without its UserID
	Action  string      // such as "unseal" or "member remove"
	DB      int
	Details []string
	EventID uint64 // random for an event that a node may send twice, and else 0
}

// cutMark ends a detail, or a list of them, that was too long.
const cutMark = "..."

// Clip copies details, as far as a record has room for them.
func Clip[Text string | []byte](details []Text) (clipped []string) {
	room := MaxDetailsBytes
	for _, detail := range details {
		text := string(detail[:min(len(detail), maxDetailBytes)])
		if len(detail) > maxDetailBytes {
			text += cutMark
		}
		if room -= len(text) + 1; room < 0 {
			return append(clipped, cutMark)
		}
		clipped = append(clipped, text)
	}
	return clipped
}

// Append appends all of the record but its time.
func (r *Record) Append(out []byte) []byte {
	addr, _ := r.Actor.Addr.MarshalBinary() // which never fails
	out = wire.AppendBytes(wire.AppendString(wire.AppendUint(out, r.EventID), r.Actor.User), addr)
	out = wire.AppendCount(wire.AppendInt(wire.AppendString(out, r.Action), int64(r.DB)), len(r.Details))
	for _, detail := range r.Details {
		out = wire.AppendString(out, detail)
	}
	return out
}

// ReadRecord reads what Append wrote.
func ReadRecord(in *wire.Reader) (r Record) {
	r.EventID, r.Actor.User = in.Uint(), in.Text()
	if r.Actor.Addr.UnmarshalBinary(in.Bytes()) != nil {
		in.Fail()
	}
	r.Action, r.DB = in.Text(), int(in.Int())
	for _, detail := range in.List(nil) {
		r.Details = append(r.Details, string(detail))
	}
	return r
}

const (
	placeBytes = 4
	keyBytes   = 1 + 8 + placeBytes
)

func keyOf(timeMs int64, place uint32) []byte {
	key := binary.BigEndian.AppendUint64([]byte{prefix}, uint64(max(timeMs, 0)))
	return binary.BigEndian.AppendUint32(key, place)
}

func end() []byte { return keyOf(math.MaxInt64, 0) }

func decode(key, value []byte) (Record, error) {
	in := wire.NewReader(value)
	r := ReadRecord(in)
	if len(key) != keyBytes || in.Finish() != nil {
		return Record{}, fmt.Errorf("a record of the audit trail: %w", wire.ErrMalformed)
	}
	r.TimeMs = int64(binary.BigEndian.Uint64(key[1:]))
	return r, nil
}

// Add stores a record, unless it is of an event that is already there, and deletes those that are past keeping.
func Add(trail *ledger.Guard, r *Record, nowMs int64) {
	if r.EventID != 0 && holdsEvent(trail, r.EventID) {
		return
	}
	var place uint32
	trail.Descend(keyOf(r.TimeMs, 0), keyOf(max(r.TimeMs, 0)+1, 0), func(key, _ []byte) bool {
		place = binary.BigEndian.Uint32(key[len(key)-placeBytes:]) + 1
		return false
	})
	Put(trail, r, place)
	trim(trail, nowMs)
}

// Put stores a record at a place among those of its millisecond, which count from 0.
func Put(trail *ledger.Guard, r *Record, place uint32) {
	trail.Set(keyOf(r.TimeMs, place), r.Append(nil))
}

func holdsEvent(trail *ledger.Guard, id uint64) (known bool) {
	left := resendWindow
	trail.Descend(keyOf(0, 0), end(), func(_, value []byte) bool {
		known, left = wire.NewReader(value).Uint() == id, left-1
		return !known && left > 0
	})
	return known
}

// trim looks before it deletes, because a range deletion slows a store down even if it deletes nothing.
func trim(trail *ledger.Guard, nowMs int64) {
	from, to, due := keyOf(0, 0), keyOf(nowMs-keepMs, 0), false
	trail.Ascend(from, to, func(_, _ []byte) bool {
		due = true
		return false
	})
	if due {
		trail.DeleteRange(from, to)
	}
}

// Each visits the records from a time on that are still kept at nowMs, oldest first, until visit returns an error.
func Each(trail ledger.Reader, fromMs, nowMs int64, visit func(Record) error) (err error) {
	readErr := trail.Ascend(keyOf(max(fromMs, nowMs-keepMs), 0), end(), func(key, value []byte) bool {
		var r Record
		if r, err = decode(key, value); err == nil {
			err = visit(r)
		}
		return err == nil
	})
	if readErr != nil {
		return readErr
	}
	return err
}
