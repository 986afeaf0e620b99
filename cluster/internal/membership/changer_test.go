package membership

import (
	"context"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

type recorder struct {
	Raft
	established
	removed  []string
	proposed [][]byte
	refusal  error
}

func (r *recorder) Remove(_ context.Context, id string) error {
	r.removed = append(r.removed, id)
	return nil
}

func (r *recorder) Propose(_ context.Context, proposal []byte) ([]byte, error) {
	r.proposed = append(r.proposed, proposal)
	return nil, r.refusal
}

// besideDeadFounder returns the Changer of a leader whose next step is to remove "c", which never registered.
func besideDeadFounder(t *testing.T, level int, r *recorder) *Changer {
	t.Helper()
	founder, newcomer := dead(members.Member{Member: fsm.Member{ID: "c", Role: fsm.RoleVoter}, Suffrage: members.Voter}), voter("d")
	newcomer.Suffrage = members.NonVoter
	machine := fsm.New()
	registration := fsm.Registration{Member: fsm.Member{ID: "a", Name: "a", Boot: 1, Level: level}, Origin: 1}
	for i, proposal := range [][]byte{registration.Encode(), fsm.RaiseLevel(level)} {
		if _, err := machine.Apply(uint64(i+1), fsm.Stamp{TimeMs: 1}.Entry(proposal)); err != nil {
			t.Fatal(err)
		}
	}
	return NewChanger(Config{Raft: r, Leader: r, Machine: machine, Timing: timing.Default(), Logger: slog.New(slog.DiscardHandler), View: func() members.View {
		return planOf(voter("a"), voter("b"), founder, newcomer).View
	}})
}

func TestTheRemovalOfAFounderThatNeverRegisteredIsAuditedFromLevel2(t *testing.T) {
	record := fsm.AuditEvent{Action: "member remove", Details: []string{"c", "c"}}.Encode()
	for level, want := range map[int][][]byte{1: nil, 2: {record}} {
		r := &recorder{}
		if _, err := besideDeadFounder(t, level, r).step(t.Context()); err != nil || !reflect.DeepEqual(r.removed, []string{"c"}) || !reflect.DeepEqual(r.proposed, want) {
			t.Errorf("level %d: removed %q and proposed %q, with the error %v", level, r.removed, r.proposed, err)
		}
	}
}

func TestARemovalWhoseAuditRecordFailsSucceedsWithAWarning(t *testing.T) {
	var log strings.Builder
	c := besideDeadFounder(t, 2, &recorder{refusal: context.DeadlineExceeded})
	c.Logger = slog.New(slog.NewTextHandler(&log, nil))
	if _, err := c.step(t.Context()); err != nil || !strings.Contains(log.String(), "may be missing from the audit trail") {
		t.Errorf("the error is %v, and the log has %q", err, log.String())
	}
}

func TestAPromotionWaitsAMomentForAMemberThatHasJustComeBack(t *testing.T) {
	for answersAfter, want := range map[time.Duration][][]byte{time.Second: {fsm.SetRole("b", fsm.RoleVoter)}, time.Hour: nil} {
		synctest.Test(t, func(t *testing.T) {
			r, started := &recorder{}, time.Now()
			c := NewChanger(Config{Leader: r, Machine: fsm.New(), Timing: timing.Default(), View: func() members.View {
				back := wanting(voter("b"), fsm.RoleNonVoter)
				back.Live = time.Since(started) >= answersAfter
				return planOf(voter("a"), back).View
			}})
			err := c.setRole(t.Context(), Change{MemberID: "b", Role: fsm.RoleVoter})
			if !reflect.DeepEqual(r.proposed, want) || (err == nil) != (want != nil) || time.Since(started) > c.Timing.Confirm+c.Timing.Retry {
				t.Errorf("answering after %s: proposed %q after %s, with the error %v", answersAfter, r.proposed, time.Since(started), err)
			}
		})
	}
}
