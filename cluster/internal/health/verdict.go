package health

import (
	"slices"
	"time"

	"tally/cluster/internal/members"
)

// judge is the leader's verdict. It commits an entry each second at least, and a member applies only
// what it has stored, so one that keeps up in applying has shown that its disk and its links work.
func (h *Health) judge(view members.View, latest members.Configuration) members.Verdict {
	verdict := markCaughtUp(view, latest, func(r members.Report) bool {
		return view.Self.CaughtUp && r.CaughtUp && r.Term == view.Self.Term && h.progress.reached(r.Index, view.Self.Index)
	})
	verdict.Level = view.Level
	// A new leader doesn't know yet who keeps up, and must not refuse writes for that.
	settled := time.Since(h.config.Leadership.Current().Since) > h.config.Timing.CaughtUp
	verdict.RefusesWrites = refusesWrites(view, func(m members.Member) bool { return m.CaughtUp || m.Live && !settled })
	return verdict
}

// hearsay stands in for the verdict of a leader that is out of reach, or of release 1, by the members' own word.
func hearsay(view members.View, latest members.Configuration, led bool) members.Verdict {
	verdict := markCaughtUp(view, latest, func(r members.Report) bool { return led && r.CaughtUp })
	verdict.RefusesWrites = refusesWrites(view, func(m members.Member) bool { return m.Live })
	return verdict
}

// markCaughtUp marks the view's members, and begins a verdict with what follows from that.
func markCaughtUp(view members.View, latest members.Configuration, caughtUp func(members.Report) bool) (verdict members.Verdict) {
	for i := range view.Members {
		m := &view.Members[i]
		if m.CaughtUp = caughtUp(m.Report); m.CaughtUp {
			verdict.CaughtUp = append(verdict.CaughtUp, m.ID)
		}
	}
	verdict.FailuresTolerated = failuresTolerated(view, latest)
	return verdict
}

// refusesWrites reports whether a voter is short of disk, and the working ones with room are no quorum.
func refusesWrites(view members.View, working func(members.Member) bool) bool {
	low := view.Voters(func(m members.Member) bool { return m.Report.DiskLow })
	roomy := view.Voters(func(m members.Member) bool { return working(m) && !m.Report.DiskLow })
	return low > 0 && roomy < members.Quorum(view.Voters(members.Any))
}

// failuresTolerated is how many voters can stop, whichever they are. A change that is not committed may be undone, so both configurations count.
func failuresTolerated(view members.View, latest members.Configuration) int {
	return max(0, min(spare(view, latest.Voters), spare(view, view.Self.Configuration.Voters)))
}

// spare counts the healthy voters beyond a quorum. If the leader stops, the rest must
// elect one of their own, so only those count that all reach each other.
func spare(view members.View, voters []string) int {
	group := slices.DeleteFunc(slices.Clone(view.Members), func(m members.Member) bool { return !m.Healthy() || !slices.Contains(voters, m.ID) })
	for {
		worst, mostBroken := -1, 0
		for i, m := range group {
			broken := 0
			for _, other := range group {
				if other.ID != m.ID && (!reaches(m, other) || !reaches(other, m)) {
					broken++
				}
			}
			if broken > mostBroken {
				worst, mostBroken = i, broken
			}
		}
		if worst < 0 {
			return len(group) - members.Quorum(len(voters))
		}
		group = slices.Delete(group, worst, worst+1)
	}
}

func reaches(from, to members.Member) bool {
	return from.Report.Release1() || slices.Contains(from.Report.Reaches, to.ID)
}
