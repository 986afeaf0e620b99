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
	rowNames   = flag.String("rows", "", "rows to measure, with commas between them, or all, headline or ledger")
	pairs      = flag.Int("pairs", 5, "runs of each system in a comparison")
	seconds    = flag.Float64("seconds", 2, "length of each run")
	repeats    = flag.Int("repeats", 3, "measurements in the rows restart, snapshot and flood, and those with IDs")
	kills      = flag.Int("kills", 20, "leaders to stop in the rows sigkill, sigstop and sigterm")
	minutes    = flag.Float64("minutes", 10, "length of the row elections")
	millions   = flag.Float64("millions", 10, "keys in the rows scale, restart, snapshot, flood and flush; memory and disk have a fifth as many")
	idMillions = flag.Float64("id-millions", 20, "ONCE IDs in the rows whose names start with id")
	members    = flag.Int("members", 1_000_000, "size of a large collection in the rows members and collectionmemory")
	plotPath   = flag.String("plot", "../../docs/latency.svg", "where the row latency draws, from this package's directory")
)

func TestMain(m *testing.M) { rig.Main(m) }

// A finding is one line of the table.
type finding struct{ what, target, measured, detail string }

// A row has one of the three ways to measure.
type row struct {
	name    string
	alone   func(*testing.T) []finding
	onLarge func(*loaded) []finding  // these share one cluster of many keys, after all others and in this order
	onIDs   func(*withIDs) []finding // and these one of many ONCE IDs
}

var rows = []row{
	{name: "client1", alone: againstRedis("1 client", "0.7", 1, 1)},
	{name: "clients50", alone: againstRedis("50 clients", "1.35", 50, 1)},
	{name: "pipeline", alone: againstRedis("50 clients, pipelines of 16", "1.5", 50, 16)},
	{name: "clients500", alone: againstRedis("500 clients", "1.25", 500, 1)},
	{name: "half", alone: latencyAtHalfLoad},
	{name: "follower50", alone: throughFollower("50 clients", 50, 1)},
	{name: "followerpipeline", alone: throughFollower("50 clients, pipelines of 16", 50, 16)},
	{name: "follower500", alone: throughFollower("500 clients", 500, 1)},
	{name: "hot", alone: hotKeys},
	{name: "get", alone: getAgainstIncr},
	{name: "limiter", alone: limiterAgainstIncr},
	{name: "once", alone: onceAgainstIncr},
	{name: "unjournaled", alone: incrBesideJournalsAndSeals},
	{name: "release1", alone: incrAgainstRelease1},
	{name: "slidinglog", alone: slidingLog},
	{name: "members", alone: tenTimesTheMembers},
	{name: "collectionmemory", alone: memoryOfCollections},
	{name: "sigkill", alone: pauseAfter("SIGKILL", "median 0.3 s, worst 1 s, no error", func(n *rig.Node) { n.Kill() })},
	{name: "sigstop", alone: pauseAfter("SIGSTOP", "", (*rig.Node).Freeze)},
	{name: "sigterm", alone: pauseAfter("SIGTERM", "median 0.25 s", (*rig.Node).Terminate)},
	{name: "elections", alone: electionsUnderLoad},
	{name: "memory", alone: memoryPerCounter},
	{name: "disk", alone: peakDisk},
	{name: "latency", alone: latencyAgainstThroughput},
	{name: "scale", onLarge: tenTimesTheKeys},
	{name: "restart", onLarge: restartEarlyAndLate},
	{name: "flood", onLarge: latencyWhileAllAreDue},
	{name: "snapshot", onLarge: latencyWhileLeaderSnapshots},
	{name: "flush", onLarge: diskAfterFlush},
	{name: "idsize", onIDs: memoryAndDiskOfIDs},
	{name: "idscale", onIDs: tenTimesTheLedger},
	{name: "idrate", onIDs: onceBesideManyIDs},
	{name: "idpipeline", onIDs: pipelinedOnceBesideRelease1},
	{name: "idjoin", onIDs: joinBesideManyIDs},
}

const headlineRows = "client1,clients50,pipeline,clients500,half,sigkill,elections,memory,disk,restart,flood,flush"

const ledgerRows = "unjournaled,idsize,idscale,idrate,idpipeline,idjoin"

// A report gathers the table, and prints each part as it comes.
type report struct {
	findings []finding
	lengths  []string
}

func (r *report) add(name string, measure func() []finding) {
	started := time.Now()
	found := measure()
	length := fmt.Sprintf("%s %.0f s", name, time.Since(started).Seconds())
	fmt.Printf("%sTook: %s\n", markdown(found), length)
	r.findings, r.lengths = append(r.findings, found...), append(r.lengths, length)
}

func TestPerformance(t *testing.T) {
	if *rowNames == "" {
		t.Skip("give -rows all")
	}
	var r report
	var large, ids []row
	for _, row := range chosenRows(t) {
		switch {
		case row.onLarge != nil:
			large = append(large, row)
		case row.onIDs != nil:
			ids = append(ids, row)
		default:
			t.Run(row.name, func(t *testing.T) { r.add(row.name, func() []finding { return row.alone(t) }) })
		}
	}
	if len(large) > 0 {
		t.Run("large", func(t *testing.T) {
			var l *loaded
			r.add("loading", func() []finding { l = startLoaded(t, manyKeys()); return nil })
			for _, row := range large {
				r.add(row.name, func() []finding { return row.onLarge(l) })
			}
			l.check()
		})
	}
	if len(ids) > 0 {
		t.Run("ids", func(t *testing.T) {
			var l *withIDs
			r.add("loading IDs", func() []finding { l = startWithIDs(t, manyIDs()); return nil })
			for _, row := range ids {
				r.add(row.name, func() []finding { return row.onIDs(l) })
			}
			l.check()
		})
	}
	fmt.Printf("\n%d cores, %s/%s. Medians of %d alternating runs of %g s, with the lowest and highest in brackets.\n\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, *pairs, *seconds)
	fmt.Print("| What | Target | Measured | Detail |\n| --- | --- | --- | --- |\n", markdown(r.findings), "\n")
	fmt.Println("Took:", strings.Join(r.lengths, ", "))
}

func chosenRows(t *testing.T) []row {
	if min(*pairs, *kills, *repeats) < 1 {
		t.Fatal("-pairs, -kills and -repeats must be at least 1")
	}
	if *rowNames == "all" {
		return rows
	}
	var known []string
	for _, row := range rows {
		known = append(known, row.name)
	}
	names := strings.Split(strings.NewReplacer("headline", headlineRows, "ledger", ledgerRows).Replace(*rowNames), ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			t.Fatalf("no row %q among %s", name, strings.Join(known, ","))
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !slices.Contains(names, r.name) })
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
