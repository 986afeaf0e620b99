package fsm_test

import (
	"bytes"
	"slices"
	"testing"

	"tally/fsm"
)

func firstStep(r *fsm.Request) fsm.Step { return slices.Collect(r.Steps())[0] }

func TestCertainGrowthIsRefusedWithTheSameReply(t *testing.T) {
	n := newNode(t)
	n.stamp.DiskLow = true
	certain := 0
	for _, cmd := range fsm.Commands() {
		args := append(words(cmd.Name()), slices.Repeat(words("1"), max(cmd.Arity(), -cmd.Arity())-1)...)
		var alone, wrapped fsm.Request
		var queued fsm.Transaction
		alone.Add(args)
		queued.Add(args)
		wrapped.AddTransaction(&queued, 0, 0)
		for _, r := range []*fsm.Request{&alone, &wrapped} {
			step, replies := firstStep(r), n.execute(r).Replies
			refused := bytes.Equal(replies, step.AppendDiskRefusal(nil))
			switch growth := step.Growth(); {
			case growth == fsm.GrowthCertain && !refused, growth == fsm.GrowthNone && refused && cmd.Name() != "seal":
				t.Errorf("%s has growth %d and got %q", cmd.Name(), growth, replies)
			case growth == fsm.GrowthCertain:
				certain++
			}
		}
	}
	if certain == 0 {
		t.Error("nothing grows")
	}
}

func TestAProbeTellsKnownIDsFromNewOnesAndChangesNothing(t *testing.T) {
	for _, n := range []*node{newLevel1Node(t), newNode(t)} {
		n.check("ONCE known INCR n", ":1")
		for _, test := range []struct {
			id      string
			diskLow bool
			want    fsm.OnceVerdict
		}{{"new", false, fsm.OnceNotShort}, {"known", false, fsm.OnceNotShort}, {"known", true, fsm.OnceKnown}, {"new", true, fsm.OnceNew}} {
			n.stamp.DiskLow = test.diskLow
			var probe fsm.Request
			probe.AddOnceProbe(firstStep(request("ONCE " + test.id + " INCR n")))
			if got := fsm.ReadOnceProbe(n.execute(&probe).Replies); got != test.want {
				t.Errorf("%+v: got %d", test, got)
			}
		}
		n.stamp.DiskLow = false
		n.check("ONCE new INCR n", ":2")
	}
}

func TestAReplicaRepeatsOnlyOnceItHasCaughtUp(t *testing.T) {
	n := newNode(t)
	n.check("ONCE id INCR n", ":1")
	repeat := func(sequence uint64, line string) string {
		answer, ok := n.Repeat(fsm.Batch{Origin: testOrigin, Sequence: sequence, Requests: []*fsm.Request{request(line)}}.Encode())
		if !ok {
			return "declined"
		}
		result, err := fsm.DecodeResult(answer)
		if err != nil {
			t.Fatal(err)
		}
		return string(result.Responses[0].Replies[:2])
	}
	got := []string{repeat(n.sequence, "ONCE id INCR n"), repeat(n.sequence+1, "ONCE id INCR n"), repeat(n.sequence, "DEL n"), repeat(n.sequence, "ONCE new DEL n")}
	if want := []string{":1", "declined", "declined", "-O"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if result := n.propose(n.batch(request("GET n"))); len(result.Responses) != 1 || render(result.Responses[0].Replies) != `"1"` {
		t.Errorf("a repeat left something behind for the next entry: %+v", result)
	}
}
