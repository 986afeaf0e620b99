package cluster

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	batchCommands prometheus.Histogram
	logSync       prometheus.Histogram
	leaderChanges prometheus.Counter
	snapshots     prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) metrics {
	with := promauto.With(registerer)
	return metrics{
		batchCommands: with.NewHistogram(prometheus.HistogramOpts{
			Name: "tally_batch_commands", Help: "Commands in each batch that this node sent to the leader.",
			Buckets: prometheus.ExponentialBuckets(1, 4, 9),
		}),
		logSync: with.NewHistogram(prometheus.HistogramOpts{
			Name: "tally_log_sync_seconds", Help: "Time to write and sync each append to the log.",
			Buckets: prometheus.ExponentialBuckets(0.000125, 2, 16),
		}),
		leaderChanges: with.NewCounter(prometheus.CounterOpts{
			Name: "tally_leader_changes_total", Help: "Terms with a leader that this node has seen.",
		}),
		snapshots: with.NewCounter(prometheus.CounterOpts{
			Name: "tally_snapshots_total", Help: "Snapshots that this node has taken.",
		}),
	}
}
