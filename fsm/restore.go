package fsm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"tally/fsm/internal/command"
	"tally/fsm/internal/keyspace"
	"tally/internal/ledger"
	"tally/internal/wire"
	"tally/snapshot"
)

// Restore replaces the state with that of a whole snapshot stream, which it reads to its end first.
// It keeps the ledger in memory. After an error nothing has changed.
func (m *Machine) Restore(r io.Reader) error { return m.RestoreInto(r, ledger.NewMemory()) }

// RestoreInto is Restore with an empty store for the ledger, which it fills and commits piece by piece.
// The machine has then done with its old store, or after an error with the new one.
func (m *Machine) RestoreInto(r io.Reader, empty ledger.Store) error {
	return m.restore(r, &stateLoader{store: empty, takesWhole: true})
}

// RestoreBeside is Restore for a stream that WriteMemory wrote, and the store that belongs to it.
// It refuses a store that is ahead of the stream or behind it.
func (m *Machine) RestoreBeside(r io.Reader, filled ledger.Store) error {
	return m.restore(r, &stateLoader{store: filled, takesApart: true})
}

// RestoreWithoutLedger takes either kind of stream. It checks the ledger's records and drops them, so the machine
// is good only for Stats, Members and a Snapshot's Each.
func (m *Machine) RestoreWithoutLedger(r io.Reader) error {
	dropped := ledger.Unreadable{Cause: errors.New("the ledger was not kept")}
	return m.restore(r, &stateLoader{store: dropped, takesWhole: true, takesApart: true})
}

func (m *Machine) restore(r io.Reader, loader *stateLoader) error {
	if err := loader.read(r); errors.Is(err, wire.ErrMalformed) {
		return fmt.Errorf("%w: %w", snapshot.ErrDamaged, err)
	} else if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expiredEarlier += m.keyspace.ExpiredKeys()
	m.state = loader.state
	m.summarize()
	return nil
}

// stateLoader builds a state from a stream: first what is in memory, and then the ledger.
type stateLoader struct {
	state
	store                  ledger.Store
	takesWhole, takesApart bool // which kinds of stream
}

func (l *stateLoader) read(r io.Reader) error {
	stream, err := snapshot.NewReader(r)
	if err != nil {
		return err
	}
	var keys keyspace.Loader
	all := sections()
	record, err := stream.Next()
	for ; err == nil && !marksLedgerApart(record) && sectionOf(all, record) < 0; record, err = stream.Next() {
		if err := l.load(record, &keys); err != nil {
			return err
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	more := err == nil
	if l.keyspace, err = keys.Finish(); err != nil {
		return err
	}
	l.keyspace.SetLedger(ledger.NewGuard(l.store))
	switch {
	case more && marksLedgerApart(record):
		return l.resumeLedger(record, stream)
	case l.takesWhole:
		return loadLedger(newLedgerLoader(&l.state, all), record, more, stream)
	case more || l.rules.Level() >= ledgerLevel:
		return errors.New("the snapshot holds a ledger of its own")
	}
	_, err = ledger.Resume(l.store, 0)
	return err
}

func marksLedgerApart(record []byte) bool { return len(record) > 0 && record[0] == recordLedgerApart }

func loadLedger(loader *ledgerLoader, record []byte, more bool, stream *snapshot.Reader) (err error) {
	for more {
		if err := loader.load(record); err != nil {
			return err
		}
		if record, err = stream.Next(); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		more = err == nil
	}
	return loader.finish()
}

func (l *stateLoader) resumeLedger(record []byte, stream *snapshot.Reader) error {
	in := wire.NewReader(record[1:])
	writtenAt := in.Uint()
	l.keyspace.ReadLocal(in)
	if err := in.Finish(); err != nil {
		return err
	}
	switch _, err := stream.Next(); {
	case err == nil, l.rules.Level() < ledgerLevel:
		return errMisplaced
	case !errors.Is(err, io.EOF):
		return err
	case !l.takesApart:
		return errors.New("this is a node's own snapshot, which lacks the ledger, and not a backup")
	case l.takesWhole:
		return nil
	}
	guard, err := ledger.Resume(l.store, writtenAt)
	l.keyspace.SetLedger(guard)
	return err
}

func (s *state) load(record []byte, loader *keyspace.Loader) error {
	in := wire.NewReader(record)
	switch kind := in.Byte(); {
	case (kind == recordHead) != (s.rules == nil):
		in.Fail()
	case kind == recordHead:
		level := in.Below(math.MaxInt32)
		if level > Level {
			return fmt.Errorf("the snapshot's feature level %d is %w", level, ErrNewer)
		}
		if s.rules, s.index, s.seeded = RulesAt(level), in.Uint(), in.Bool(); level == 0 {
			in.Fail()
		}
	case kind == recordMember:
		s.loadMember(in)
	case kind == recordRemovedID:
		s.roster.removed = append(s.roster.removed, in.Text())
	case kind == recordUsers:
		s.loadUsers(in)
	case kind == recordLastBackup, kind == recordSource:
		s.loadBackupRecord(kind, in)
	case kind == recordScript:
		if s.scripts.Restore(s.rules, command.CachedScript{Loaded: in.Bool(), Source: in.Bytes()}) != nil {
			in.Fail()
		}
	case !s.seeded && keyspace.HoldsData(kind), keyspace.LevelOf(kind) > s.rules.Level():
		in.Fail()
	default:
		return loader.Load(record)
	}
	return in.Finish()
}

func (s *state) loadMember(in *wire.Reader) {
	member := readMember(in)
	o := origin{id: in.Uint(), sequence: in.Uint(), result: bytes.Clone(in.Bytes())}
	if !s.seeded || len(s.roster.members) == maxMembers || s.roster.indexOf(member.ID) >= 0 {
		in.Fail()
	}
	if _, err := DecodeResult(o.result); len(o.result) > 0 && err != nil {
		in.Fail()
	}
	s.roster.add(member, o)
}
