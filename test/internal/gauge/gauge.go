// Package gauge reads what a running node uses from its metrics page.
package gauge

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"tally/test/internal/rig"
)

// Metrics are the values of one scrape, by name with labels.
type Metrics map[string]float64

// Read scrapes a node.
func Read(t testing.TB, n *rig.Node) Metrics {
	t.Helper()
	status, page, err := n.Get("/metrics")
	if err != nil || status != http.StatusOK {
		t.Fatalf("metrics of %s: status %d, %v", n.Name, status, err)
	}
	metrics := Metrics{}
	for line := range strings.Lines(page) {
		if space := strings.LastIndexByte(line, ' '); space > 0 && line[0] != '#' {
			if metrics[line[:space]], err = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64); err != nil {
				t.Fatalf("metrics of %s: %v", n.Name, err)
			}
		}
	}
	return metrics
}

// ResidentBytes is the process's memory as the kernel counts it.
func (m Metrics) ResidentBytes() float64 { return m["process_resident_memory_bytes"] }

// LiveHeapBytes is what the last collection left, worked back from the goal that it set for the next.
func (m Metrics) LiveHeapBytes() float64 {
	return m["go_memstats_next_gc_bytes"] / (1 + m["go_gc_gogc_percent"]/100)
}

// LiveHeapBytes scrapes a node, which makes garbage, until a whole collection has run.
func LiveHeapBytes(t testing.TB, n *rig.Node) float64 {
	t.Helper()
	const collections = "go_gc_duration_seconds_count"
	wanted := Read(t, n)[collections] + 2 // the first may be under way already
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); {
		if metrics := Read(t, n); metrics[collections] >= wanted {
			return metrics.LiveHeapBytes()
		}
	}
	t.Fatalf("%s collects no garbage", n.Name)
	return 0
}
