package fsm

import (
	"fmt"
	"slices"

	"tally/internal/ledger"
	"tally/internal/wire"
)

// ledgerLevel is the feature level that brought the ledger. Below it, the ledger is empty.
const ledgerLevel = 2

// A section is one user's share of the ledger, as a snapshot stream holds it.
type section struct {
	kinds []byte // of its records
	// write gives records for what is alive by the snapshot's clock. They don't depend on which dead bytes are left.
	write func(s *Snapshot, from ledger.Reader, add func(record []byte) error) error
	// loader is called for each whole stream, once all that is in memory has been loaded into s.
	loader func(s *state) sectionLoader
}

// A sectionLoader writes a section's records to the keyspace's ledger, which it must not read.
// Its errors wrap wire.ErrMalformed.
type sectionLoader interface {
	Load(record []byte) error
	// Finish checks that the records agree with what is in memory.
	Finish() error
}

// sections gives them in the order of the stream.
func sections() []section {
	return []section{onceIDSection(), journalSection(), auditSection()}
}

var errMisplaced = fmt.Errorf("a record is out of place: %w", wire.ErrMalformed)

// loadedBytesPerCommit bounds what a store has to hold back while it is filled.
const loadedBytesPerCommit = 256 << 10

// ledgerLoader hands each of the ledger's records to its section.
type ledgerLoader struct {
	state       *state
	sections    []section
	loaders     []sectionLoader
	current     int
	loadedBytes int // since the last commit
}

func newLedgerLoader(s *state, all []section) *ledgerLoader {
	l := &ledgerLoader{state: s, sections: all}
	for _, section := range all {
		l.loaders = append(l.loaders, section.loader(s))
	}
	return l
}

// sectionOf gives the place of the section that a record belongs to, or -1.
func sectionOf(all []section, record []byte) int {
	return slices.IndexFunc(all, func(s section) bool { return len(record) > 0 && slices.Contains(s.kinds, record[0]) })
}

func (l *ledgerLoader) load(record []byte) error {
	at := sectionOf(l.sections, record)
	if at < l.current || l.state.rules.Level() < ledgerLevel {
		return errMisplaced
	}
	l.current = at
	if err := l.loaders[at].Load(record); err != nil {
		return fmt.Errorf("record of kind %d: %w", record[0], err)
	}
	if l.loadedBytes += len(record); l.loadedBytes < loadedBytesPerCommit {
		return nil
	}
	l.loadedBytes = 0
	return l.state.commit()
}

func (l *ledgerLoader) finish() error {
	for _, loader := range l.loaders {
		if err := loader.Finish(); err != nil {
			return err
		}
	}
	return l.state.commit()
}

func (s *state) commit() error { return s.keyspace.Ledger().Commit(s.index) }
