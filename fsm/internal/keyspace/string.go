package keyspace

import "bytes"

type stringType struct{}

func (stringType) name() string { return "string" }

func (stringType) size(v *Value) (items int, storedBytes int64) { return 0, int64(len(v.Text)) }

func (stringType) copyTo(w *Writer, v *Value) { w.SetText(bytes.Clone(v.Text), v.DeadlineMs) }

func (stringType) write(e *encoder, key record) bool {
	return e.plain(recordString, key.name, key.deadlineMs, key.body)
}

func (stringType) rows(v Value, row Item, visit func(Item) bool) bool {
	row.Text = v.Text
	return visit(row)
}

// SetText makes the key a string, whatever it was.
func (w *Writer) SetText(text []byte, deadlineMs int64) {
	w.apply(&edit{op: opSet, kind: String, text: text, deadlineMs: deadlineMs})
}

// Overwrite writes text into a string or a missing key, which it pads with zeros up to the offset.
func (w *Writer) Overwrite(offset int, text []byte) {
	w.apply(&edit{op: opOverwrite, text: text, offset: offset})
}

// resize cuts a string or pads it with zeros, and gives its bytes to fill in.
func (w *Writer) resize(textBytes int) []byte { return w.resizeAs(String, textBytes) }

// resizeAs is resize for a string or a packed value.
func (w *Writer) resizeAs(kind Kind, textBytes int) []byte {
	keys := &w.db.keys
	value, oldBytes := keys.table.Put(w.db.space.generation, w.code, w.name, deadlineBytes+textBytes, nil)
	w.Kind, w.collection, w.Text = kind, nil, keys.book(w.code, w.name, w.DeadlineMs, value, oldBytes)
	if kind != String {
		markPacked(value)
	}
	return w.Text
}
