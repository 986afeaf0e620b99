package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/members"
	"tally/fsm"
)

func TestAHandOverWaitsForAMemberThatHasJustBegunToServe(t *testing.T) {
	for _, id := range []string{"", "b"} {
		for servesAfter, want := range map[time.Duration]bool{200 * time.Millisecond: true, time.Hour: false} {
			synctest.Test(t, func(t *testing.T) {
				started := time.Now()
				s := &steward{view: func() members.View {
					view := members.View{Leader: "a", Members: make([]members.Member, 2)}
					for i, id := range []string{"a", "b"} {
						m := &view.Members[i]
						m.ID, m.Seat, m.Role, m.Report.Serving = id, members.SeatVoter, fsm.RoleVoter, time.Since(started) >= servesAfter
					}
					return view
				}}
				if _, found := s.viewWithHeir(t.Context(), id).Successor(); found != want || time.Since(started) > 2*heirPatience {
					t.Errorf("for %q, serving after %s: found is %t after %s", id, servesAfter, found, time.Since(started))
				}
			})
		}
	}
}
