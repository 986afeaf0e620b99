// Package export writes the counters of a snapshot as CSV or JSON Lines.
package export

import (
	"errors"
	"fmt"
	"io"

	"tally/fsm"
)

// Format is the form of an export.
type Format string

// The formats.
const (
	CSV   Format = "csv"
	JSONL Format = "jsonl"
)

const (
	// AllDatabases as Options.DB selects every database.
	AllDatabases = -1

	chunkBytes = 64 << 10
	// Records that may pass between writes, so that a reader hears from an export that matches little.
	chunkRecords = 16 << 10
	// Glob steps that may pass between writes, for the same reason, and the most that one key may take.
	chunkMatchSteps = 64 << 20
)

// ErrNotSealed is wrapped by the error for a key that fails Options.RequireSealed.
var ErrNotSealed = errors.New("not sealed")

// Options select the rows of an export and their form.
type Options struct {
	Format Format
	Match  string // a glob on the key
	DB     int
	// RequireSealed makes the export fail before its first row if a selected key is not sealed.
	RequireSealed bool
	// Rights say which keys the export may know of. The zero value is all.
	Rights fsm.Rights
	// AtMs, unless it is nil, asks for the rows of an earlier time. The source must be a Past.
	AtMs *int64
}

// Source yields the records to export. A *fsm.Snapshot is one.
type Source interface {
	Each(visit func(fsm.Record) error) error
}

// Past is a Source that has journals. A *fsm.Snapshot is one.
type Past interface {
	EachAt(timeMs int64, selected fsm.Selection, visit func(fsm.Record) error) error
}

// Write sends the selected records to out and returns their number. Each write holds whole rows, or is empty.
func Write(out io.Writer, source Source, options Options) (rows int64, err error) {
	if options.RequireSealed {
		if err := pass(out, source, options, &chunk{add: requireSealed}); err != nil {
			return 0, err
		}
	}
	chunk := newChunk(options.Format)
	add := chunk.add
	chunk.add = func(record fsm.Record) error {
		rows++
		return add(record)
	}
	err = pass(out, source, options, chunk)
	return rows, err
}

func requireSealed(record fsm.Record) error {
	const maxQuotedBytes = 200
	if record.Sealed {
		return nil
	}
	return fmt.Errorf("the key %q in database %d is %w", record.Key[:min(len(record.Key), maxQuotedBytes)], record.DB, ErrNotSealed)
}
