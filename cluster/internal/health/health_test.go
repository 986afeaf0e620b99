package health

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/leadership"
	"tally/cluster/internal/members"
	"tally/cluster/internal/peers"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

// A scene is the node "a" among voters whose reports the test writes.
type scene struct {
	*Health
	leader  string
	voters  []string
	others  map[string]*members.Report
	machine *fsm.Machine
	stuck   []string // those that apply no more
}

func (s *scene) Leader() (string, uint64)         { return s.leader, 2 }
func (s *scene) Stalled() bool                    { return false }
func (s *scene) LastContact(string) peers.Contact { return peers.Contact{} }
func (s *scene) Configuration() members.Configuration {
	return members.Configuration{Index: 1, Voters: s.voters}
}
func (s *scene) LatestConfiguration() members.Configuration { return s.Configuration() }
func (s *scene) Describe(self *members.Report, _ []members.Peer) {
	self.Master.ID = s.leader
}

func (s *scene) Live() (live []members.Peer) {
	for _, id := range s.voters {
		if report := s.others[id]; report != nil {
			live = append(live, members.Peer{Report: *report, At: time.Now()})
		}
	}
	return live
}

func (s *scene) apply(proposal []byte) {
	_, _ = s.machine.Apply(s.machine.Index()+1, fsm.Stamp{}.Entry(proposal))
}

// pass lets time go by, with an entry in each round.
func (s *scene) pass(d time.Duration) members.View {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(s.config.Timing.Round) {
		next := s.machine.Index() + 1
		if !slices.Contains(s.stuck, "a") {
			s.apply(fsm.Tick())
		}
		for id, report := range s.others {
			if !slices.Contains(s.stuck, id) {
				report.Index = max(next, report.Index+1)
			}
		}
		s.Observe()
	}
	return s.View()
}

func inScene(t *testing.T, leader string, voters []string, test func(t *testing.T, s *scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{leader: leader, voters: voters, others: map[string]*members.Report{}, machine: fsm.New()}
		report := func(id string) members.Report {
			return members.Report{NodeID: id, Name: id, ClusterID: "x", Boot: 1, Level: fsm.Level, Running: true}
		}
		for i, id := range voters {
			s.apply(fsm.Registration{Member: fsm.Member{ID: id, Name: id, Boot: 1, Level: fsm.Level, Joins: true}, Origin: uint64(i + 1)}.Encode())
			if other := report(id); id != "a" {
				other.Leader, other.Term, other.CaughtUp, other.Serving, other.Reaches, other.Configuration = leader, 2, true, true, voters, s.Configuration()
				s.others[id] = &other
			}
		}
		leaders := leadership.New(t.Context())
		leaders.Follow(leader, 2)
		leaders.Current().Establish()
		s.Health = New(Config{
			Self: func() members.Report { return report("a") }, Parts: []Describer{s}, Peers: s, Raft: s, Machine: s.machine,
			Leadership: leaders, Registered: func() bool { return true }, Timing: timing.Default(),
		})
		s.pass(time.Second)
		test(t, s)
	})
}

func TestFailuresTolerated(t *testing.T) {
	three, five := []string{"a", "b", "c"}, []string{"a", "b", "c", "d", "e"}
	for name, c := range map[string]struct {
		voters        []string
		fault         func(*scene)
		tolerated     int
		refusesWrites bool
	}{
		"all is well":                 {three, func(*scene) {}, 1, false},
		"a follower is down":          {five, func(s *scene) { delete(s.others, "b") }, 1, false},
		"its disk is frozen":          {three, func(s *scene) { s.stuck = []string{"b"} }, 0, false},
		"it is stopping":              {three, func(s *scene) { s.others["b"].Draining = true }, 0, false},
		"followers can't talk":        {three, func(s *scene) { s.others["b"].Reaches = []string{"a"} }, 0, false},
		"one of five reaches no more": {five, func(s *scene) { s.others["b"].Reaches = []string{"a"} }, 1, false},
		"it was set back":             {three, func(s *scene) { s.others["b"].Configuration.Index = 0 }, 0, false},
		"it is short of disk":         {three, func(s *scene) { s.others["b"].DiskLow = true }, 0, false},
		"and the other is frozen":     {three, func(s *scene) { s.others["b"].DiskLow, s.stuck = true, []string{"c"} }, 0, true},
		"both are short":              {three, func(s *scene) { s.others["b"].DiskLow, s.others["c"].DiskLow = true, true }, 0, true},
	} {
		inScene(t, "a", c.voters, func(t *testing.T, s *scene) {
			c.fault(s)
			if got := s.pass(s.config.Timing.CaughtUp + s.config.Timing.Probe).Verdict; got.FailuresTolerated != c.tolerated || got.RefusesWrites != c.refusesWrites {
				t.Errorf("%s: %+v", name, got)
			}
		})
	}
}

func TestAFollowerRepeatsTheLeadersVerdict(t *testing.T) {
	inScene(t, "b", []string{"a", "b", "c"}, func(t *testing.T, s *scene) {
		if view := s.View(); view.Verdict.FailuresTolerated != 0 || view.Self.Serving {
			t.Errorf("before the leader counts on it: %+v, serving %t", view.Verdict, view.Self.Serving)
		}
		s.others["b"].Verdict = members.Verdict{CaughtUp: s.voters, FailuresTolerated: 1}
		if view := s.pass(time.Second); view.Verdict.FailuresTolerated != 1 || !view.Self.Serving {
			t.Errorf("then: %+v, serving %t", view.Verdict, view.Self.Serving)
		}
		delete(s.others, "b")
		if view := s.View(); view.Verdict.FailuresTolerated != 0 || view.Self.Serving {
			t.Errorf("out of its reach: %+v, serving %t", view.Verdict, view.Self.Serving)
		}
	})
}

func TestOneEntryBehindIsNotCaughtUpIfItTakesSeconds(t *testing.T) {
	inScene(t, "b", []string{"a", "b", "c"}, func(t *testing.T, s *scene) {
		s.stuck = s.voters
		s.others["b"].Index++
		if !s.pass(s.config.Timing.Probe).Self.CaughtUp {
			t.Error("a moment behind, it is not caught up")
		}
		if s.pass(s.config.Timing.CaughtUp).Self.CaughtUp {
			t.Error("long behind, it is caught up")
		}
	})
}

func TestWarningsNameTheMemberAndTheRemedy(t *testing.T) {
	inScene(t, "a", []string{"a", "b", "c"}, func(t *testing.T, s *scene) {
		if got := Warnings(s.View()); len(got) > 0 {
			t.Errorf("a sound cluster: %q", got)
		}
		s.others["b"].Configuration.Index, s.others["c"].ForeignJoins = 0, []string{"old:7946"}
		view := s.View()
		view.Members[2].Level = 1
		view.Members = append(view.Members, members.Member{Member: fsm.Member{ID: "dead-founder"}, Gone: true}, members.Member{Member: fsm.Member{ID: "starting"}})
		got := strings.Join(Warnings(view), "\n") + "\n"
		for _, want := range []string{"b holds an older configuration", "old:7946 of c leads to another cluster", "feature level 1 until these members are upgraded or removed: c, dead-founder\n"} {
			if !strings.Contains(got, want) {
				t.Errorf("%q is not in %q", want, got)
			}
		}
		view.Level = fsm.Level
		if got := strings.Join(Warnings(view), "\n"); strings.Contains(got, "feature level") {
			t.Errorf("at the highest level: %q", got)
		}
	})
}
