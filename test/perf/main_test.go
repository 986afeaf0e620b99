// Package perf measures Tally beside Redis on this machine, and prints a Markdown table:
//
//	go test ./test/perf -v -timeout 0 -rows all
//
// It reports and does not judge: it fails only if a system breaks or its counters don't add up.
package perf

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"tally/test/internal/rig"
)

var (
	rowNames = flag.String("rows", "", "rows to measure, with commas between them, or all")
	pairs    = flag.Int("pairs", 7, "runs of each system in a comparison")
	seconds  = flag.Float64("seconds", 5, "length of each run")
	kills    = flag.Int("kills", 20, "leaders to stop in the rows sigkill, sigstop and sigterm")
	minutes  = flag.Float64("minutes", 10, "length of the row elections")
	millions = flag.Float64("millions", 10, "keys in the rows scale, snapshot and flood; the row memory has a fifth as many")
	plotPath = flag.String("plot", "../../docs/latency.svg", "where the row latency draws, from this package's directory")
)

func TestMain(m *testing.M) { rig.Main(m) }

// A finding is one line of the table.
type finding struct{ what, target, measured, detail string }

type row struct {
	name    string
	measure func(*testing.T) []finding
}

var rows = []row{
	{"clients50", againstRedis("50 clients", "0.65", 50, 1)},
	{"pipeline", againstRedis("50 clients, pipelines of 16", "1.0", 50, 16)},
	{"clients500", againstRedis("500 clients", "1.0", 500, 1)},
	{"follower50", throughFollower("50 clients", 50, 1)},
	{"followerpipeline", throughFollower("50 clients, pipelines of 16", 50, 16)},
	{"follower500", throughFollower("500 clients", 500, 1)},
	{"hot", hotKeys},
	{"get", getAgainstIncr},
	{"limiter", limiterAgainstIncr},
	{"once", onceAgainstIncr},
	{"sigkill", pauseAfter("SIGKILL", "median 0.8 s, worst 2 s", func(n *rig.Node) { n.Kill() })},
	{"sigstop", pauseAfter("SIGSTOP", "", (*rig.Node).Freeze)},
	{"sigterm", pauseAfter("SIGTERM", "median 0.25 s", (*rig.Node).Terminate)},
	{"elections", electionsUnderLoad},
	{"memory", memoryPerCounter},
	{"scale", tenTimesTheKeys},
	{"snapshot", latencyDuringSnapshot},
	{"flood", latencyAfterFlood},
	{"latency", latencyAgainstThroughput},
}

func TestPerformance(t *testing.T) {
	if *rowNames == "" {
		t.Skip("give -rows all")
	}
	var findings []finding
	for _, row := range chosenRows(t) {
		t.Run(row.name, func(t *testing.T) {
			found := row.measure(t)
			fmt.Print(markdown(found))
			findings = append(findings, found...)
		})
	}
	fmt.Printf("\n%d cores, %s/%s. Medians of %d alternating runs of %g s, with the lowest and highest in brackets.\n\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, *pairs, *seconds)
	fmt.Print("| What | Target | Measured | Detail |\n| --- | --- | --- | --- |\n", markdown(findings), "\n")
}

func chosenRows(t *testing.T) (chosen []row) {
	if min(*pairs, *kills) < 1 {
		t.Fatal("-pairs and -kills must be at least 1")
	}
	if *rowNames == "all" {
		return rows
	}
	var known []string
	for _, row := range rows {
		known = append(known, row.name)
	}
	for name := range strings.SplitSeq(*rowNames, ",") {
		index := slices.Index(known, name)
		if index < 0 {
			t.Fatalf("no row %q among %s", name, strings.Join(known, ","))
		}
		chosen = append(chosen, rows[index])
	}
	return chosen
}

func markdown(findings []finding) string {
	var text strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", f.what, f.target, f.measured, f.detail)
	}
	return text.String()
}

func runTime() time.Duration { return time.Duration(*seconds * float64(time.Second)) }

// A sample holds one figure from each repetition.
type sample []float64

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// over divides pair by pair, which cancels the machine's slow drifts.
func (s sample) over(base sample) (ratios sample) {
	for i := range s {
		ratios = append(ratios, s[i]/base[i])
	}
	return ratios
}

func (s sample) spread(unit string) string {
	return fmt.Sprintf("%.2f%s (%.2f–%.2f)", s.median(), unit, slices.Min(s), slices.Max(s))
}

func (s sample) perSecond() string {
	return fmt.Sprintf("%.1fk/s (%.1f–%.1f)", s.median()/1000, slices.Min(s)/1000, slices.Max(s)/1000)
}
