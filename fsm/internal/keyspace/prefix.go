package keyspace

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"sort"

	"tally/fsm/internal/journal"
)

// These decide results, so changing one needs a new feature level.
const (
	maxPrefixBytes    = 1024
	maxSealedPrefixes = 10_000                // in all databases together
	maxPrefixEntries  = 2 * maxSealedPrefixes // with the lifted ones
)

var (
	errPrefixLength  = fmt.Errorf("ERR a sealed prefix has 1 to %d bytes", maxPrefixBytes)
	errPrefixesFull  = fmt.Errorf("ERR at most %d prefixes may be sealed", maxSealedPrefixes)
	errPrefixEntries = fmt.Errorf("ERR at most %d prefixes may be sealed, or unsealed under a later seal", maxPrefixEntries)
)

// A prefix stops the clock of the keys that start with it.
type prefix struct {
	text    []byte
	clockMs int64 // never later than that of a shorter prefix that covers it
	// A prefix that is unsealed while a shorter one covers it stays for as long as one does, as lifted.
	// Its clock keeps alive the keys that were alive, thanks to it, when the shorter one was sealed.
	lifted bool
}

type prefixes struct {
	all    []prefix // ordered by text
	sealed int      // those that are not lifted
	bytes  int64
	filter *prefixFilter // nil if there is none, which rules nothing out
}

func search(all []prefix, text []byte) (at int, found bool) {
	return sort.Find(len(all), func(at int) int { return bytes.Compare(text, all[at].text) })
}

// longest gives the longest prefix of name, or nil. Even a lifted one means that the name is sealed.
func (p *prefixes) longest(name []byte) *prefix {
	if p.filter != nil && p.filter.rulesOut(name) {
		return nil
	}
	for all := p.all; len(all) > 0 && bytes.Compare(name, all[0].text) >= 0; {
		at := len(all)
		if bytes.Compare(name, all[at-1].text) < 0 {
			var found bool
			if at, found = search(all, name); found {
				return &all[at]
			}
		}
		// Any prefix of name is also one of the last text that doesn't come after it.
		before, shared := &all[at-1], 0
		for shared < min(len(before.text), len(name)) && before.text[shared] == name[shared] {
			shared++
		}
		if shared == len(before.text) {
			return before
		}
		all, name = all[:at-1], name[:shared]
	}
	return nil
}

// clock gives the time by which a key's deadlines are judged.
func (p *prefixes) clock(name []byte, nowMs int64) (clockMs int64, suspended bool) {
	if longest := p.longest(name); longest != nil {
		return longest.clockMs, true
	}
	return nowMs, false
}

func (p *prefixes) insert(at int, added prefix) {
	if p.all = slices.Insert(p.all, at, added); p.filter == nil {
		p.refilter()
	} else {
		p.filter.add(added.text)
	}
	if p.bytes += recordBytes(added.text, 0, Never); !added.lifted {
		p.sealed++
	}
}

// lift unseals one prefix, and drops the lifted ones whose clock no longer matters.
// Deadlines from resumedMs on may apply again. It is Never if none does.
func (p *prefixes) lift(at int) (resumedMs int64) {
	lifted := &p.all[at]
	lifted.lifted = true
	p.sealed--
	text, end := lifted.text, at+1
	outer := p.longest(text[:len(text)-1])
	switch {
	case outer == nil:
		for end < len(p.all) && bytes.HasPrefix(p.all[end].text, text) {
			end++
		}
	case outer.clockMs != lifted.clockMs:
		return Never
	}
	var cover []byte
	kept := at
	for _, entry := range p.all[at:end] {
		if cover == nil || !bytes.HasPrefix(entry.text, cover) {
			if entry.lifted {
				if p.bytes -= recordBytes(entry.text, 0, Never); outer == nil {
					resumedMs = earlier(resumedMs, max(entry.clockMs, 1))
				}
				continue
			}
			cover = entry.text
		}
		p.all[kept] = entry
		kept++
	}
	p.all = slices.Delete(p.all, kept, end)
	p.refilter()
	return resumedMs
}

// SealPrefix closes every key that starts with text to writes, and suspends its deadlines. It reports whether
// the prefix was open. It touches no key.
func (db *DB) SealPrefix(text []byte) (sealed bool, err error) {
	if len(text) == 0 || len(text) > maxPrefixBytes {
		return false, errPrefixLength
	}
	p := &db.prefixes
	at, found := search(p.all, text)
	switch sealed, entries := db.space.countPrefixes(); {
	case found && !p.all[at].lifted:
		return false, nil
	case sealed >= maxSealedPrefixes:
		return false, errPrefixesFull
	case found:
		p.all[at].lifted = false
		p.sealed++
	case entries >= maxPrefixEntries:
		return false, errPrefixEntries
	default:
		clockMs, _ := p.clock(text, db.space.nowMs)
		p.insert(at, prefix{text: bytes.Clone(text), clockMs: clockMs})
	}
	db.prefixChanged(journal.OpSeal, text)
	return true, nil
}

// UnsealPrefix undoes SealPrefix, so that deadlines apply again. It reports whether the prefix was sealed.
func (db *DB) UnsealPrefix(text []byte) bool {
	at, found := search(db.prefixes.all, text)
	if !found || db.prefixes.all[at].lifted {
		return false
	}
	if resumedMs := db.prefixes.lift(at); len(db.prefixes.all) == 0 {
		db.swept = sweep{}
	} else if resumedMs != Never {
		db.swept.rewind(resumedMs)
	}
	db.prefixChanged(journal.OpUnseal, text)
	return true
}

func (db *DB) prefixChanged(op journal.Op, text []byte) {
	db.space.changes++
	db.space.watches.breakUnder(db.number, text)
	db.notePrefix(op, text)
}

// PrefixChangeItems bounds the number of things that SealPrefix or UnsealPrefix passes over.
func (db *DB) PrefixChangeItems() int {
	const itemsPerRecord = 1000
	return len(db.prefixes.all) + db.space.watches.keyCount + itemsPerRecord*len(db.space.journals.In(db.number))
}

// CountSealedPrefixes counts those that SealedPrefixes yields.
func (db *DB) CountSealedPrefixes() int { return db.prefixes.sealed }

// SealedPrefixes yields the sealed prefixes in the order of their bytes. They are not to be changed.
func (db *DB) SealedPrefixes() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, p := range db.prefixes.all {
			if !p.lifted && !yield(p.text) {
				return
			}
		}
	}
}

func (k *Keyspace) countPrefixes() (sealed, entries int) {
	for i := range k.databases {
		p := &k.databases[i].prefixes
		sealed, entries = sealed+p.sealed, entries+len(p.all)
	}
	return sealed, entries
}
