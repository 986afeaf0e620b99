package export

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"tally/fsm"
	"tally/internal/glob"
)

// pass adds the selected records to a chunk, which it flushes now and then, and at the end.
func pass(out io.Writer, source Source, options Options, chunk *chunk) (err error) {
	s := &selection{db: options.DB, pattern: []byte(options.Match), rights: options.Rights, chunk: chunk, out: out, hushed: true}
	add := func(record fsm.Record) error {
		s.hushed = false
		if err := chunk.add(record); err != nil {
			return err
		}
		return s.Passed()
	}
	switch past, ok := source.(Past); {
	case options.AtMs == nil:
		err = source.Each(func(record fsm.Record) error {
			if has, err := s.Has(record.DB, record.Key); !has {
				return err
			}
			return add(record)
		})
	case ok:
		err = past.EachAt(*options.AtMs, s, add)
	default:
		err = errors.New("the source has no journals")
	}
	if err != nil {
		return err
	}
	return chunk.flush(out)
}

// A selection is the keys of an export. It hears of all work, and so also says when the chunk is due.
type selection struct {
	db      int
	pattern []byte
	rights  fsm.Rights

	chunk   *chunk
	out     io.Writer
	records int // since the last write
	steps   int64
	hushed  bool // the heading waits for a row, so that an export that is refused writes nothing
}

func (s *selection) inDB(db int) bool { return s.db == AllDatabases || s.db == db }

// MayHave goes by the pattern up to its first special character. Another's journal must neither fail the
// export, nor be named in its error.
func (s *selection) MayHave(db int, prefix []byte) bool {
	literal := s.pattern
	if special := bytes.IndexAny(literal, `*?[\`); special >= 0 {
		literal = literal[:special]
	}
	return s.inDB(db) && s.rights.MayReadSome(prefix) &&
		(bytes.HasPrefix(literal, prefix) || len(literal) < len(s.pattern) && bytes.HasPrefix(prefix, literal))
}

func (s *selection) Has(db int, key []byte) (bool, error) {
	if !s.inDB(db) || !s.rights.MayRead(key) {
		return false, s.Passed()
	}
	budget := int64(chunkMatchSteps)
	matched, finished := glob.MatchWithin(s.pattern, key, &budget)
	if !finished {
		return false, fmt.Errorf("the pattern takes too long to match a key of %d bytes", len(key))
	}
	s.steps += chunkMatchSteps - budget
	err := s.Passed()
	return matched && err == nil, err
}

func (s *selection) Passed() error {
	if s.records++; s.records < chunkRecords && s.steps < chunkMatchSteps && s.chunk.text.Len() < chunkBytes {
		return nil
	}
	s.records, s.steps = 0, 0
	if s.hushed {
		_, err := s.out.Write(nil)
		return err
	}
	return s.chunk.flush(s.out)
}
