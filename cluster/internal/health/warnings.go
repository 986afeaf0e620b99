package health

import (
	"fmt"
	"strings"
	"time"

	"tally/cluster/internal/clock"
	"tally/cluster/internal/members"
)

// Warnings lists what an operator should put right, each with its remedy.
func Warnings(view members.View) (warnings []string) {
	warn := func(format string, words ...any) { warnings = append(warnings, fmt.Sprintf(format, words...)) }
	var older []string
	for _, m := range view.Members {
		name, said := view.NameOf(m.ID), m.Report
		if m.Registered && !m.Joins && len(view.Members) > 1 {
			warn("%s runs without --join, so it could not find this cluster after losing its data; restart it with --join", name)
		}
		if said.DiskLow {
			warn("%s has less free disk than its --min-free-disk, or than its next snapshot needs; free some space", name)
		}
		if m.SetBack {
			warn("%s holds an older configuration than the other members; the leader mends that within seconds, and if it doesn't, replace the node with an empty data directory", name)
		}
		if clock.Off(said) {
			warn("the clock of %s is %s off the cluster's time, and is ignored", name, (time.Duration(said.WallMs-said.SteadyMs) * time.Millisecond).Round(time.Second))
		}
		if m.ID != view.Self.NodeID {
			warnings = append(warnings, foreignJoins(said)...)
		}
		if (m.Registered || m.Gone) && m.Level < view.Self.Level {
			older = append(older, name)
		}
	}
	if len(older) > 0 && view.Level < view.Self.Level {
		warn("the cluster stays at feature level %d until these members are upgraded or removed: %s", view.Level, strings.Join(older, ", "))
	}
	return append(warnings, foreignJoins(view.Self)...)
}

func foreignJoins(node members.Report) (warnings []string) {
	for _, addr := range node.ForeignJoins {
		warnings = append(warnings, fmt.Sprintf("the --join address %s of %s leads to another cluster; take it out of --join, and give each cluster a --cluster-name of its own", addr, node.Name))
	}
	return warnings
}
