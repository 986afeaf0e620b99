package consensus

import (
	"testing"

	"tally/cluster/internal/members"
	"tally/fsm"
)

func viewOf(index uint64, live bool) members.View {
	return members.View{Self: members.Report{NodeID: "self"}, Members: []members.Member{
		{Member: fsm.Member{ID: "self"}},
		{Member: fsm.Member{ID: "other"}, Live: live, Report: members.Report{Index: index}},
	}}
}

func TestLogIsKeptForAMemberThatIsBehindInProportionToTheLedger(t *testing.T) {
	for name, c := range map[string]struct {
		index       uint64
		live        bool
		ledgerBytes int64
		want        uint64
	}{
		"caught up":                     {1000, true, 1e6, 900},
		"no ledger":                     {350, true, 0, 900},
		"a short absence":               {350, false, 1500, 300},
		"a long absence":                {350, false, 1300, 900},
		"absent since before the log":   {50, false, 1e6, 900},
		"catching up":                   {350, true, 400, 300},
		"being sent a snapshot":         {0, true, 1e6, 100},
		"answering, and stuck for long": {0, true, 130, 800},
	} {
		var r retention
		r.cuts = []cut{{100, 100}}
		for index := uint64(200); index <= 1000; index += 100 {
			r.add(cut{index, int64(index)}, false)
		}
		// A member that is down or has just started reports nothing.
		r.observe(viewOf(c.index, true))
		r.observe(viewOf(0, c.live))
		if got, _ := r.advance(1000, c.ledgerBytes); got != c.want || r.cuts[0].index != c.want {
			t.Errorf("%s: the log starts at %d and the cuts at %d, want %d", name, got, r.cuts[0].index, c.want)
		}
	}
}
