package keyspace

import (
	"tally/fsm/internal/table"
	"tally/internal/wire"
)

// set is the large form of a set. Its members are ranked by their codes, which serves cursors and fair picks alike.
type set struct {
	order     table.Ranked
	nameBytes int64
}

func (v *Value) set() *set { return v.collection.members.(*set) }

func (s *set) len() int { return s.order.Len() }

func (s *set) storedBytes() int64 { return int64(s.len())*memberOverheadBytes + s.nameBytes }

func (s *set) shared() members {
	copied := *s
	return &copied
}

func (s *set) copied(g table.Generation) members { return &set{s.order.Clone(g), s.nameBytes} }

func (s *set) write(e *encoder) bool {
	return s.order.Walk(0, s.len(), false, func(_ uint64, name []byte) bool {
		return e.emit(wire.AppendBytes(e.begin(recordMember), name))
	})
}

func (s *set) load(space *Keyspace, in *wire.Reader) { s.add(space, in.Bytes()) }

// add takes a name that is not there.
func (s *set) add(space *Keyspace, name []byte) {
	s.order.Insert(space.generation, space.code(name), name)
	s.nameBytes += int64(len(name))
}

func (s *set) scan(cursor uint64, visit func(Member) bool) (next uint64) {
	pass, ok := beginScan(cursor)
	if ok {
		from, _ := s.order.Rank(pass.fromCode, nil)
		s.order.Walk(from, s.len(), false, func(code uint64, name []byte) bool {
			return pass.admits(code) && pass.visited(visit(Member{name, setScore}))
		})
	}
	return pass.next
}

func (w *Writer) editSet(m *memberEdit) {
	if w.collection == nil {
		w.editPackedSet(m)
		return
	}
	space, s := w.db.space, w.own().members.(*set)
	if m.after.present {
		s.add(space, m.name)
		return
	}
	s.order.Delete(space.generation, space.code(m.name), m.name)
	s.nameBytes -= int64(len(m.name))
}

type setForms struct{}

func (setForms) name() string { return "set" }

func (setForms) empty() members { return &set{} }

func (setForms) validPacked(entries []byte, count int) bool { return packedSet(entries).valid(count) }

func (setForms) each(v *Value, visit func(field, text []byte) bool) bool {
	return v.Walk(0, v.Len(), false, func(m Member) bool { return visit(m.Name, nil) })
}

// Add adds a member to a set or a missing key, and reports whether it is new.
func (w *Writer) Add(name []byte) bool {
	p := w.Find(name)
	if p.Found {
		return false
	}
	if w.collection == nil && w.makeRoomInSet(name) {
		p = w.Find(name)
	}
	w.changeMember(memberEdit{name: name, at: p.at, after: membership{present: true}})
	return true
}
