package keyspace

import (
	"encoding/binary"

	"tally/fsm/internal/table"
)

const (
	deadlineBytes = 8
	packedBit     = 1 << 63 // beside the deadline of a key whose body is a packed value, and not a string
)

// What a record, a deadline and a collection are taken to cost beside the lengths of names and values.
// They decide which writes get -OOM, so changing them needs a new feature level.
const (
	recordOverheadBytes     = 40
	deadlineOverheadBytes   = 32
	collectionOverheadBytes = 192
)

// store holds named records that can expire: a database's keys, its seals, its ONCE IDs, or a collection's fields.
// Dead records stay until they are deleted.
type store struct {
	table     table.Table[collection] // a value is the deadline, then the body
	deadlines deadlines
	bytes     int64
}

// record's slices are valid until the next write to its store.
type record struct {
	code       uint64
	name, body []byte
	deadlineMs int64
	collection *collection // only for a key that holds one
	packed     bool
}

func unpack(r table.Record[collection]) record {
	head := binary.LittleEndian.Uint64(r.Value)
	return record{r.Hash, r.Key, r.Value[deadlineBytes:], int64(head &^ packedBit), r.Ref, head&packedBit != 0}
}

// markPacked follows book.
func markPacked(value []byte) (body []byte) {
	binary.LittleEndian.PutUint64(value, binary.LittleEndian.Uint64(value)|packedBit)
	return value[deadlineBytes:]
}

func recordBytes(name []byte, bodyBytes int, deadlineMs int64) int64 {
	size := int64(recordOverheadBytes + len(name) + bodyBytes)
	if deadlineMs != Never {
		size += deadlineOverheadBytes
	}
	return size
}

func (s *store) get(code uint64, name []byte) (record, bool) {
	if r, found := s.table.Get(code, name); found {
		return unpack(r), true
	}
	return record{}, false
}

func (s *store) live(code uint64, name []byte, nowMs int64) (record, bool) {
	if r, found := s.get(code, name); found && !Passed(r.deadlineMs, nowMs) {
		return r, true
	}
	return record{}, false
}

// put gives the record's body, which keeps what it held and is padded with zeros, for the caller to fill in.
func (s *store) put(g table.Generation, code uint64, name []byte, deadlineMs int64, bodyBytes int, h *collection) []byte {
	value, oldBytes := s.table.Put(g, code, name, deadlineBytes+bodyBytes, h)
	return s.book(code, name, deadlineMs, value, oldBytes)
}

// book completes a put, given what the table returned.
func (s *store) book(code uint64, name []byte, deadlineMs int64, value []byte, oldBytes int) (body []byte) {
	oldDeadlineMs := int64(binary.LittleEndian.Uint64(value) &^ packedBit)
	if oldBytes >= 0 {
		s.bytes -= recordBytes(name, oldBytes-deadlineBytes, oldDeadlineMs)
	}
	s.bytes += recordBytes(name, len(value)-deadlineBytes, deadlineMs)
	s.deadlines.move(code, oldDeadlineMs, deadlineMs)
	binary.LittleEndian.PutUint64(value, uint64(deadlineMs))
	return value[deadlineBytes:]
}

func (s *store) delete(g table.Generation, r record) {
	s.bytes -= recordBytes(r.name, len(r.body), r.deadlineMs)
	s.deadlines.move(r.code, r.deadlineMs, Never)
	s.table.Delete(g, r.code, r.name)
}

// remove is delete by name, for a record that may be missing.
func (s *store) remove(g table.Generation, code uint64, name []byte) {
	if r, found := s.get(code, name); found {
		s.delete(g, r)
	}
}

// setDeadline changes the deadline of a record that holds no collection, if it is there.
func (s *store) setDeadline(g table.Generation, code uint64, name []byte, deadlineMs int64) {
	if r, found := s.get(code, name); found {
		s.put(g, code, name, deadlineMs, len(r.body), nil)
	}
}

func (s *store) ascend(fromCode uint64, visit func(record) bool) {
	s.table.Ascend(fromCode, func(r table.Record[collection]) bool { return visit(unpack(r)) })
}

// firstWith finds, among the records that share a code, the first that matches.
func (s *store) firstWith(code uint64, matches func(record) bool) (first record, found bool) {
	s.ascend(code, func(r record) bool {
		first, found = r, r.code == code && matches(r)
		return !found && r.code == code
	})
	return first, found
}

// soonest finds the record with the earliest deadline.
func (s *store) soonest() (record, bool) {
	first := s.deadlines.first()
	return s.firstWith(first.code, func(r record) bool { return r.deadlineMs == first.atMs })
}

func (s *store) firstDead(nowMs int64) (record, bool) {
	if !Passed(s.deadlines.first().atMs, nowMs) {
		return record{}, false
	}
	return s.soonest()
}

func (s *store) liveCount(nowMs int64) int { return s.table.Len() - s.deadlines.passed(nowMs) }

// scan visits records from a cursor on, dead ones too. Once visit has returned false it still finishes
// the records that share the last code, and gives the cursor of the next, or 0 at the end.
func (s *store) scan(cursor uint64, visit func(record) (more bool)) (next uint64) {
	pass, ok := beginScan(cursor)
	if ok {
		s.ascend(pass.fromCode, func(r record) bool { return pass.admits(r.code) && pass.visited(visit(r)) })
	}
	return pass.next
}
