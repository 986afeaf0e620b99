package keyspace

// A scanPass is one page of a scan in the order of codes. It ends only between two codes, since a cursor is a code.
type scanPass struct {
	fromCode, lastCode uint64
	full               bool
	next               uint64 // the cursor to go on from, or 0 at the end
}

// beginScan refuses a cursor that lies behind all codes.
func beginScan(cursor uint64) (pass scanPass, ok bool) {
	return scanPass{fromCode: cursor << spareBits}, cursor < 1<<(64-spareBits)
}

// admits reports whether what has this code belongs to the page.
func (p *scanPass) admits(code uint64) bool {
	if p.full && code != p.lastCode {
		p.next = code >> spareBits
		return false
	}
	p.lastCode = code
	return true
}

// visited notes whether the visitor wants more. It is always true, since admits ends the page.
func (p *scanPass) visited(more bool) bool {
	p.full = p.full || !more
	return true
}
