package fsm_test

import (
	"fmt"
	"testing"

	"tally/fsm"
)

func TestAnIDFromLevel1HasNoTimeAndIsComparedByItsCommand(t *testing.T) {
	n := newLevel1Node(t)
	n.check("ONCE old EX 10 INCR n", ":1")
	n.check("ONCE new AS text INCR n", "-ERR unknown command 'AS'")
	for _, line := range []string{"RECEIPT old", "ATOMIC 2 INCR n", "SEALPREFIX n", "UNSEALPREFIX n", "SEALEDPREFIXES"} {
		n.check(line, "-ERR unknown command")
	}
	n.expect(fsm.RaiseLevel(2), fsm.OutcomeApplied)
	n.restart()
	n.check("RECEIPT old", fmt.Sprintf(`["time", nil, "deadline", :%d, "reply", :1]`, startMs+10_000))
	n.check("ONCE old AS text INCR n", ":1")
	n.check("ONCE old AS text INCR m", "-CONFLICT")
	n.stamp.TimeMs += 10_001
	n.check("ONCE old EX 1 INCR n", ":2")
	n.check("RECEIPT old", fmt.Sprintf(`["time", :%d, "deadline", :%d, "reply", :2]`, startMs+10_001, startMs+11_001))
}

func TestAReadOfAReceiptMindsItsDeadline(t *testing.T) {
	n := newNode(t)
	n.check("ONCE e EX 1 INCR n", ":1")
	for nowMs, want := range map[int64]bool{startMs + 1000: true, startMs + 1001: false} {
		if _, ok := n.Read(n.batch(request("RECEIPT e")), nowMs); ok != want {
			t.Errorf("at %d the read was answered: %t", nowMs, ok)
		}
	}
}
