package fsm

import (
	"io"
	"runtime"
	"slices"
	"sync"

	"tally/fsm/internal/command"
	"tally/fsm/internal/keyspace"
	"tally/internal/ledger"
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

// recordLedgerApart stands in place of the ledger's records, in a stream that WriteMemory wrote.
const recordLedgerApart byte = 27

// Snapshot is the state at one log position. It never changes, and is safe for concurrent use.
type Snapshot struct {
	index    uint64
	level    int
	seeded   bool
	roster   roster
	scripts  []command.CachedScript
	users    Users
	keyspace keyspace.Frozen
	ledger   *frozenLedger

	lastBackup Backup
	source     Source
}

// frozenLedger is shared by the copies of a Snapshot.
type frozenLedger struct {
	view      ledger.View
	close     func()
	writtenAt uint64
	err       error // the ledger had failed, so all of the snapshot is void
}

func freezeLedger(guard *ledger.Guard) *frozenLedger {
	view := guard.View()
	f := &frozenLedger{view, sync.OnceFunc(view.Close), guard.WrittenAt(), guard.Err()}
	// Programs that were written for release 1 close no snapshot.
	runtime.AddCleanup(f, func(closeView func()) { closeView() }, f.close)
	return f
}

// Snapshot takes a time that does not depend on the size of the data. Close it when done.
func (m *Machine) Snapshot() *Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &Snapshot{
		index: m.index, level: m.rules.Level(), seeded: m.seeded, roster: m.roster, scripts: m.scripts.List(), users: m.users,
		keyspace: m.keyspace.Freeze(), ledger: freezeLedger(m.keyspace.Ledger()), lastBackup: m.lastBackup,
	}
	s.roster.origins = slices.Clone(s.roster.origins)
	return s
}

// Close lets go of the storage that the snapshot holds, for those that WithoutMembers made of it too.
// Write must not be called during or after it. Closing twice does no harm.
func (s *Snapshot) Close() { s.ledger.close() }

// Index is that of the last entry that the snapshot holds.
func (s *Snapshot) Index() uint64 { return s.index }

// WithoutMembers gives the data alone, to found a new cluster: no members, origins, removed IDs, watches or last backup.
// Its journals tell their readers that later records of the old cluster may be lost.
func (s *Snapshot) WithoutMembers() *Snapshot {
	data := *s
	data.roster, data.lastBackup = roster{}, Backup{}
	data.keyspace.DropWatches()
	data.keyspace.InterruptJournals()
	return &data
}

// Write writes a snapshot stream. Equal states give equal bytes.
func (s *Snapshot) Write(w io.Writer) error {
	defer runtime.KeepAlive(s.ledger)
	return s.write(w, func(add func([]byte) error) error {
		for _, section := range sections() {
			if err := section.write(s, s.ledger.view, add); err != nil {
				return err
			}
		}
		return nil
	})
}

// WriteMemory writes a stream without the ledger, in a time that does not depend on the ledger's size.
// RestoreBeside reads it, given a copy of this machine's store as it was at the snapshot. At level 1 it is Write.
func (s *Snapshot) WriteMemory(w io.Writer) error {
	return s.write(w, func(add func([]byte) error) error {
		return add(s.keyspace.AppendLocal(wire.AppendUint([]byte{recordLedgerApart}, s.ledger.writtenAt)))
	})
}

func (s *Snapshot) write(w io.Writer, addLedger func(add func(record []byte) error) error) error {
	if s.ledger.err != nil {
		return s.ledger.err
	}
	stream := snapshot.NewWriter(w)
	for _, record := range append(s.records(), s.backupRecords()...) {
		if err := stream.Add(record); err != nil {
			return err
		}
	}
	if err := s.keyspace.Write(stream.Add); err != nil {
		return err
	}
	if s.level >= ledgerLevel {
		if err := addLedger(stream.Add); err != nil {
			return err
		}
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
	return appendUsersRecord(records, s.users)
}

// Type is the type of a key, by the name that TYPE gives it.
type Type string

// The types.
const (
	TypeNone      Type = "none"
	TypeString    Type = "string"
	TypeHash      Type = "hash"
	TypeList      Type = "list"
	TypeSet       Type = "set"
	TypeSortedSet Type = "zset"
)

// Record is a string, one field of a hash, one member of a list, set or sorted set, or a key that is sealed but missing.
// A list's element has its index as the Field. A set's member is the Field, and its score in a sorted set the Value.
type Record struct {
	DB                int
	Key, Field, Value []byte // not to be changed
	Type              Type
	DeadlineMs        int64 // the earlier of the key's and the field's, or 0 for none
	Sealed            bool
}

// Each visits all that is alive by the snapshot's clock, database by database, until visit returns an error.
func (s *Snapshot) Each(visit func(Record) error) error {
	if s.ledger.err != nil {
		return s.ledger.err
	}
	return s.keyspace.Each(func(item keyspace.Item) error { return visit(recordOf(item)) })
}

func recordOf(item keyspace.Item) Record {
	return Record{item.DB, item.Key, item.Field, item.Text, Type(item.Kind.String()), item.DeadlineMs, item.Sealed}
}
