package keyspace

import "bytes"

const (
	changeOverheadBytes = 256 // decides when a recording is too much work, so changing it needs a new feature level

	// A changeLog keeps no more room than this for the next recording.
	maxKeptChanges   = 1 << 10
	maxKeptTextBytes = 64 << 10
)

// A change is an edit that has been made, with what it replaced. It owns its bytes.
type change struct {
	op         op
	db         *DB
	code       uint64
	key, field []byte
	old, new   content
	offset     int        // of both texts within the string, for opOverwrite
	member     memberEdit // for opMember, which uses neither old nor new

	// What no command sees, but a snapshot holds.
	oldLength      int
	oldNextOrder   uint64
	oldSweptFields deadline
}

// content is what a key, a field or a seal holds. It may be dead.
type content struct {
	exists     bool
	kind       Kind   // of a key
	body       []byte // left out if only the deadline changes
	deadlineMs int64
	collection *collection
}

// A changeLog lists the changes since Record, the oldest first.
type changeLog struct {
	recording       bool
	changes         []change
	texts           []byte // room for their short texts
	bytes, maxBytes int64
	savepoints      []savepoint // one for each Record that has not ended, the outermost first
}

// A savepoint is what a Record found.
type savepoint struct {
	listed, held int // changes, and journal records
	changes      uint64
}

// Record starts to list the changes to keys, until Commit or Undo. Meanwhile the clock must stand still, and there
// must be no Freeze, Collect, Flush or Remember, and no change to the sealed prefixes.
// Once the list has passed maxBytes, the next change panics with RecordingFull before it is made.
// A recording may hold another, which shares its maxBytes and is final only when the outer one is.
func (k *Keyspace) Record(maxBytes int64) {
	if !k.log.recording {
		k.log.recording, k.log.maxBytes = true, maxBytes
	}
	k.log.savepoints = append(k.log.savepoints, savepoint{len(k.log.changes), len(k.scribe.held), k.changes})
}

// end gives the savepoint of the innermost recording.
func (l *changeLog) end() (start savepoint, outermost bool) {
	last := len(l.savepoints) - 1
	start, l.savepoints = l.savepoints[last], l.savepoints[:last]
	return start, last == 0
}

func (l *changeLog) checkRoom() {
	if l.bytes > l.maxBytes {
		panic(RecordingFull{})
	}
}

// RecordingFull stops a command halfway, which no handler could be trusted to do between its changes.
type RecordingFull struct{}

// Recording reports whether a Record has yet to end.
func (k *Keyspace) Recording() bool { return k.log.recording }

// RecordedBytes estimates the memory that the outermost recording has taken, with its journal records.
func (k *Keyspace) RecordedBytes() int64 { return k.log.bytes }

// Commit ends the recording, and lets its changes stand.
func (k *Keyspace) Commit() {
	if _, outermost := k.log.end(); !outermost {
		return
	}
	k.writeHeld()
	for i := range k.log.changes {
		c := &k.log.changes[i]
		k.watches.breakOnWrite(watchedKey(c.db.number, c.code))
	}
	k.log.reset()
}

func (l *changeLog) reset() {
	clear(l.changes)
	*l = changeLog{changes: l.changes[:0], texts: l.texts[:0], savepoints: l.savepoints}
	if cap(l.changes) > maxKeptChanges {
		l.changes = nil
	}
}

// keep copies a text.
func (l *changeLog) keep(text []byte) []byte {
	l.bytes += int64(len(text))
	start := len(l.texts)
	if start+len(text) > maxKeptTextBytes {
		return append([]byte(nil), text...)
	}
	l.texts = append(l.texts, text...)
	return l.texts[start:len(l.texts):len(l.texts)]
}

// record lists an edit that is about to be made.
func (l *changeLog) record(w *Writer, e *edit) {
	l.checkRoom()
	if !w.nameKept {
		w.name, w.nameKept = l.keep(w.name), true
	}
	c := change{op: e.op, db: w.db, code: w.code, key: w.name, field: l.keep(e.field), offset: e.offset, oldSweptFields: w.db.swept.fields}
	c.new = content{exists: true, kind: e.kind, body: l.keep(e.text), deadlineMs: e.deadlineMs}

	var old record
	switch {
	case e.op == opMember:
		c.member = memberEdit{l.keep(e.member.name), e.member.at, e.member.count, e.member.before, e.member.after}
	case e.op.onField():
		old, c.old.exists = w.collection.fields.get(w.db.space.code(e.field), e.field)
		c.oldNextOrder = w.collection.nextOrder
	case e.op == opSeal || e.op == opUnseal:
		old, c.old.exists = w.db.seals.get(w.code, w.name)
	default:
		old, c.old.exists = w.db.keys.get(w.code, w.name)
		c.old.kind = old.kind()
	}
	c.old.deadlineMs, c.oldLength = old.deadlineMs, len(old.body)
	if old.collection != nil {
		// Once owned it is never copied again, so that later changes to it, and their undoing, reach this pointer.
		c.old.collection, c.old.deadlineMs = w.own(), w.DeadlineMs
	}

	switch e.op {
	case opSet, opSetField, opReform:
		c.old.body = l.keep(old.body)
	case opDelete, opDeleteField, opUnseal:
		c.old.body, c.new.exists = l.keep(old.body), false
	case opOverwrite:
		c.old.body = l.keep(old.body[min(e.offset, len(old.body)):min(e.offset+len(e.text), len(old.body))])
		c.new.deadlineMs = old.deadlineMs
	case opAdopt:
		c.new.collection, c.new.deadlineMs = w.collection, w.DeadlineMs
	case opDeadline, opFieldDeadline, opSeal, opMember:
	}
	l.changes, l.bytes = append(l.changes, c), l.bytes+changeOverheadBytes
}

func (c *change) sameKey(other *change) bool {
	return c.db == other.db && c.code == other.code && bytes.Equal(c.key, other.key)
}
