package admin

import (
	"math"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// A statusCollector reads all its metrics from one status, so that those of a scrape fit together.
type statusCollector struct {
	node    Node
	version string
}

// Describe sends nothing, because the series of members come and go.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		desc := prometheus.NewDesc("tally_"+name, help, nil, labels)
		metric, err := prometheus.NewConstMetric(desc, kind, value)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		out <- metric
	}
	gauge := func(name, help string, value float64) { emit(prometheus.GaugeValue, name, help, value, nil) }
	counter := func(name, help string, value float64) { emit(prometheus.CounterValue, name, help, value, nil) }
	status := c.node.Status()
	state := status.State

	emit(prometheus.GaugeValue, "build_info", "Always 1; the label has the version.", 1, prometheus.Labels{"version": c.version})
	gauge("serving", "1 if this node has a quorum and has caught up.", oneIf(status.Serving))
	gauge("leader", "1 if this node is the leader.", oneIf(status.Role == RoleLeader))
	gauge("has_leader", "1 if this node knows of a leader.", oneIf(status.Leader != ""))
	gauge("term", "The Raft term.", float64(status.Term))
	gauge("applied_index", "The last log entry that this node applied.", float64(status.AppliedIndex))
	gauge("feature_level", "The cluster's feature level.", float64(state.Level))
	gauge("members", "Members of the cluster, in any role.", float64(len(status.Members)))
	gauge("voters", "Members that vote.", float64(status.Voters))
	gauge("live_voters", "Voters that answer.", float64(status.LiveVoters))
	gauge("failures_tolerated", "How many more voters may fail without an outage.", float64(status.FailuresTolerated))
	gauge("warnings", "Warnings in this node's status.", float64(len(status.Warnings)))
	gauge("backup_interval_seconds", "The value of --backup-every; 0 if automatic backups are off.", status.Backups.Every.Seconds())
	gauge("backup_age_seconds", "Age of the last good automatic backup; infinite if there is none.", ageSeconds(status.Backups.Age, status.Backups.Last.TimeMs > 0))
	gauge("repair_age_seconds", "Time since this node replaced its damaged data; infinite if it never has.", ageSeconds(status.RepairAge, status.Repaired))
	for _, member := range status.Members {
		// A wiped node shares its name with its old self for a while, so the name alone is not unique.
		labels := prometheus.Labels{"member": member.Name, "id": member.ID}
		emit(prometheus.GaugeValue, "member_reachable", "1 if the member answers.", oneIf(member.Reachable), labels)
		emit(prometheus.GaugeValue, "member_caught_up", "1 if the member keeps up with the leader.", oneIf(member.CaughtUp), labels)
		emit(prometheus.GaugeValue, "member_lag_entries", "Log entries that a reachable member is behind the leader.", float64(member.Lag), labels)
		emit(prometheus.GaugeValue, "member_snapshot_remaining_bytes", "What is left of a snapshot that the member is being sent.", float64(member.SnapshotBytes-member.SnapshotSentBytes), labels)
	}

	for db, database := range state.Databases {
		labels := prometheus.Labels{"db": strconv.Itoa(db)}
		emit(prometheus.GaugeValue, "keys", "Keys in the database.", float64(database.Keys), labels)
		emit(prometheus.GaugeValue, "expiring_keys", "Keys in the database that have a deadline.", float64(database.Expiring), labels)
	}
	gauge("sealed_keys", "Sealed keys.", float64(state.SealedKeys))
	gauge("sealed_prefixes", "Sealed prefixes.", float64(state.SealedPrefixes))
	gauge("once_ids", "ONCE IDs that are remembered.", float64(state.OnceIDs))
	gauge("once_ids_in_memory", "ONCE IDs from feature level 1 that have not moved to the ledger.", float64(state.OnceIDsInMemory))
	gauge("journals", "Journals in all databases.", float64(state.Journals))
	gauge("journal_records", "Records that the journals keep.", float64(state.JournalRecords))
	gauge("scripts", "Scripts in the cache.", float64(state.Scripts))
	gauge("watches", "Connections of the cluster that watch keys.", float64(state.Watches))
	gauge("memory_bytes", "Size of the data, as --max-memory counts it.", float64(state.MemoryBytes))
	gauge("max_memory_bytes", "The value of --max-memory; 0 is no limit.", float64(status.MaxMemoryBytes))
	gauge("ledger_disk_bytes", "Size of this node's ledger on disk.", float64(status.LedgerDiskBytes))
	gauge("free_disk_bytes", "Free space on the disk of the data directory.", float64(status.FreeDiskBytes))
	counter("expired_keys_total", "Keys collected after their deadline.", float64(state.ExpiredKeys))
	counter("once_repeats_total", "ONCE commands answered with their first reply.", float64(state.OnceRepeats))
	counter("once_conflicts_total", "ONCE commands refused because their ID was used for another command.", float64(state.OnceConflicts))
	counter("panics_total", "Commands that panicked and were answered with an error.", float64(state.Panics))
}

// ageSeconds is infinite for what never happened, so that an alert on the age needs no special case.
func ageSeconds(age time.Duration, happened bool) float64 {
	if !happened {
		return math.Inf(1)
	}
	return age.Seconds()
}

func oneIf(truth bool) float64 {
	if truth {
		return 1
	}
	return 0
}
