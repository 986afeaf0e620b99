package resp

import (
	"bytes"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"tally/internal/reply"
	"tally/resp/internal/budget"
)

// errorCodes bounds a label: a script can reply with any code it likes.
var errorCodes = []string{
	"CONFLICT", "ERR", "EXECABORT", "NOAUTH", "NOPERM", "NOPROTO", "NOSCRIPT", "OOM", "SEALED",
	"TRYAGAIN", "UNKNOWN", "WRONGPASS", "WRONGTYPE", otherCode,
}

const otherCode = "other"

// The atomic counters are those that INFO shows too.
type metrics struct {
	commands       *prometheus.CounterVec
	latency        prometheus.Histogram
	commandsServed atomic.Uint64
	connections    atomic.Uint64
	rejections     atomic.Uint64
	errors         map[string]*atomic.Uint64 // by code; the map itself never changes
}

func newMetrics(s *Server) *metrics {
	factory := promauto.With(s.config.Metrics)
	m := &metrics{
		commands: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "tally_commands_total", Help: "Commands received from clients.",
		}, []string{"command"}),
		latency: factory.NewHistogram(prometheus.HistogramOpts{
			Name:    "tally_request_duration_seconds",
			Help:    "Time that a request, which is one command or part of a pipeline, waited for the cluster.",
			Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5},
		}),
		errors: map[string]*atomic.Uint64{},
	}
	counter := func(name, help string, labels prometheus.Labels, value *atomic.Uint64) {
		factory.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels},
			func() float64 { return float64(value.Load()) })
	}
	gauge := func(name, help string, labels prometheus.Labels, value func() int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels},
			func() float64 { return float64(value()) })
	}
	for _, code := range errorCodes {
		m.errors[code] = new(atomic.Uint64)
		counter("tally_errors_total", "Error replies sent to clients.", prometheus.Labels{"code": code}, m.errors[code])
	}
	counter("tally_connections_total", "Clients admitted.", nil, &m.connections)
	counter("tally_connections_rejected_total", "Clients turned away at --max-clients.", nil, &m.rejections)
	gauge("tally_clients", "Clients connected.", nil, s.clientCount)
	gauge("tally_max_clients", "The limit on connected clients.", nil, func() int { return s.config.MaxClients })
	for name, pool := range map[string]*budget.Pool{"input": s.inputPool, "replies": s.replyPool} {
		gauge("tally_client_buffer_bytes", "Memory held for large commands and queued transactions, or for unread replies.",
			prometheus.Labels{"buffer": name}, pool.UsedBytes)
	}
	return m
}

// countErrors counts those of the replies that are errors. Errors within an array are not counted.
func (m *metrics) countErrors(replies []byte) {
	if bytes.IndexByte(replies, byte(reply.KindError)) < 0 {
		return
	}
	for len(replies) > 0 {
		var next []byte
		if next, replies = reply.Cut(replies); reply.Kind(next[0]) != reply.KindError {
			continue
		}
		counter, known := m.errors[string(next[1:bytes.IndexAny(next, " \r")])]
		if !known {
			counter = m.errors[otherCode]
		}
		counter.Add(1)
	}
}
