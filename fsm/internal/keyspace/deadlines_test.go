package keyspace

import "testing"

func TestRecordsThatShareACodeAndADeadlineStayApart(t *testing.T) {
	const code = 1 << spareBits
	var s store
	for _, name := range []string{"a", "b", "c"} {
		s.put(0, code, []byte(name), 10, 0, nil)
	}
	s.put(0, code, []byte("a"), 30, 0, nil)
	s.put(0, code, []byte("d"), 10, 0, nil)
	s.put(0, 2*code, []byte("e"), Never, 0, nil)
	if live := s.liveCount(20); live != 2 {
		t.Fatalf("%d are alive", live)
	}
	visited := ""
	next := s.scan(0, func(r record) bool {
		visited += string(r.name)
		return false
	})
	if visited != "abcd" || next != 2 {
		t.Fatalf("a scan visited %q and stopped at %d", visited, next)
	}
	collected := ""
	for r, found := s.firstDead(20); found; r, found = s.firstDead(20) {
		collected += string(r.name)
		s.delete(0, r)
	}
	if collected != "bcd" || s.deadlines.count() != 1 {
		t.Fatalf("collected %q, which left %d deadlines", collected, s.deadlines.count())
	}
}
