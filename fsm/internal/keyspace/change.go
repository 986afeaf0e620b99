package keyspace

// An op is a way in which a key changes.
type op uint8

const (
	opSet       op = iota // to a string, whatever it was; or from missing to a packed value
	opAdopt               // from missing, to the collection that the Writer holds
	opDelete              // of the whole key
	opOverwrite           // of part of a string
	opDeadline
	opSeal
	opUnseal
	opReform // from missing to empty, or from packed to the collection that the Writer holds; no command sees it
	opMember

	opSetField
	opFieldDeadline
	opDeleteField
)

func (o op) onField() bool { return o >= opSetField }

// An edit is a change that is about to be made to a Writer's key. It is never kept, so making one allocates nothing.
type edit struct {
	op          op
	kind        Kind // for opSet and opReform
	field, text []byte
	offset      int
	deadlineMs  int64
	member      memberEdit
}

// apply is the one point that every change to a key passes. Only DB.Open gives a Writer, which is how seals are
// kept; the stores count the memory; and watches and journals hear of the change here, or when its recording is committed.
func (w *Writer) apply(e *edit) {
	w.perform(e)
	if e.op.onField() {
		w.storeCollection()
	}
	space := w.db.space
	if space.changes++; !space.log.recording {
		space.watches.breakOnWrite(watchedKey(w.db.number, w.code))
	}
}

// perform is the first half of apply. A run of edits to fields may share one second half.
func (w *Writer) perform(e *edit) {
	db, space := w.db, w.db.space
	if w.journal != nil || space.scribe.amending {
		w.describe(e)
	}
	if space.log.recording {
		space.log.record(w, e)
	}
	switch e.op {
	case opSet:
		db.unbook(w.code, w.collection)
		w.DeadlineMs = e.deadlineMs
		copy(w.resizeAs(e.kind, len(e.text)), e.text)
	case opReform:
		if w.collection == nil {
			copy(w.resizeAs(e.kind, len(e.text)), e.text)
		} else {
			w.storeUnbooked()
		}
	case opMember:
		w.editMember(&e.member)
	case opAdopt:
		w.storeUnbooked()
	case opDelete:
		db.dropKey(w.code, w.name)
		w.Value = Value{}
	case opOverwrite:
		copy(w.resize(max(len(w.Text), e.offset+len(e.text)))[e.offset:], e.text)
	case opDeadline:
		w.putDeadline(e.deadlineMs)
	case opSeal:
		db.seals.put(space.generation, w.code, w.name, e.deadlineMs, 0, nil)
	case opUnseal:
		db.seals.remove(space.generation, w.code, w.name)
	case opSetField:
		w.putField(e.field, e.text, e.deadlineMs)
	case opFieldDeadline:
		w.own().fields.setDeadline(space.generation, space.code(e.field), e.field, e.deadlineMs)
	case opDeleteField:
		w.own().fields.remove(space.generation, space.code(e.field), e.field)
	}
}

func (w *Writer) putDeadline(deadlineMs int64) {
	if w.DeadlineMs = deadlineMs; w.collection == nil {
		w.resizeAs(w.Kind, len(w.Text))
		return
	}
	w.own().deadlineMs = deadlineMs
	w.storeCollection()
}
