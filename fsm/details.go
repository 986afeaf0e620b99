package fsm

import "tally/fsm/internal/keyspace"

// A Detail is a Record with what else it takes to make its key again. A suspended deadline is 0 here too.
type Detail struct {
	Record
	KeyDeadlineMs, FieldDeadlineMs int64
	OwnSeal                        bool // it is not only sealed by a prefix
}

// EachDetail is Each with details. Those of one key follow each other, and a list's are in order.
func (s *Snapshot) EachDetail(visit func(Detail) error) error {
	if s.ledger.err != nil {
		return s.ledger.err
	}
	return s.keyspace.Each(func(item keyspace.Item) error {
		return visit(Detail{recordOf(item), item.KeyDeadlineMs, item.FieldDeadlineMs, item.OwnSeal})
	})
}

// SealedPrefixes lists those of a database, in the order of their bytes.
func (s *Snapshot) SealedPrefixes(db int) []string { return s.keyspace.SealedPrefixes(db) }
