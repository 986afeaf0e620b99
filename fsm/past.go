package fsm

import (
	"runtime"

	"tally/fsm/internal/keyspace"
)

// ErrUnknownPast is wrapped by the errors of EachAt that say why the journals can't answer it.
var ErrUnknownPast = keyspace.ErrUnknownPast

// A Selection is some of the keys.
type Selection = keyspace.Selection

// EachAt visits the selected records that Each would have visited at an earlier time, after all entries of that
// millisecond. The selected keys must be journaled. An error that wraps ErrUnknownPast comes before any visit,
// and one that wraps ledger.ErrFailed means that the ledger can't be read.
func (s *Snapshot) EachAt(timeMs int64, selected Selection, visit func(Record) error) error {
	defer runtime.KeepAlive(s)
	if s.ledger.err != nil {
		return s.ledger.err
	}
	return s.keyspace.EachAt(s.ledger.view, timeMs, selected, func(item keyspace.Item) error { return visit(recordOf(item)) })
}
