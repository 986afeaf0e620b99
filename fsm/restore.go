package fsm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"tally/fsm/internal/command"
	"tally/fsm/internal/keyspace"
	"tally/internal/wire"
	"tally/snapshot"
)

// Restore replaces the state with that of a snapshot stream, which it reads to its end first.
// After an error nothing has changed.
func (m *Machine) Restore(r io.Reader) error {
	restored, err := readState(r)
	if errors.Is(err, wire.ErrMalformed) {
		return fmt.Errorf("%w: %w", snapshot.ErrDamaged, err)
	} else if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expiredEarlier += m.keyspace.ExpiredKeys()
	m.state = restored
	m.summarize()
	return nil
}

func readState(r io.Reader) (s state, err error) {
	stream, err := snapshot.NewReader(r)
	if err != nil {
		return s, err
	}
	var loader keyspace.Loader
	for {
		record, err := stream.Next()
		if errors.Is(err, io.EOF) {
			s.keyspace, err = loader.Finish()
			return s, err
		}
		if err == nil {
			err = s.load(record, &loader)
		}
		if err != nil {
			return s, err
		}
	}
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
