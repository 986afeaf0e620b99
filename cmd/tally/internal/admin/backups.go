package admin

import (
	"fmt"
	"time"

	"tally/cluster"
)

// Backups describes the cluster's automatic backups.
type Backups struct {
	EveryMs int64  `json:"every_ms"` // 0 if they are off
	LastMs  int64  `json:"last_ms"`  // the time of the last good one; 0 if there is none
	AgeMs   int64  `json:"age_ms"`
	Node    string `json:"node"`
	Place   string `json:"place"`
}

func backupsOf(status cluster.BackupStatus) Backups {
	last := status.Last
	return Backups{EveryMs: status.Every.Milliseconds(), LastMs: last.TimeMs, AgeMs: status.Age.Milliseconds(), Node: last.Node, Place: last.Place}
}

// Summary gives the last good one's age and the interval, for people.
func (b Backups) Summary() string {
	last, every := "none yet", "automatic backups are off"
	if b.LastMs > 0 {
		last = fmt.Sprintf("%s ago", time.Duration(b.AgeMs/1000)*time.Second)
	}
	if b.EveryMs > 0 {
		every = fmt.Sprintf("one every %s", time.Duration(b.EveryMs)*time.Millisecond)
	} else if b.LastMs == 0 {
		return every
	}
	return last + "; " + every
}
