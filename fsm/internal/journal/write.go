package journal

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"tally/internal/ledger"
	"tally/internal/wire"
)

// These decide results, so changing one needs a new feature level.
const (
	maxJournals    = 1000 // in all databases together
	maxNameBytes   = 256
	maxPrefixBytes = 1024

	// MaxKeepSeconds keeps a record's time and its KEEP from overflowing together.
	MaxKeepSeconds = math.MaxInt64 / 2 / msPerSecond
)

var (
	errName        = fmt.Errorf("ERR a journal's name has 1 to %d bytes", maxNameBytes)
	errPrefix      = fmt.Errorf("ERR a journal's prefix has at most %d bytes", maxPrefixBytes)
	errFull        = fmt.Errorf("ERR at most %d journals may exist", maxJournals)
	errOtherPrefix = errors.New("ERR a journal of that name exists, with another prefix")
)

// Definition is what JOURNAL CREATE is told.
type Definition struct {
	DB           int
	Name, Prefix []byte
	KeepSeconds  int64
}

// Create starts a journal, or gives the one that exists its new KEEP. Its errors are replies.
func (s *Set) Create(store *ledger.Guard, d Definition, nowMs int64, code func(key []byte) uint64) error {
	if j := s.Named(d.DB, d.Name); j != nil {
		if !bytes.Equal(j.Prefix, d.Prefix) {
			return errOtherPrefix
		}
		j.KeepSeconds = d.KeepSeconds
		j.trim(store, nowMs)
		return nil
	}
	if err := s.checkNew(d); err != nil {
		return err
	}
	start := later(firstAt(nowMs), s.lastDropped.Next())
	j := &Journal{
		DB: d.DB, Name: bytes.Clone(d.Name), Prefix: bytes.Clone(d.Prefix), KeepSeconds: d.KeepSeconds,
		SinceMs: nowMs, Trimmed: start, Last: start, code: code, sweep: sweep{done: start},
	}
	for int(j.number) < len(s.all) && s.all[j.number].number == j.number {
		j.number++
	}
	s.insert(j)
	return nil
}

func (s *Set) checkNew(d Definition) error {
	switch {
	case len(d.Name) == 0 || len(d.Name) > maxNameBytes:
		return errName
	case len(d.Prefix) > maxPrefixBytes:
		return errPrefix
	case len(s.all) >= maxJournals:
		return errFull
	}
	for _, other := range s.In(d.DB) {
		if other.Overlaps(d.Prefix) {
			return fmt.Errorf("ERR the prefix overlaps that of the journal '%s'", other.Name)
		}
	}
	return nil
}

// Drop deletes a journal, in a time that does not depend on its length.
func (s *Set) Drop(store *ledger.Guard, j *Journal) {
	store.DeleteRange(j.recordKey(nil, ID{}), j.recordKey(nil, MaxID()))
	store.DeleteRange(j.indexKey(nil, 0, ID{}), j.indexKey(nil, math.MaxUint64, MaxID()))
	isDropped := func(other *Journal) bool { return other == j }
	s.byDB[j.DB], s.all = slices.DeleteFunc(s.byDB[j.DB], isDropped), slices.DeleteFunc(s.all, isDropped)
	s.lastDropped = later(s.lastDropped, j.Last)
}

// Append adds an encoded Record to a journal, and gives it the next ID. It doesn't read the ledger.
func (s *Set) Append(store *ledger.Guard, j *Journal, nowMs int64, encoded []byte) {
	if j.Last = later(firstAt(nowMs), j.Last.Next()); j.Length == 0 {
		j.oldestMs = int64(j.Last.Ms)
	}
	s.key, s.value = j.recordKey(s.key[:0], j.Last), append(wire.AppendUint(s.value[:0], j.written), encoded...)
	store.Set(s.key, s.value)
	j.written, j.Length = j.written+1, j.Length+1
	if cap(s.value) > maxKeptValueBytes {
		s.value = nil
	}
}

const maxKeptValueBytes = 1 << 20

// Index enters a journal's last record among those of the key that has this code.
func (s *Set) Index(store *ledger.Guard, j *Journal, code uint64) {
	s.key = j.indexKey(s.key[:0], code, j.Last)
	store.Set(s.key, nil)
}
