package acl

import (
	"bytes"

	"tally/internal/glob"
)

// Access is what a pattern grants, or a command needs, of a key.
type Access uint8

// The kinds of access.
const (
	// Any is for a command that tells only of a key's existence, type or size. Every pattern grants it.
	Any       Access = 0
	Read      Access = 1
	Write     Access = 2
	ReadWrite        = Read | Write
)

type pattern struct {
	access   Access
	glob     []byte
	prefix   []byte // the plain text that it starts with
	isPrefix bool   // only a star follows that, so it matches just the keys that start with prefix
}

func newPattern(access Access, text []byte) pattern {
	p := pattern{access: access, glob: bytes.Clone(text)}
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '*':
			p.isPrefix = at == len(text)-1
			return p
		case '?', '[':
			return p
		case '\\':
			at = min(at+1, len(text)-1)
		}
		p.prefix = append(p.prefix, text[at])
	}
	return p
}

func (p *pattern) String() string {
	return [...]string{Read: "%R~", Write: "%W~", ReadWrite: "~"}[p.access] + string(p.glob)
}

func (p *pattern) grantsEverything() bool {
	return p.access == ReadWrite && p.isPrefix && len(p.prefix) == 0
}

// prefixBytesPerStep is how much of a prefix is compared in the time of one step of a glob.
const prefixBytesPerStep = 16

func (p *pattern) covers(prefix []byte, steps *int64) bool {
	*steps -= int64(1 + len(p.prefix)/prefixBytesPerStep)
	return p.isPrefix && bytes.HasPrefix(prefix, p.prefix)
}

func (p *pattern) matches(key []byte, steps *int64) bool {
	if p.isPrefix {
		return p.covers(key, steps)
	}
	matched, _ := glob.MatchWithin(p.glob, key, steps)
	return matched
}

// MayAccess reports whether one pattern grants all of need for a key. It counts *steps down as it matches,
// and says no once they are negative.
func (u *User) MayAccess(key []byte, need Access, steps *int64) bool {
	return u.anyPattern(need, steps, func(p *pattern) bool { return p.matches(key, steps) })
}

// MayAccessPrefix is MayAccess for all keys that start with a prefix. Only a pattern that is plain text and a
// final star grants that.
func (u *User) MayAccessPrefix(prefix []byte, need Access, steps *int64) bool {
	return u.anyPattern(need, steps, func(p *pattern) bool { return p.covers(prefix, steps) })
}

// MayAccessSome is false only if the user has that access to no key that starts with a prefix.
func (u *User) MayAccessSome(prefix []byte, need Access, steps *int64) bool {
	return u.anyPattern(need, steps, func(p *pattern) bool {
		goesOn := len(p.prefix) < len(p.glob)
		return bytes.HasPrefix(p.prefix, prefix) || goesOn && bytes.HasPrefix(prefix, p.prefix)
	})
}

func (u *User) anyPattern(need Access, steps *int64, fits func(*pattern) bool) bool {
	for i := 0; i < len(u.patterns) && *steps >= 0; i++ {
		*steps--
		if p := &u.patterns[i]; p.access&need == need && fits(p) {
			return *steps >= 0
		}
	}
	return false
}
