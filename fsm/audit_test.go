package fsm_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"tally/fsm"
	"tally/internal/actor"
)

// trail gives a line for each record from a time on, with times counted from the start.
func (n *node) trail(fromMs int64) (lines []string) {
	n.t.Helper()
	snapshot := n.Snapshot()
	defer snapshot.Close()
	err := snapshot.EachAudit(fromMs, func(r fsm.AuditRecord) error {
		lines = append(lines, fmt.Sprintf("%d %s %v %s %d %s", r.TimeMs-startMs, r.Actor.User, r.Actor.Addr.Port(), r.Action, r.DB, r.Details))
		return nil
	})
	if err != nil {
		n.t.Fatal(err)
	}
	return lines
}

func (n *node) expectTrail(want ...string) {
	n.t.Helper()
	for range 2 {
		if got := n.trail(0); !slices.Equal(got, want) {
			n.t.Fatalf("the trail is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		n.restart()
	}
}

var operator = actor.Actor{User: "admin", Addr: netip.MustParseAddrPort("192.0.2.1:4000")}

func TestWhatAnAdminsCommandDoesIsAudited(t *testing.T) {
	n := newNode(t)
	r := request("ACL SETUSER app on >secret ~a:* <secret", "ACL SETUSER app sideways", "ACL DELUSER nobody app", "SELECT 3",
		"SEAL k", "ATOMIC 2 UNSEAL k 3 HINCRBY k f", `ATOMIC 2 UNSEAL k 3 EVAL "error('undo')" 0`, `EVAL "redis.call('UNSEAL','k')" 0`, "UNSEAL k",
		"SEALPREFIX p", "ONCE e UNSEALPREFIX p", "ONCE e UNSEALPREFIX p", "FLUSHDB sideways", "FLUSHDB", "FLUSHALL", "SCRIPT FLUSH")
	r.User, r.ClientAddr = operator.User, operator.Addr
	batch := n.batch(r)
	n.propose(batch)
	n.propose(batch)
	n.checkAs(&fsm.Request{}, "FLUSHALL", "-NOPERM")
	n.expectTrail(
		"0 admin 4000 acl setuser -1 [app on >(password) ~a:* <(password)]", "0 admin 4000 acl deluser -1 [app]",
		"0 admin 4000 unseal 3 [k]", "0 admin 4000 unsealprefix 3 [p]",
		"0 admin 4000 flushdb 3 []", "0 admin 4000 flushall -1 []", "0 admin 4000 script flush -1 []")
}

func TestJournalsAndAmendmentsAreAudited(t *testing.T) {
	n := newNode(t)
	n.execute(request("JOURNAL CREATE log a: KEEP 60", "JOURNAL CREATE other a:b", "SEAL a:k", "ONCE e AMEND late DECRBY a:k 0",
		"ONCE e AMEND late DECRBY a:k 0", "AMEND refused INCR b:k", "JOURNAL DROP log", "JOURNAL DROP log"))
	n.expectTrail("0 default 0 journal create 0 [log a: KEEP 60]", "0 default 0 amend 0 [late DECRBY a:k 0]", "0 default 0 journal drop 0 [log]")
}

func TestMembersAndEventsAreAuditedOnce(t *testing.T) {
	n := newNode(t)
	for _, proposal := range [][]byte{
		registration("b", 1, 8).Encode(), fsm.SetRoleBy(operator, "b", fsm.RoleNonVoter), fsm.SetRole("b", fsm.RoleLeaving), fsm.RemoveMember("b"),
		fsm.AuditEvent{ID: 9, Actor: operator, Action: "backup", Details: []string{strings.Repeat("x", 5000)}}.Encode(),
	} {
		n.propose(proposal)
		n.restart()
		n.stamp.TimeMs++
		n.propose(proposal)
	}
	n.expectTrail("0  0 member join -1 [name-b b ]", "1 admin 4000 member demote -1 [name-b b]", "2  0 member remove -1 [name-b b]",
		"3  0 member leave -1 [name-b b]", "4 admin 4000 backup -1 ["+strings.Repeat("x", 4096)+"...]")
	if got := n.trail(startMs + 3); len(got) != 2 {
		t.Errorf("from the fourth on, the trail is %q", got)
	}
}

func TestRecordsAreKeptFor400Days(t *testing.T) {
	n := newNode(t)
	n.check("FLUSHDB", "+OK")
	keepMs := (400 * 24 * time.Hour).Milliseconds()
	n.stamp.TimeMs += keepMs
	n.check("FLUSHALL", "+OK")
	last := fmt.Sprint(keepMs, " default 0 flushall -1 []")
	n.expectTrail("0 default 0 flushdb 0 []", last)

	store := n.watch()
	n.stamp.TimeMs++
	n.propose(fsm.Tick())
	if got := n.trail(0); !slices.Equal(got, []string{last}) || bytes.Contains(written(t, n.Snapshot()), []byte("flushdb")) {
		t.Fatalf("the trail is %q, or its snapshot holds more", got)
	}
	if n.check("FLUSHALL", "+OK"); store.stored('a') != 2 {
		t.Fatalf("%d records are stored", store.stored('a'))
	}
}

func TestLevel1HasNoTrailUntilItIsRestored(t *testing.T) {
	n := newLevel1Node(t)
	n.check("SET k 1 PX 5", "+OK")
	n.check("SCRIPT FLUSH", "+OK")
	n.expect(fsm.AuditEvent{Action: "backup"}.Encode(), fsm.OutcomeRefused)
	n.expectTrail()
	if err := n.AuditRefounding(fsm.AuditEvent{Actor: operator, Action: "restore"}, startMs+60); err != nil {
		t.Fatal(err)
	}
	n.expectTrail("60 admin 4000 restore -1 []")
	n.check("PTTL k", ":5")
}
