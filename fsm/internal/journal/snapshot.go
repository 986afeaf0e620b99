package journal

import (
	"bytes"
	"cmp"
	"fmt"
	"math"

	"tally/internal/ledger"
	"tally/internal/wire"
)

// The first byte of this package's records in a snapshot stream. The first two describe what is in memory.
const (
	KindJournal byte = iota + 32
	KindLastDropped
	KindRecord
)

func appendID(out []byte, id ID) []byte { return wire.AppendUint(wire.AppendUint(out, id.Ms), id.Seq) }

func readID(in *wire.Reader) ID { return ID{in.Uint(), in.Uint()} }

// Describe hands emit the snapshot records of what is in memory.
func (s *Set) Describe(emit func(record []byte) (more bool)) {
	for _, j := range s.all {
		out := wire.AppendCount(wire.AppendUint([]byte{KindJournal}, uint64(j.number)), j.DB)
		out = wire.AppendBytes(wire.AppendBytes(out, j.Name), j.Prefix)
		out = wire.AppendInt(wire.AppendInt(wire.AppendUint(out, uint64(j.KeepSeconds)), j.SinceMs), j.oldestMs)
		out = appendID(appendID(wire.AppendUint(wire.AppendUint(out, j.written), j.Length), j.Trimmed), j.Last)
		out = wire.AppendCount(wire.AppendBool(out, j.interrupted), len(j.Gaps))
		for _, gap := range j.Gaps {
			out = wire.AppendInt(appendID(appendID(out, gap.After), gap.Until), gap.FromMs)
		}
		emit(out)
	}
	if s.lastDropped != (ID{}) {
		emit(appendID([]byte{KindLastDropped}, s.lastDropped))
	}
}

// LoadJournal reads the rest of a record of KindJournal.
func (s *Set) LoadJournal(in *wire.Reader, databases int, code func(key []byte) uint64) {
	j := &Journal{
		number: uint16(in.Below(maxJournals)), DB: in.Below(databases), Name: bytes.Clone(in.Bytes()), Prefix: bytes.Clone(in.Bytes()),
		KeepSeconds: int64(in.Below(MaxKeepSeconds + 1)), SinceMs: in.Int(), oldestMs: in.Int(),
		written: in.Uint(), Length: in.Uint(), Trimmed: readID(in), Last: readID(in), interrupted: in.Bool(), code: code,
	}
	for range in.Below(maxGaps + 1) {
		j.Gaps = append(j.Gaps, Gap{readID(in), readID(in), in.Int()})
	}
	at, _ := s.numbered(j.number)
	if at < len(s.all) || s.Named(j.DB, j.Name) != nil || s.checkNew(Definition{DB: j.DB, Name: j.Name, Prefix: j.Prefix}) != nil ||
		j.Length > j.written || j.Last.Before(j.Trimmed) || j.Last.Ms > math.MaxInt64 {
		in.Fail()
		return
	}
	s.insert(j)
}

// LoadLastDropped reads the rest of a record of KindLastDropped.
func (s *Set) LoadLastDropped(in *wire.Reader) { s.lastDropped = readID(in) }

// WriteRecords hands add a record of KindRecord for each record that is kept. The index follows from them.
func (s *Set) WriteRecords(from ledger.Reader, add func(record []byte) error) error {
	var out []byte
	for _, j := range s.all {
		var count uint64
		var addErr error
		err := j.walk(from, Span{To: j.Last}, func(id ID) []byte { return j.recordKey(nil, id) }, func(key, value []byte) bool {
			out = append(appendID(wire.AppendUint(append(out[:0], KindRecord), uint64(j.number)), idOf(key)), value...)
			count, addErr = count+1, add(out)
			return addErr == nil
		})
		if err := cmp.Or(err, addErr); err != nil {
			return err
		}
		if count != j.Length {
			return fmt.Errorf("%w: the journal %q has %d of its %d records", ledger.ErrFailed, j.Name, count, j.Length)
		}
	}
	return nil
}

// A Loader fills a ledger with what WriteRecords gave, and checks it against the journals' descriptions.
type Loader struct {
	set   *Set
	store *ledger.Guard
	next  int      // the place in the set of the journal after owner
	left  uint64   // counts the records of owner that are still to come
	last  ID       // the one before them
	owner *Journal // whose records are being read
	key   []byte
}

// NewLoader is for a set whose descriptions have all been loaded.
func NewLoader(set *Set, store *ledger.Guard) *Loader { return &Loader{set: set, store: store} }

// expectsMore moves on to the next journal that has records, once the current one is whole.
func (l *Loader) expectsMore() bool {
	for ; l.left == 0 && l.next < len(l.set.all); l.next++ {
		l.owner = l.set.all[l.next]
		l.left, l.last = l.owner.Length, l.owner.Trimmed
	}
	return l.left > 0
}

// Load takes a record of KindRecord.
func (l *Loader) Load(record []byte) error {
	var r Record
	in := wire.NewReader(record[1:])
	number, id := in.Uint(), readID(in)
	ordinal, err := parseStored(id, in.Rest(), &r)
	if err != nil {
		return err
	}
	expected := l.expectsMore()
	j := l.owner
	if !expected || number != uint64(j.number) || ordinal != j.written-l.left || !l.last.Before(id) || j.Last.Before(id) ||
		l.left == j.Length && id.Ms != uint64(j.oldestMs) {
		return fmt.Errorf("journal record %s is out of place: %w", id, wire.ErrMalformed)
	}
	l.left, l.last, l.key = l.left-1, id, j.recordKey(l.key[:0], id)
	if l.store.Set(l.key, in.Rest()); r.Key != nil {
		l.key = j.indexKey(l.key[:0], j.code(r.Key), id)
		l.store.Set(l.key, nil)
	}
	return nil
}

// Finish checks that no record is missing.
func (l *Loader) Finish() error {
	if l.expectsMore() {
		return fmt.Errorf("the journal %q lacks %d records: %w", l.owner.Name, l.left, wire.ErrMalformed)
	}
	return nil
}
