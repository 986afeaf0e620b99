package members

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"tally/fsm"
)

func fresh(id string, sees ...string) Report {
	return Report{NodeID: id, Name: id, Joins: true, Expect: 3, Running: true, Sees: sees}
}

func inCluster(id, cluster, leader string, names ...string) Report {
	r := Report{NodeID: id, Name: id, ClusterID: cluster, Leader: leader, Joins: true, Running: true, Boot: 5}
	for _, name := range names {
		r.Members = append(r.Members, Listed{ID: name, Name: name, Boot: 5})
	}
	return r
}

func with(r Report, change func(*Report)) Report { change(&r); return r }

func peersOf(reports ...Report) (peers []Peer) {
	for _, r := range reports {
		peers = append(peers, Peer{Report: r, Gossiped: true})
	}
	return peers
}

func TestForm(t *testing.T) {
	all := []string{"a", "b", "c"}
	founded := found(all).ClusterID
	founder := with(inCluster("b", founded, ""), func(r *Report) { r.Founders = all })
	restored := with(inCluster("c", "new", "c"), func(r *Report) { r.Refounded = true })
	for name, c := range map[string]struct {
		peers    []Report
		cluster  string
		founders []string
	}{
		"three agree":                {[]Report{fresh("b", all...), fresh("c", all...)}, founded, all},
		"two are too few":            {peers: []Report{fresh("b", "a", "b")}},
		"four are too many":          {peers: []Report{fresh("b", all...), fresh("c", all...), fresh("d", all...)}},
		"one sees another set":       {peers: []Report{fresh("b", all...), fresh("c", "b", "c", "d")}},
		"one expects another number": {peers: []Report{fresh("b", all...), with(fresh("c", all...), func(r *Report) { r.Expect = 5 })}},
		"a node has state":           {peers: []Report{fresh("b", all...), fresh("c", all...), inCluster("d", "x", "")}},
		"a founder's set is adopted": {[]Report{founder}, founded, all},
		"a led cluster is joined":    {[]Report{inCluster("b", "x", "b"), inCluster("c", "y", "")}, "x", nil},
		"two led clusters":           {peers: []Report{inCluster("b", "x", "b"), inCluster("c", "y", "c")}},
		"the restored one wins":      {[]Report{inCluster("b", "old", "b"), restored}, "new", nil},
	} {
		got := Form(fresh("a"), peersOf(c.peers...))
		if got.ClusterID != c.cluster || !slices.Equal(got.Founders, c.founders) || (got.Waiting == "") == (c.cluster == "") {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestObjection(t *testing.T) {
	member := inCluster("a", "x", "b", "a", "b", "c")
	starting := with(member, func(r *Report) { r.Running, r.Leader = false, "" })
	wiped := Report{NodeID: "a2", Name: "a", ClusterID: "lone", Leader: "a2", Founders: []string{"a2"}, Running: true, Members: []Listed{{ID: "a2", Name: "a"}}}
	fellow, stranger := inCluster("b", "x", "b", "a", "b", "c"), inCluster("s", "y", "s", "s")
	for name, c := range map[string]struct {
		self  Report
		peers []Report
		want  string
	}{
		"all is well":                    {member, []Report{fellow}, ""},
		"a copy starts":                  {starting, []Report{member}, "is a copy"},
		"the original goes on":           {member, []Report{starting}, ""},
		"an old copy":                    {with(starting, func(r *Report) { r.Boot = 4 }), []Report{fellow}, "old copy"},
		"removed":                        {member, []Report{with(fellow, func(r *Report) { r.AskerRemoved = true })}, "removed"},
		"a newcomer with a live name":    {fresh("b2"), []Report{with(fellow, func(r *Report) { r.Name = "b2" })}, "is held"},
		"a newcomer with a dead name":    {with(fresh("c2"), func(r *Report) { r.Name = "c" }), []Report{fellow}, ""},
		"a wiped founder":                {wiped, []Report{fellow}, "second one"},
		"one with --bootstrap-expect 1":  {with(wiped, func(r *Report) { r.Joins, r.Expect = true, 1 }), []Report{fellow}, "second one"},
		"its old cluster starts again":   {with(starting, func(r *Report) { r.NodeID, r.Name = "b", "b" }), []Report{wiped}, ""},
		"its old cluster goes on":        {with(fellow, func(r *Report) { r.Leader = "" }), []Report{wiped}, ""},
		"a restored node goes on":        {with(wiped, func(r *Report) { r.Refounded = true }), []Report{fellow}, ""},
		"a directory of another cluster": {starting, []Report{stranger}, "another cluster"},
		"a stranger beside fellows":      {starting, []Report{fellow, stranger}, ""},
	} {
		err := Objection(c.self, peersOf(c.peers...))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func voter(id string) Member {
	return Member{Member: fsm.Member{ID: id, Name: id, Role: fsm.RoleVoter, Level: 1}, Registered: true, Seat: SeatVoter, Live: true, Report: Report{CaughtUp: true, Serving: true}}
}

func dead(m Member) Member {
	m.Live, m.Gone, m.Report = false, true, Report{}
	return m
}

func wanting(m Member, role fsm.Role) Member { m.Role = role; return m }

// settle takes the planned steps until there are none, and lists them.
func settle(v View) (steps []string) {
	for action := v.Next(); action.Step != StepNone && len(steps) < 20; action = v.Next() {
		at := max(0, slices.IndexFunc(v.Members, func(m Member) bool { return m.ID == action.Member.ID }))
		member := &v.Members[at]
		var word string
		switch action.Step {
		case StepSeat:
			member.Seat, word = SeatNonVoter, "seat"
		case StepDemote:
			member.Seat, word = SeatNonVoter, "demote"
		case StepPromote:
			member.Seat, word = SeatVoter, "promote"
		case StepUnseat:
			member.Seat, word = SeatNone, "unseat"
		case StepReplace:
			member.Role, word = fsm.RoleLeaving, "retire"
		case StepInherit:
			member.Role, word = fsm.RoleNonVoter, "inherit"
		case StepHandOver:
			v.Leader, word = member.ID, "lead"
		case StepForget:
			v.Members, word = slices.Delete(v.Members, at, at+1), "forget"
		default:
			v.Level, word = action.Level, "raise"
		}
		steps = append(steps, strings.TrimSpace(word+" "+action.Member.ID))
	}
	return steps
}

func TestPlan(t *testing.T) {
	a, b, c := voter("a"), voter("b"), voter("c")
	heir := voter("c2")
	heir.Name, heir.Seat = "c", SeatNone
	behind := heir
	behind.Report.CaughtUp = false
	bystander := dead(wanting(c, fsm.RoleNonVoter))
	bystander.Seat = SeatNonVoter
	upgraded := func(m Member) Member { m.Level = 2; return m }
	for name, test := range map[string]struct {
		members []Member
		want    string
	}{
		"a dead voter stays":               {[]Member{a, b, dead(c)}, ""},
		"a lost volume":                    {[]Member{a, b, dead(c), heir}, "seat c2, retire c, unseat c, forget c, promote c2"},
		"nothing goes before it caught up": {[]Member{a, b, dead(c), behind}, "seat c2"},
		"a live namesake is not replaced":  {[]Member{a, b, c, heir}, "seat c2"},
		"a non-voter's heir gets no vote":  {[]Member{a, b, bystander, heir}, "seat c2, inherit c2, retire c, unseat c, forget c"},
		"the leader leaves":                {[]Member{wanting(a, fsm.RoleLeaving), b, c}, "lead b, unseat a, forget a"},
		"a demotion":                       {[]Member{a, wanting(b, fsm.RoleNonVoter), c}, "demote b"},
		"no step costs the quorum":         {[]Member{a, wanting(b, fsm.RoleLeaving), dead(c)}, ""},
		"the level waits for every member": {[]Member{upgraded(a), upgraded(b), dead(c)}, ""},
		"the level rises when all have it": {[]Member{upgraded(a), upgraded(b), upgraded(c)}, "raise"},
	} {
		if got := strings.Join(settle(View{Leader: "a", Level: 1, Members: test.members}), ", "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestCanSpare(t *testing.T) {
	view := View{Members: []Member{voter("a"), voter("b"), dead(voter("c"))}}
	if err := view.CanSpare(view.Members[2]); err != nil {
		t.Errorf("the dead voter: %v", err)
	}
	if view.CanSpare(view.Members[1]) == nil || (View{Members: view.Members[:1]}).CanSpare(view.Members[0]) == nil {
		t.Error("spared a vote that the quorum needs")
	}
}

func TestAClashOfNamesBetweenMembersCountsOnlyIfItLasts(t *testing.T) {
	replacement := with(inCluster("a2", "x", "b"), func(r *Report) { r.Name, r.StartedMs = "a", 2 })
	replaced := peersOf(with(inCluster("a", "x", ""), func(r *Report) { r.StartedMs = 1 }))
	var objector Objector
	for _, lastRound := range []struct {
		peers []Peer
		want  error
	}{{nil, nil}, {replaced, ErrNameTaken}} {
		for round := 1; round < clashPatience; round++ {
			if err := objector.Round(replacement, replaced); err != nil {
				t.Fatalf("round %d: %v", round, err)
			}
		}
		if err := objector.Round(replacement, lastRound.peers); !errors.Is(err, lastRound.want) {
			t.Errorf("got %v, want %v", err, lastRound.want)
		}
	}
	newcomer := with(fresh("a3"), func(r *Report) { r.Name = "a" })
	if err := new(Objector).Round(newcomer, replaced); !errors.Is(err, ErrNameTaken) {
		t.Errorf("a newcomer got %v", err)
	}
}
