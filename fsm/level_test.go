package fsm_test

import (
	"slices"
	"testing"

	"tally/fsm"
)

func TestLevel2ProposalsHaveNoEffectAtLevel1(t *testing.T) {
	n := newLevel1Node(t)
	watch := request()
	watch.AddWatch(1, words("k"))
	n.execute(watch)
	early := func(line string) []byte {
		return fsm.Batch{Origin: testOrigin, Sequence: 100, Requests: []*fsm.Request{request(line)}, Level: 2}.Encode()
	}
	n.expect(early("INCR n"), fsm.OutcomeRefused)
	n.expect(fsm.EndWatches("a"), fsm.OutcomeRefused)
	if _, ok := n.Read(early("GET n"), startMs); ok || n.Stats().Watches != 1 {
		t.Fatalf("the read was answered: %t; %d watches are left", ok, n.Stats().Watches)
	}
	n.check("INCR n", ":1")
}

func TestRelease1BatchesStayValid(t *testing.T) {
	n := newNode(t)
	r := request("INCR n", "FLUSHALL")
	r.Admin, r.User = false, "ann"
	for i, want := range []string{":1 -NOPERM User default has", ":2 -NOPERM User ann has"} {
		batch := fsm.Batch{Origin: testOrigin, Sequence: uint64(i + 1), Requests: []*fsm.Request{r}, Level: i + 1}
		if got := render(n.expect(batch.Encode(), fsm.OutcomeApplied).Responses[0].Replies); got[:len(want)] != want {
			t.Errorf("a batch of level %d gave %s, want %s", batch.Level, got, want)
		}
	}
}

func TestEndWatchesAbortsTheTransactionsOfOneMember(t *testing.T) {
	n := newNode(t)
	n.expect(registration("b", 1, 8).Encode(), fsm.OutcomeApplied)
	var sequenceOfB uint64
	throughB := func(r *fsm.Request) string {
		sequenceOfB++
		batch := fsm.Batch{Origin: 8, Sequence: sequenceOfB, Requests: []*fsm.Request{r}}
		return render(n.expect(batch.Encode(), fsm.OutcomeApplied).Responses[0].Replies)
	}
	expectWatchers := func(want ...string) {
		t.Helper()
		if got := n.Watchers(); !slices.Equal(got, want) {
			t.Fatalf("the watchers are %q, want %q", got, want)
		}
	}
	watch, exec := request(), request()
	watch.AddWatch(1, words("k"))
	watch.AddWatch(1, words("l"))
	exec.AddTransaction(transaction("INCR n"), 1, 2)

	expectWatchers()
	n.execute(watch)
	throughB(watch)
	n.restart()
	expectWatchers("a", "b")
	n.expect(fsm.EndWatches("nobody"), fsm.OutcomeRefused)
	n.expect(fsm.EndWatches("b"), fsm.OutcomeApplied)
	expectWatchers("a")
	if ofB, ofA := throughB(exec), render(n.execute(exec).Replies); ofB != render([]byte("*-1\r\n")) || ofA != render([]byte("*1\r\n:1\r\n")) {
		t.Fatalf("EXEC gave %s through b and %s through a", ofB, ofA)
	}
	expectWatchers()
}
