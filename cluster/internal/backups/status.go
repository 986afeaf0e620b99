package backups

import (
	"cmp"
	"fmt"
	"time"

	"tally/cluster/internal/members"
	"tally/fsm"
)

// Status describes the cluster's automatic backups.
type Status struct {
	Every time.Duration // 0 if no member that answers takes any
	Last  fsm.Backup    // the last good one; zero if there is none
	Age   time.Duration // of Last, by the cluster's time
}

// StatusIn returns the status as one node sees it, whose replica has reached the time logMs.
func StatusIn(view members.View, logMs int64) Status {
	self := view.Self
	everyMs := self.Backups.EveryMs
	for _, m := range view.Members {
		everyMs = cmp.Or(everyMs, m.Report.Backups.EveryMs)
	}
	status := Status{Every: time.Duration(everyMs) * time.Millisecond, Last: fsm.Backup(self.Backups.Last)}
	if status.Last.TimeMs > 0 {
		status.Age = time.Duration(max(0, clusterMs(self, logMs)-status.Last.TimeMs)) * time.Millisecond
	}
	return status
}

// Warnings names the members that have failed since the last good backup began.
func Warnings(view members.View) (warnings []string) {
	for _, m := range view.Members {
		if said := m.Report.Backups; said.Problem != "" && said.FailedMs >= view.Self.Backups.Last.TimeMs {
			warnings = append(warnings, fmt.Sprintf("an automatic backup failed on %s: %s", view.NameOf(m.ID), said.Problem))
		}
	}
	return warnings
}
