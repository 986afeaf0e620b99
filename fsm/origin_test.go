package fsm_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"tally/fsm"
	"tally/snapshot"
)

func incrBatch(origin, sequence uint64) []byte {
	return fsm.Batch{Origin: origin, Sequence: sequence, Requests: []*fsm.Request{request("INCR n")}}.Encode()
}

func TestAResentBatchCountsOnce(t *testing.T) {
	n := newNode(t)
	first := n.expect(incrBatch(testOrigin, 5), fsm.OutcomeApplied)
	n.restart()
	if again := n.expect(incrBatch(testOrigin, 5), fsm.OutcomeApplied); !reflect.DeepEqual(again, first) {
		t.Fatalf("the repeat gave %+v, the first %+v", again, first)
	}
	n.expect(incrBatch(testOrigin, 4), fsm.OutcomeSuperseded)
	n.expect(incrBatch(testOrigin+1, 6), fsm.OutcomeUnknownOrigin)
	n.sequence = 5
	n.check("GET n", `"1"`)
}

func TestARegistrationReplacesTheOriginOnlyWithAHigherBoot(t *testing.T) {
	n := newNode(t)
	n.expect(incrBatch(testOrigin, 1), fsm.OutcomeApplied)
	n.expect(registration("a", 1, testOrigin).Encode(), fsm.OutcomeApplied)
	n.expect(registration("a", 1, 99).Encode(), fsm.OutcomeSuperseded)
	n.expect(registration("b", 1, testOrigin).Encode(), fsm.OutcomeRefused)
	n.expect(incrBatch(testOrigin, 1), fsm.OutcomeApplied)

	n.expect(registration("a", 2, 8).Encode(), fsm.OutcomeApplied)
	n.expect(registration("a", 1, testOrigin).Encode(), fsm.OutcomeSuperseded)
	n.expect(incrBatch(testOrigin, 2), fsm.OutcomeUnknownOrigin)
	if got := render(n.expect(incrBatch(8, 1), fsm.OutcomeApplied).Responses[0].Replies); got != ":2" {
		t.Fatalf("the second increment gave %s", got)
	}
}

func TestRolesAndRemoval(t *testing.T) {
	n := newNode(t)
	n.expect(registration("b", 1, 8).Encode(), fsm.OutcomeApplied)
	before := n.Members()
	n.expect(fsm.SetRole("b", fsm.RoleVoter), fsm.OutcomeRefused)
	n.expect(fsm.SetRole("nobody", fsm.RoleLeaving), fsm.OutcomeRefused)
	n.expect(fsm.SetRole("b", fsm.RoleLeaving), fsm.OutcomeApplied)
	n.expect(fsm.SetRole("b", fsm.RoleVoter), fsm.OutcomeRefused)
	n.expect(registration("b", 2, 9).Encode(), fsm.OutcomeApplied)
	if b := n.Members()[1]; b.Role != fsm.RoleLeaving || b.Boot != 2 || before[1].Role != fsm.RoleVoter {
		t.Fatalf("member is %+v, and was %+v", b, before[1])
	}
	n.expect(fsm.RemoveMember("b"), fsm.OutcomeApplied)
	n.restart()
	n.expect(incrBatch(9, 1), fsm.OutcomeUnknownOrigin)
	n.expect(registration("b", 3, 10).Encode(), fsm.OutcomeRemoved)
	for i := range 1024 {
		if !n.Removed("b") {
			t.Fatalf("forgot the removal after %d more", i)
		}
		n.propose(fsm.RemoveMember(strconv.Itoa(i)))
	}
	if n.Removed("b") || len(n.Members()) != 1 {
		t.Fatalf("the removed IDs are unbounded, or members are %+v", n.Members())
	}
}

func TestTheMemberTableIsBounded(t *testing.T) {
	n := newNode(t)
	for i := range uint64(31) {
		n.expect(registration(strconv.Itoa(int(i)), 1, 100+i).Encode(), fsm.OutcomeApplied)
	}
	n.expect(registration("late", 1, 200).Encode(), fsm.OutcomeRefused)
	n.expect(registration("a", 2, 201).Encode(), fsm.OutcomeApplied)
}

func TestTheLevelRisesOnlyWithEveryMember(t *testing.T) {
	n := newNode(t)
	register := func(id string, origin uint64, level int, want fsm.Outcome) {
		r := registration(id, 2, origin)
		r.Member.Level = level
		n.expect(r.Encode(), want)
	}
	register("old", 8, fsm.Level-1, fsm.OutcomeRefused)
	register("b", 8, fsm.Level+1, fsm.OutcomeApplied)
	n.expect(fsm.RaiseLevel(fsm.Level), fsm.OutcomeRefused)
	n.expect(fsm.RaiseLevel(fsm.Level+1), fsm.OutcomeRefused)
	register("a", 9, fsm.Level+1, fsm.OutcomeApplied)
	_, err := n.Apply(n.Index()+1, n.stamp.Entry(fsm.RaiseLevel(fsm.Level+1)))
	if !errors.Is(err, fsm.ErrNewer) || n.Stats().Level != fsm.Level {
		t.Fatalf("an unknown level gave %v, and the level is %d", err, n.Stats().Level)
	}
}

func TestNewerFormatsAreRefused(t *testing.T) {
	n := newNode(t)
	newerEntry := n.stamp.Entry(fsm.Tick())
	newerEntry[0]++
	for _, entry := range [][]byte{newerEntry, n.stamp.Entry([]byte{200})} {
		if _, err := n.Apply(9, entry); !errors.Is(err, fsm.ErrNewer) {
			t.Errorf("entry %v gave %v", entry, err)
		}
	}
	records := recordsOf(t, written(t, n.Snapshot()))
	records[0][1] = fsm.Level + 1
	if err := n.Restore(bytes.NewReader(streamOf(t, records))); !errors.Is(err, fsm.ErrNewer) {
		t.Errorf("a snapshot of a newer level gave %v", err)
	}
}

func TestAFailedRestoreChangesNothing(t *testing.T) {
	n := newNode(t)
	n.check("HSET h a 1 b 2", ":2")
	stream := written(t, n.Snapshot())
	n.check("INCR n", ":1")
	want := written(t, n.Snapshot())
	records := recordsOf(t, stream)
	lastField := slices.IndexFunc(records, func(r []byte) bool { return bytes.HasSuffix(r, []byte("\x012")) })
	for name, bad := range map[string][]byte{
		"cut off":       stream[:len(stream)-1],
		"no records":    streamOf(t, nil),
		"no head":       streamOf(t, records[1:]),
		"missing field": streamOf(t, slices.Delete(slices.Clone(records), lastField, lastField+1)),
	} {
		if err := n.Restore(bytes.NewReader(bad)); !errors.Is(err, snapshot.ErrDamaged) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	if !bytes.Equal(written(t, n.Snapshot()), want) {
		t.Fatal("the state changed")
	}
}

func TestWatchesEndWithTheirOwner(t *testing.T) {
	n := newNode(t)
	watch := func(id uint64) {
		r := &fsm.Request{}
		r.AddWatch(id, words("k"))
		n.execute(r)
	}
	exec := func(id uint64, watchCommands int, want string) {
		t.Helper()
		r := &fsm.Request{}
		r.AddTransaction(transaction(), id, watchCommands)
		if got := render(n.execute(r).Replies); got != want {
			t.Fatalf("EXEC of watch %d gave %s, want %s", id, got, want)
		}
	}
	for id := range uint64(4) {
		watch(id + 1)
	}
	n.sequence++
	n.propose(fsm.Batch{Origin: testOrigin, Sequence: n.sequence, Released: []uint64{1}}.Encode())
	exec(1, 1, "nil-array")
	exec(2, 2, "nil-array")
	exec(3, 1, "[]")
	exec(3, 1, "nil-array")
	if withoutMembers := restored(t, written(t, n.Snapshot().WithoutMembers())); withoutMembers.Stats().Watches != 0 || n.Stats().Watches != 1 {
		t.Fatalf("watches: %d without members, %d with", withoutMembers.Stats().Watches, n.Stats().Watches)
	}
	n.propose(registration("a", 2, 8).Encode())
	if n.Stats().Watches != 0 {
		t.Fatal("a watch outlived its origin")
	}
}

func TestDataOutlivesItsMembers(t *testing.T) {
	n := newNode(t)
	n.check("ONCE e INCR n", ":1")
	n.Machine = restored(t, written(t, n.Snapshot().WithoutMembers()))
	n.expect(n.batch(), fsm.OutcomeUnknownOrigin)
	r := registration("new", 1, testOrigin)
	r.Seed[0]++
	n.expect(r.Encode(), fsm.OutcomeApplied)
	n.check("ONCE e INCR n", ":1")
	n.check("INCR n", ":2")
}
