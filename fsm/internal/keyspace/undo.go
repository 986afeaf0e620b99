package keyspace

// Undo ends the recording, and takes its changes back. No watch or journal hears of them. Dead keys that were dropped
// meanwhile stay dropped.
func (k *Keyspace) Undo() {
	start, outermost := k.log.end()
	for left := k.log.changes[start.listed:]; len(left) > 0; {
		last := len(left) - 1
		from, c := last, &left[last]
		w := c.db.reopen(c.code, c.key)
		if c.op.onField() {
			// Finding a key takes long if its name is, so a run of changes to its fields finds it once.
			for from > 0 && left[from-1].op.onField() && left[from-1].sameKey(c) {
				from--
			}
			w.undoFields(left[from:])
		} else {
			w.undo(c)
		}
		c.db.swept.fields, left = left[from].oldSweptFields, left[:from]
	}
	clear(k.log.changes[start.listed:])
	k.changes, k.log.changes = start.changes, k.log.changes[:start.listed]
	if k.scribe.keepFirst(start.held); outermost {
		k.log.reset()
	}
}

// reopen gives a Writer for a key as it is stored, even if it is sealed or has lost its last live field.
func (db *DB) reopen(code uint64, name []byte) Writer {
	w := Writer{db: db, code: code, name: name}
	if r, found := db.keys.get(code, name); found {
		w.Value = r.value(&db.space.seed, 0, false)
	}
	return w
}

func (w *Writer) undo(c *change) {
	db, old := w.db, &c.old
	switch onSeal := c.op == opSeal || c.op == opUnseal; {
	case onSeal && old.exists:
		db.seals.put(db.space.generation, w.code, w.name, old.deadlineMs, 0, nil)
	case onSeal:
		db.seals.remove(db.space.generation, w.code, w.name)
	case c.op == opMember:
		inverse := c.member.inverse()
		w.editMember(&inverse)
	case !old.exists:
		db.dropKey(w.code, w.name)
	case c.op == opDeadline:
		w.putDeadline(old.deadlineMs)
	case c.op == opOverwrite:
		copy(w.resize(c.oldLength)[min(c.offset, c.oldLength):], old.body)
	case old.collection != nil:
		db.dropKey(w.code, w.name)
		w.hold(old.collection)
		w.storeUnbooked()
	default:
		db.unbook(w.code, w.collection)
		w.DeadlineMs = old.deadlineMs
		copy(w.resizeAs(old.kind, len(old.body)), old.body)
	}
}

func (w *Writer) undoFields(changes []change) {
	if w.collection == nil {
		return // a panic came between the listing of a new key's first field and its storing
	}
	space, owned := w.db.space, w.own()
	for i := len(changes) - 1; i >= 0; i-- {
		c := &changes[i]
		switch code := space.code(c.field); {
		case !c.old.exists:
			owned.fields.remove(space.generation, code, c.field)
		case c.op == opFieldDeadline:
			owned.fields.setDeadline(space.generation, code, c.field, c.old.deadlineMs)
		default:
			copy(owned.fields.put(space.generation, code, c.field, c.old.deadlineMs, len(c.old.body), nil), c.old.body)
		}
		owned.nextOrder = c.oldNextOrder
	}
	if w.storeCollection(); owned.fields.table.Len() == 0 {
		w.db.dropKey(w.code, w.name)
	}
}
