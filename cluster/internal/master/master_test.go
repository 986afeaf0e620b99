package master

import (
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

// viewOf is what the new leader "a" sees of the master "b".
func viewOf(master members.Member) members.View {
	master.Member = fsm.Member{ID: "b"}
	master.Report.Level, master.Suffrage = fsm.Level, members.Voter
	third := members.Report{NodeID: "c", ClusterID: "x", Level: fsm.Level, Master: members.Master{ID: "b", Term: 2}}
	return members.View{
		Self:  members.Report{NodeID: "a", ClusterID: "x", Leader: "a", Term: 3, CaughtUp: true},
		Peers: []members.Peer{{Report: third}},
		Members: []members.Member{
			master,
			{Member: fsm.Member{ID: "a"}, Suffrage: members.Voter, Live: true, Report: members.Report{Serving: true}},
			{Member: fsm.Member{ID: "c"}, Suffrage: members.Voter, Live: true, Report: third},
		},
	}
}

func TestTheMasterChangesOnlyWhenItMust(t *testing.T) {
	d := timing.Default()
	for name, c := range map[string]struct {
		master      members.Member
		soon, later string
	}{
		"it serves":         {members.Member{Report: members.Report{Serving: true}}, "b", "b"},
		"it is catching up": {members.Member{}, "b", "a"},
		"it is dead":        {members.Member{Refusing: true}, "a", "a"},
		"it is long silent": {members.Member{SilentFor: d.Gone}, "a", "a"},
		"it is stopping":    {members.Member{Report: members.Report{Draining: true}}, "a", "a"},
	} {
		synctest.Test(t, func(t *testing.T) {
			chooser := New(d)
			for _, want := range []string{c.soon, c.later} {
				if chooser.Observe(viewOf(c.master)); chooser.ID("a", 0) != want {
					t.Errorf("%s: the master is %q, want %q", name, chooser.ID("a", 0), want)
				}
				time.Sleep(d.Master + d.Round)
			}
		})
	}
}

func TestALeaderThatIsCutOffLeavesTheMasterAlone(t *testing.T) {
	d := timing.Default()
	chooser := New(d)
	chooser.Observe(viewOf(members.Member{Report: members.Report{Serving: true}}))
	view := viewOf(members.Member{SilentFor: d.Master + d.Round})
	view.Peers, view.Members[2].Live = nil, false
	if chooser.Observe(view); chooser.ID("a", 0) != "b" {
		t.Errorf("before its lease ran out, it made %q master", chooser.ID("a", 0))
	}
}

func TestANodeWithoutAQuorumTakesItsPeersWordAndNeverNamesItself(t *testing.T) {
	chooser, view := New(timing.Default()), viewOf(members.Member{Refusing: true})
	chooser.Observe(view)
	if chooser.ID("a", time.Second) != "a" || chooser.ID("a", time.Minute) != "" {
		t.Error("it names itself through an election, and no longer")
	}
	view.Self.Leader, view.Peers[0].Master = "", members.Master{ID: "c", Term: 4}
	if chooser.Observe(view); chooser.ID("a", time.Minute) != "c" {
		t.Errorf("the master is %q", chooser.ID("a", time.Minute))
	}
}
