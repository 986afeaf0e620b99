package turns

import (
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

func TestMembersThatAreDueTogetherGoOneAfterTheOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, ids := timing.Default(), []string{"a", "b", "c"}
		waiting := map[string]*Turns{"a": New(d), "b": New(d), "c": New(d)}
		for _, line := range waiting {
			if line.Ask() {
				t.Error("it goes before it can have heard of the others")
			}
		}
		for _, next := range ids {
			time.Sleep(time.Second)
			var view members.View
			for id, line := range waiting {
				member := members.Member{Member: fsm.Member{ID: id}}
				line.Describe(&member.Report, nil)
				view.Members = append(view.Members, member)
			}
			for id, line := range waiting {
				view.Self.NodeID = id
				if line.Observe(view); line.Ask() != (id == next) {
					t.Errorf("in the turn of %s, %s is wrong about its own", next, id)
				}
			}
			waiting[next].Done()
			delete(waiting, next)
		}
	})
}
