package remote

import (
	"encoding/json"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"tally/cmd/tally/internal/admin"
	"tally/internal/client"
	"tally/internal/reply"
)

// A moment is what node a says at one time. The zero moment is no answer at all.
type moment struct {
	index, term  uint64
	leader       string
	role, wanted string // of member b, which is gone if it has no role
}

func (m moment) reply() []byte {
	status := admin.Status{ID: "a", Name: "a", Serving: true, AppliedIndex: m.index, Term: m.term, Leader: m.leader}
	for _, member := range []admin.Member{{Name: "a", Role: "voter", WantedRole: "voter"}, {Name: "b", Role: m.role, WantedRole: m.wanted}, {Name: "c", Role: "voter"}} {
		if member.ID = member.Name; member.Name == m.leader {
			member.Role = admin.RoleLeader
		}
		if m.role != "" && m.wanted == "" { // release 1
			member.WantedRole = ""
		}
		if member.Role != "" {
			status.Members = append(status.Members, member)
		}
	}
	text, _ := json.Marshal(status)
	return reply.Bulk(nil, text)
}

// passing runs a node that accepts every request, and gives the moments in turn: before the request, just
// after it, and at each poll. The last one stays.
func passing(t *testing.T, moments ...moment) Cluster {
	var asked atomic.Int64
	return at(listen(t, func(conn net.Conn, command client.Value) bool {
		if command.String() != `["TALLY", "STATUS"]` {
			_, _ = conn.Write(reply.OK(nil))
		} else if now := moments[min(int(asked.Add(1)), len(moments))-1]; now != (moment{}) {
			_, _ = conn.Write(now.reply())
		}
		return true
	}))
}

func expectOutcome(t *testing.T, outcome Outcome, err error, want string) {
	t.Helper()
	got := outcome.Name + " is " + outcome.Role
	if err != nil {
		got = err.Error()
	}
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOutcomeOfAMemberChange(t *testing.T) {
	b := func(index uint64, role, wanted string) moment { return moment{index, 1, "a", role, wanted} }
	voter, demoted := b(1, "voter", "voter"), b(1, "non-voter", "non-voter")
	demoting, promoting := b(5, "voter", "non-voter"), b(5, "joining", "voter")
	for name, c := range map[string]struct {
		change  Change
		moments []moment
		want    string
	}{
		"demotion":                 {Demote, []moment{voter, demoting, demoting, b(6, "non-voter", "non-voter")}, "b is non-voter"},
		"demotion, then promotion": {Demote, []moment{voter, demoting, b(6, "voter", "voter")}, `overtaken by a later change, which made its wanted role "voter"`},
		"demotion, then leaving":   {Demote, []moment{voter, demoting, b(6, "leaving", "removed")}, `wanted role "removed"`},
		"demotion, then gone":      {Demote, []moment{voter, demoting, b(9, "", "")}, `wanted role "removed"`},
		"a node that lags":         {Demote, []moment{voter, demoting, b(4, "voter", "voter"), b(6, "non-voter", "non-voter")}, "b is non-voter"},
		"an old demotion":          {Demote, []moment{voter, demoting, b(4, "non-voter", "non-voter"), demoting}, "not carried out within"},
		"promotion":                {Promote, []moment{demoted, promoting, promoting, b(6, "voter", "voter")}, "b is voter"},
		"promotion, then demotion": {Promote, []moment{demoted, promoting, b(7, "voter", "non-voter")}, `wanted role "non-voter"`},
		"removal":                  {Remove, []moment{voter, voter, voter, b(6, "leaving", "removed"), b(9, "", "")}, "b is removed"},
		"release 1":                {Demote, []moment{b(1, "voter", ""), b(1, "voter", ""), voter, b(6, "non-voter", "")}, "b is non-voter"},
	} {
		t.Run(name, func(t *testing.T) {
			outcome, err := passing(t, c.moments...).ChangeMember(t.Context(), c.change, "b")
			expectOutcome(t, outcome, err, c.want)
		})
	}
}

func TestANodeThatHangsIsNotTakenForRemoved(t *testing.T) {
	calm := moment{1, 1, "c", "voter", "voter"}
	outcome, err := passing(t, calm, calm, moment{}).ChangeMember(t.Context(), Remove, "a")
	expectOutcome(t, outcome, err, "not carried out")
}

func TestOutcomeOfATransfer(t *testing.T) {
	led := func(term uint64, leader string) moment { return moment{term, term, leader, "voter", "voter"} }
	for name, c := range map[string]struct {
		to      string
		moments []moment
		want    string
	}{
		"to a member":      {"b", []moment{led(1, "a"), led(2, "b"), led(1, "a"), led(2, "b")}, "b is leader"},
		"to the leader":    {"a", []moment{led(1, "a")}, "a is leader"},
		"to anyone":        {"", []moment{led(1, "a"), led(2, "c")}, "c is leader"},
		"and on to a next": {"b", []moment{led(1, "a"), led(2, "b"), led(3, "c")}, "overtaken by an election or a later transfer: c is the leader"},
		"and back again":   {"", []moment{led(1, "a"), led(2, "b"), led(3, "a")}, "overtaken"},
	} {
		t.Run(name, func(t *testing.T) {
			outcome, err := passing(t, c.moments...).TransferLeader(t.Context(), c.to)
			expectOutcome(t, outcome, err, c.want)
		})
	}
}
