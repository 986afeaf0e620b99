package cjson

import "tally/fsm/internal/script/vm"

type decoder struct {
	t *vm.Thread
	settings
	text   string
	offset int // of the first byte not yet scanned
}

func decode(t *vm.Thread) int {
	if t.Count() != 1 {
		t.ArgError(1, "expected 1 argument")
	}
	d := decoder{t: t, settings: *vm.Local[settings](t), text: t.CheckString(1)}
	if len(d.text) >= 2 && (d.text[0] == 0 || d.text[1] == 0) {
		t.Errorf("JSON parser does not support UTF-16 or UTF-32")
	}
	t.Spend(3 + len(d.text)/16)
	v := d.value(d.scan(), 1)
	d.expect(d.scan(), tokenEnd, "the end")
	return t.Return(v)
}

func (d *decoder) expect(found token, kind, description string) {
	if found.kind != kind {
		d.unexpected(found, description)
	}
}

func (d *decoder) unexpected(found token, wanted string) {
	d.t.Errorf("Expected %s but found %s at character %d", wanted, found.kind, found.offset+1)
}

func (d *decoder) value(first token, depth int) vm.Value {
	if first.value != nil {
		return first.value
	}
	if first.kind != tokenObjectBegin && first.kind != tokenArrayBegin {
		d.unexpected(first, "value")
	}
	if depth > min(d.get(decodeDepth), maxDepth) {
		d.t.Errorf("Found too many nested data structures (%d) at character %d", depth, d.offset)
	}
	table := d.t.NewTable(0)
	if first.kind == tokenArrayBegin {
		if d.get(markArrays) == on {
			d.t.SetMetatable(table, arrayMeta)
		}
		d.members(tokenArrayEnd, "comma or array end", func(item token) { d.t.Append(table, d.value(item, depth+1)) })
		return table
	}
	d.members(tokenObjectEnd, "comma or object end", func(key token) {
		d.expect(key, tokenString, "object key string")
		d.expect(d.scan(), tokenColon, "colon")
		d.t.RawSet(table, key.value, d.value(d.scan(), depth+1))
	})
	return table
}

// members reads a list separated by commas, and hands read the first token of each member.
func (d *decoder) members(end, expected string, read func(first token)) {
	next := d.scan()
	if next.kind == end {
		return
	}
	for {
		read(next)
		if next = d.scan(); next.kind == end {
			return
		}
		d.expect(next, tokenComma, expected)
		next = d.scan()
	}
}
