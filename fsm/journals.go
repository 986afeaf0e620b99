package fsm

import (
	"tally/fsm/internal/journal"
	"tally/internal/ledger"
)

// journalSection is the journals' records. Their descriptions are in memory, with the keyspace.
func journalSection() section {
	return section{
		kinds: []byte{journal.KindRecord},
		write: func(s *Snapshot, from ledger.Reader, add func(record []byte) error) error {
			return s.keyspace.Journals().WriteRecords(from, add)
		},
		loader: func(s *state) sectionLoader { return journal.NewLoader(s.keyspace.Journals(), s.keyspace.Ledger()) },
	}
}
