package fsm

import (
	"io"
	"slices"

	"tally/fsm/internal/command"
	"tally/fsm/internal/keyspace"
	"tally/internal/wire"
	"tally/snapshot"
)

// The first byte of a snapshot's records. The keyspace's records follow these, with kinds of their own.
const (
	recordHead byte = iota + 1
	recordMember
	recordRemovedID
	recordScript
)

// Snapshot is the state at one log position. It never changes, and is safe for concurrent use.
type Snapshot struct {
	index    uint64
	level    int
	seeded   bool
	roster   roster
	scripts  []command.CachedScript
	keyspace keyspace.Frozen
}

// Snapshot takes a time that does not depend on the size of the data.
func (m *Machine) Snapshot() *Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &Snapshot{m.index, m.rules.Level(), m.seeded, m.roster, m.scripts.List(), m.keyspace.Freeze()}
	s.roster.origins = slices.Clone(s.roster.origins)
	return s
}

// Index is that of the last entry that the snapshot holds.
func (s *Snapshot) Index() uint64 { return s.index }

// WithoutMembers gives the data alone, to found a new cluster: no members, origins, removed IDs or watches.
func (s *Snapshot) WithoutMembers() *Snapshot {
	data := *s
	data.roster = roster{}
	data.keyspace.DropWatches()
	return &data
}

// Write writes a snapshot stream. Equal states give equal bytes.
func (s *Snapshot) Write(w io.Writer) error {
	stream := snapshot.NewWriter(w)
	for _, record := range s.records() {
		if err := stream.Add(record); err != nil {
			return err
		}
	}
	if err := s.keyspace.Write(stream.Add); err != nil {
		return err
	}
	return stream.Close()
}

// records gives those that come before the keyspace's.
func (s *Snapshot) records() [][]byte {
	head := wire.AppendUint(wire.AppendCount([]byte{recordHead}, s.level), s.index)
	records := [][]byte{wire.AppendBool(head, s.seeded)}
	for i, member := range s.roster.members {
		origin := s.roster.origins[i]
		record := wire.AppendUint(wire.AppendUint(member.append([]byte{recordMember}), origin.id), origin.sequence)
		records = append(records, wire.AppendBytes(record, origin.result))
	}
	for _, id := range s.roster.removed {
		records = append(records, wire.AppendString([]byte{recordRemovedID}, id))
	}
	for _, script := range s.scripts {
		records = append(records, wire.AppendBytes(wire.AppendBool([]byte{recordScript}, script.Loaded), script.Source))
	}
	return records
}

// Type is the type of a key, by the name that TYPE gives it.
type Type string

// The types.
const (
	TypeNone   Type = "none"
	TypeString Type = "string"
	TypeHash   Type = "hash"
)

// Record is a string, one field of a hash, or a key that is sealed but missing.
type Record struct {
	DB                int
	Key, Field, Value []byte // not to be changed
	Type              Type
	DeadlineMs        int64 // the earlier of the key's and the field's, or 0 for none
	Sealed            bool
}

// Each visits all that is alive by the snapshot's clock, database by database, until visit returns an error.
func (s *Snapshot) Each(visit func(Record) error) error {
	return s.keyspace.Each(func(item keyspace.Item) error {
		return visit(Record{item.DB, item.Key, item.Field, item.Text, Type(item.Kind.String()), item.DeadlineMs, item.Sealed})
	})
}
