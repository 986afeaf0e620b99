package membership

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

func voter(id string) members.Member {
	return members.Member{Member: fsm.Member{ID: id, Name: id, Role: fsm.RoleVoter, Level: 1}, Registered: true, Suffrage: members.Voter, Live: true, CaughtUp: true}
}

func dead(m members.Member) members.Member {
	m.Live, m.Gone, m.CaughtUp = false, true, false
	return m
}

func wanting(m members.Member, role fsm.Role) members.Member { m.Role = role; return m }

// settle takes the planned steps until there are none, and lists them.
func settle(v plan) (steps []string) {
	for action := v.next(); action.step != stepNone && len(steps) < 20; action = v.next() {
		at := max(0, slices.IndexFunc(v.Members, func(m members.Member) bool { return m.ID == action.member.ID }))
		member := &v.Members[at]
		var word string
		switch action.step {
		case stepAddNonVoter:
			member.Suffrage, word = members.NonVoter, "add"
		case stepDemote:
			member.Suffrage, word = members.NonVoter, "demote"
		case stepPromote:
			member.Suffrage, word = members.Voter, "promote"
		case stepRemove:
			if member.Suffrage, word = members.Absent, "remove"; !member.Registered {
				v.Members = slices.Delete(v.Members, at, at+1)
			}
		case stepReplace:
			member.Role, word = fsm.RoleLeaving, "retire"
		case stepInherit:
			member.Role, word = fsm.RoleNonVoter, "inherit"
		case stepHandOver:
			v.Self.NodeID, word = member.ID, "lead"
		case stepForget:
			v.Members, word = slices.Delete(v.Members, at, at+1), "forget"
		case stepMend:
			member.SetBack, word = false, "mend"
		default:
			v.Level, word = v.CommonLevel(), "raise"
		}
		steps = append(steps, strings.TrimSpace(word+" "+action.member.ID))
	}
	return steps
}

func TestPlan(t *testing.T) {
	a, b, c := voter("a"), voter("b"), voter("c")
	heir := voter("c2")
	heir.Name, heir.Suffrage = "c", members.Absent
	behind := heir
	behind.CaughtUp = false
	bystander := dead(wanting(c, fsm.RoleNonVoter))
	bystander.Suffrage = members.NonVoter
	upgraded := func(m members.Member) members.Member { m.Level = 2; return m }
	short, setBack, frozen := a, a, c
	short.Report.DiskLow, setBack.SetBack, frozen.CaughtUp = true, true, false
	nameless := dead(members.Member{Member: fsm.Member{ID: "c", Role: fsm.RoleVoter}, Suffrage: members.Voter})
	justSilent, lagging := nameless, b
	justSilent.Gone, lagging.CaughtUp = false, false
	for name, test := range map[string]struct {
		members []members.Member
		want    string
	}{
		"a dead voter stays":                      {[]members.Member{a, b, dead(c)}, ""},
		"a lost volume":                           {[]members.Member{a, b, dead(c), heir}, "add c2, retire c, remove c, forget c, promote c2"},
		"nothing goes before it caught up":        {[]members.Member{a, b, dead(c), behind}, "add c2"},
		"a founder may only be restarting":        {[]members.Member{a, b, justSilent, heir}, "add c2"},
		"one that never registered gives way":     {[]members.Member{a, b, nameless, heir}, "add c2, remove c, promote c2"},
		"the newcomer waits until it can go":      {[]members.Member{a, lagging, nameless, heir}, "add c2"},
		"a live namesake is not replaced":         {[]members.Member{a, b, c, heir}, "add c2"},
		"a non-voter's heir gets no vote":         {[]members.Member{a, b, bystander, heir}, "add c2, inherit c2, retire c, remove c, forget c"},
		"the leader leaves":                       {[]members.Member{wanting(a, fsm.RoleLeaving), b, c}, "lead b, remove a, forget a"},
		"a demotion":                              {[]members.Member{a, wanting(b, fsm.RoleNonVoter), c}, "demote b"},
		"no step costs the quorum":                {[]members.Member{a, wanting(b, fsm.RoleLeaving), dead(c)}, ""},
		"nor does one beside a frozen disk":       {[]members.Member{a, wanting(b, fsm.RoleLeaving), frozen}, ""},
		"a leader that is short of disk":          {[]members.Member{short, b, c}, "lead b"},
		"it hands over only to one that keeps up": {[]members.Member{short, frozen}, ""},
		"a leader that was set back":              {[]members.Member{setBack, b, c}, "lead b, mend a"},
		"it builds nothing on that":               {[]members.Member{setBack, frozen, heir}, ""},
		"the level waits for every member":        {[]members.Member{upgraded(a), upgraded(b), dead(c)}, ""},
		"the level rises when all have it":        {[]members.Member{upgraded(a), upgraded(b), upgraded(c)}, "raise"},
	} {
		if got := strings.Join(settle(planOf(test.members...)), ", "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestALeaderThatRefusesWritesHandsOverToAVoterThatReachesMoreRoom(t *testing.T) {
	short, cutOff := voter("c"), dead(voter("d"))
	short.Report.DiskLow = true
	frozen, justSilent, crashed := voter("d"), cutOff, cutOff
	frozen.CaughtUp, justSilent.Gone, crashed.Refusing = false, false, true
	for name, test := range map[string]struct {
		d    members.Member
		room []string
		want step
	}{
		"it reaches one that the leader doesn't": {cutOff, []string{"a", "d"}, stepHandOver},
		"that one has no room either":            {cutOff, []string{"a"}, stepNone},
		"it has yet to see a disk run low":       {cutOff, []string{"a", "c"}, stepNone},
		"it has yet to see a voter go silent":    {justSilent, []string{"a", "d"}, stepNone},
		"it has yet to see a crash":              {crashed, []string{"a", "d"}, stepNone},
		"the one that both reach is frozen":      {frozen, []string{"a", "d"}, stepNone},
	} {
		for _, unestablished := range []bool{false, true} {
			bridge := voter("b")
			bridge.Report.ReachesRoom, bridge.CaughtUp = test.room, !unestablished
			p := planOf(voter("a"), bridge, short, test.d, dead(voter("e")))
			p.Verdict.RefusesWrites, p.unestablished = true, unestablished
			if got := p.next(); got.step != test.want || got.step == stepHandOver && got.member.ID != "b" {
				t.Errorf("%s: %q for %q", name, got.step, got.member.ID)
			}
		}
	}
}

func TestALeaderChangesNoMemberBeforeItHasCommitted(t *testing.T) {
	p := planOf(voter("a"), wanting(voter("b"), fsm.RoleNonVoter), voter("c"))
	if p.unestablished = true; p.next().step != stepNone {
		t.Errorf("it plans %q", p.next().step)
	}
}

func TestCanSpare(t *testing.T) {
	view := planOf(voter("a"), voter("b"), dead(voter("c")))
	if err := view.canSpare(view.Members[2]); err != nil {
		t.Errorf("the dead voter: %v", err)
	}
	if view.canSpare(view.Members[1]) == nil || planOf(view.Members[0]).canSpare(view.Members[0]) == nil {
		t.Error("spared a vote that the quorum needs")
	}
}

func planOf(all ...members.Member) plan {
	return plan{View: members.View{Self: members.Report{NodeID: "a"}, Level: 1, Members: all}}
}

type established struct{ Leader }

func (established) Established() bool { return true }

func TestAHandOverWaitsAMomentForAMemberToShowThatItIsCaughtUp(t *testing.T) {
	for _, id := range []string{"", "b"} {
		for reportsAfter, want := range map[time.Duration]bool{200 * time.Millisecond: true, time.Hour: false} {
			synctest.Test(t, func(t *testing.T) {
				started := time.Now()
				c := NewChanger(Config{Leader: established{}, Timing: timing.Default(), View: func() members.View {
					view := planOf(voter("a"), voter("b")).View
					if view.Self.Index = 7; time.Since(started) >= reportsAfter {
						view.Members[1].Report.Index = 7
					}
					return view
				}})
				if _, found := c.awaitHeir(t.Context(), id); found != want || time.Since(started) > c.Timing.Stop {
					t.Errorf("for %q, reporting after %s: found is %t after %s", id, reportsAfter, found, time.Since(started))
				}
			})
		}
	}
}

func TestALateCopyOfAChangeUndoesNoLaterOne(t *testing.T) {
	c := NewChanger(Config{Timing: timing.Default(), Machine: fsm.New()})
	if _, err := c.Machine.Apply(1, fsm.Stamp{TimeMs: 60_000}.Entry(fsm.Tick())); err != nil {
		t.Fatal(err)
	}
	c.latest = Change{MemberID: "b", AskedMs: 59_000}
	for asked, late := range map[Change]bool{
		{MemberID: "b", AskedMs: 59_000}: false,
		{MemberID: "b", AskedMs: 58_000}: true,
		{MemberID: "c", AskedMs: 58_000}: false,
		{MemberID: "c", AskedMs: 40_000}: true,
		{MemberID: "b"}:                  false,
	} {
		if c.late(asked) != late {
			t.Errorf("%+v: late is %t", asked, !late)
		}
	}
}
