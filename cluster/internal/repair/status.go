package repair

import (
	"fmt"
	"time"

	"tally/cluster/internal/members"
)

// warnFor is long enough for somebody to see what happened in the night.
const warnFor = 24 * time.Hour

// Age returns how long ago a member's repair was, by the cluster's time, and whether it had one.
func Age(member members.Report, view members.View) (time.Duration, bool) {
	return time.Duration(max(0, view.Self.SteadyMs-member.Repair.TimeMs)) * time.Millisecond, member.Repair != members.Repair{}
}

// Warnings names the nodes that wait for a repair, and those that had one lately.
func Warnings(view members.View) (warnings []string) {
	for _, other := range view.Peers {
		if view.Self.SameCluster(other.Report) && other.Damage != "" {
			warnings = append(warnings, fmt.Sprintf("%s is damaged (%s), and waits for the others to commit without it before it replaces its data", other.Name, other.Damage))
		}
	}
	for _, m := range view.Members {
		if age, repaired := Age(m.Report, view); repaired && age < warnFor {
			warnings = append(warnings, fmt.Sprintf("%s was damaged (%s), and replaced its data at %s; check its disk",
				m.Report.Name, m.Report.Repair.Cause, time.UnixMilli(m.Report.Repair.TimeMs).UTC().Format(time.RFC3339)))
		}
	}
	return warnings
}
