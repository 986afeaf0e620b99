package fsm_test

import (
	"bytes"
	"slices"
	"strings"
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

func TestTheLevelCanBeAskedFor(t *testing.T) {
	query := request()
	query.AddLevelQuery()
	for want, n := range map[int]*node{1: newLevel1Node(t), fsm.Level: newNode(t)} {
		if got := fsm.ParseLevel(n.execute(query).Replies); got != want {
			t.Errorf("level %d is told as %d", want, got)
		}
	}
}

func TestScriptsAreCompiledAgainWhenTheLevelRises(t *testing.T) {
	const (
		refused = `return "\300"`
		changed = `return type(tonumber('nan(1)'))`
		nested  = `return loadstring('return 0x1p4')()`
	)
	var streams [][]byte
	for _, restarts := range []struct{ before, after bool }{{}, {true, false}, {false, true}, {true, true}} {
		n := newLevel1Node(t)
		load := func(source string) string { return strings.Trim(n.do("SCRIPT", "LOAD", source), `"`) }
		refusedSHA, changedSHA, nestedSHA := load(refused), load(changed), load(nested)
		n.check("EVAL 'return 1or 2' 0", ":1")
		n.check("EVALSHA "+refusedSHA+" 0", `","`)
		n.check("EVALSHA "+changedSHA+" 0", `"nil"`)
		n.check("EVALSHA "+nestedSHA+" 0", "-ERR")
		if restarts.before {
			n.restart()
		}
		earlier := n.Snapshot()
		n.expect(fsm.RaiseLevel(2), fsm.OutcomeApplied)
		if restarts.after {
			n.restart()
		}
		if now, then := n.Stats().Scripts, restored(t, written(t, earlier)).Stats().Scripts; now != 2 || then != 4 {
			t.Fatalf("%d scripts are cached, and %d in a snapshot from before", now, then)
		}
		n.check("EVALSHA "+refusedSHA+" 0", "-NOSCRIPT")
		n.check("EVALSHA "+changedSHA+" 0", `"number"`)
		n.check("EVALSHA "+nestedSHA+" 0", ":16")
		n.check("EVAL '"+refused+"' 0", "-ERR Error compiling script (new function): user_script:1: escape sequence too large")
		if streams = append(streams, written(t, n.Snapshot())); !bytes.Equal(streams[0], streams[len(streams)-1]) {
			t.Errorf("restarts %+v gave another state", restarts)
		}
	}
}
