package perf

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"tally/cmd/tally/bench"
	"tally/test/internal/events"
	"tally/test/internal/gauge"
	"tally/test/internal/rig"
)

// ledgerRunLength is a multiple of -seconds. A shorter run would end before most flushes and compactions.
const ledgerRunLength = 3

func manyIDs() int { return int(*idMillions * 1e6) }

// withIDs is a cluster whose ledger holds many IDs. Its side is ONCE around INCR, which adds to them.
type withIDs struct {
	*loaded
	ids    int
	backup idBackup
}

func startWithIDs(t *testing.T, ids int) *withIDs {
	backup, c := writeIDBackup(t, ids), rig.New(t, 3, "--log-level", "debug")
	for _, n := range c.Nodes {
		n.Expect = 0
	}
	founder := c.Nodes[0]
	restore := rig.Command{Args: []string{rig.Binary(t), "restore", backup.path, "--data", founder.DataDir}}
	if result := rig.RunFor(t, longestRun, restore); result.Code != 0 {
		t.Fatal(result)
	}
	must(t, os.Remove(backup.path))
	founder.Start()
	founder.WaitReady()
	c.Start()
	c.WaitVoters(3)
	leader := c.Leader()
	l := &withIDs{&loaded{lastingOnce(t, humanize.Comma(int64(ids))+" IDs", leader.Addr()), c, leader}, ids, backup}
	l.waitIdle()
	return l
}

func lastingOnce(t *testing.T, name, addr string) *side {
	s := newSide(t, name, addr, bench.Once, spreadKeys)
	s.counters.OnceSeconds = events.LifetimeSeconds
	return s
}

func (l *withIDs) check() {
	l.side.check()
	l.backup.check(l.t, l.leader)
}

func (l *withIDs) cpuSeconds() (total float64) {
	for _, n := range l.cluster.Running() {
		info, err := n.Info("cpu")
		must(l.t, err)
		for _, field := range []string{"used_cpu_sys", "used_cpu_user"} {
			seconds, err := strconv.ParseFloat(info[field], 64)
			must(l.t, err)
			total += seconds
		}
	}
	return total
}

// waitIdle waits for the work that a load has left behind, and gives the processor time that it took.
func (l *withIDs) waitIdle() (cpuSeconds float64) {
	const window, idleShare = 250 * time.Millisecond, 0.25
	start := l.cpuSeconds()
	for last, deadline := start, time.Now().Add(longestRun); time.Now().Before(deadline); {
		time.Sleep(window)
		now := l.cpuSeconds()
		if now-last < idleShare*window.Seconds() {
			return last - start
		}
		last = now
	}
	l.t.Fatal("the nodes never come to rest")
	return 0
}

// alternate runs the sides in turn. The compactions that a run leaves behind count as part of its time.
func (l *withIDs) alternate(sides ...*side) []sample {
	rates := make([]sample, len(sides))
	for round := range *repeats {
		for turn := range sides {
			i := (round + turn) % len(sides)
			s, load := sides[i], sides[i].load
			load.Duration *= ledgerRunLength
			result := s.run(s.t.Context(), load)
			if result.Refused+result.Unknown > 0 {
				s.t.Fatalf("%s: a run with errors measures nothing: %+v", s.name, result.Outcomes)
			}
			rates[i] = append(rates[i], float64(result.Acknowledged)/(result.Seconds+l.waitIdle()/float64(runtime.NumCPU())))
		}
	}
	return rates
}

func ratio(what, target string, rates, base sample) finding {
	return finding{what, target, rates.over(base).spread("×"), rates.perSecond() + " against " + base.perSecond()}
}

func (l *withIDs) journaledOnce() *side {
	s := lastingOnce(l.t, "journaled", l.leader.Addr())
	l.leader.Do("JOURNAL", "CREATE", s.counters.Prefix, s.counters.Prefix)
	return s
}

func onceBesideManyIDs(l *withIDs) []finding {
	plain, brief := plainIncr(l.t, "plain INCR", l.leader.Addr()), newSide(l.t, "brief", l.leader.Addr(), bench.Once, spreadKeys)
	brief.counters.OnceSeconds = 1
	journaled := l.journaledOnce()
	rates := l.alternate(plain, l.side, journaled, brief)
	checkAll(plain, journaled, brief)
	what := "ONCE around INCR, 50 clients, with " + l.name + " stored"
	return []finding{
		ratio(what, "≥ 0.6× plain INCR", rates[1], rates[0]),
		ratio("The same on a journaled key", "≥ 0.4× plain INCR", rates[2], rates[0]),
		ratio("The same without a journal, while IDs expire as fast as they come", "", rates[3], rates[0]),
	}
}

func pipelinedOnceBesideRelease1(l *withIDs) []finding {
	old, release1 := rig.New(l.t, 3), rig.Release1(l.t)
	for _, n := range old.Nodes {
		n.Binary = release1
	}
	old.Start()
	defer old.Kill()
	before := lastingOnce(l.t, "release 1", old.Leader().Addr()).with(50, 16)
	rates := l.alternate(l.with(50, 16), before)
	before.check()
	return []finding{ratio("ONCE in pipelines of 16 with "+l.name+" stored, against release 1, which starts with none", "", rates[0], rates[1])}
}

func incrBesideJournalsAndSeals(t *testing.T) []finding {
	const prefixes, journals = 10_000, 10
	leader := rig.Start(t, 3).Leader()
	waitLevel2(t, leader)
	s := plainIncr(t, "beside them", leader.Addr())
	// They sort on both sides of the counters, so that no look-up is cut short.
	around := func(kind string, i int) string {
		return fmt.Sprintf("%s%c%s%d:", s.counters.Prefix, "/a"[i%2], kind, i)
	}
	var setUp [][]string
	for i := range prefixes {
		setUp = append(setUp, []string{"SEALPREFIX", around("sealed", i)})
	}
	for i := range journals {
		setUp = append(setUp, []string{"JOURNAL", "CREATE", strconv.Itoa(i), around("journaled", i)})
	}
	sender := rig.NewResender([]*rig.Node{leader}, 0)
	defer sender.Close()
	must(t, sender.Send(t.Context(), setUp...))
	return []finding{compare("INCR outside any journal, beside 10 journals and 10,000 sealed prefixes", "0.95", s, plainIncr(t, "plain INCR", startLeader(t)))}
}

// residentMB gives each node's resident memory after enough new IDs to fill its memtables and its cache.
func (l *withIDs) residentMB() (resident sample) {
	load := l.with(50, 16).load
	load.Duration *= 2 * ledgerRunLength
	l.run(l.t.Context(), load)
	for _, n := range l.cluster.Nodes {
		resident = append(resident, gauge.Read(l.t, n).ResidentBytes()/1e6)
	}
	l.waitIdle()
	return resident
}

func (l *withIDs) storedIDs() float64 { return gauge.Read(l.t, l.leader)["tally_once_ids"] }

func memoryAndDiskOfIDs(large *withIDs) []finding {
	small := startWithIDs(large.t, large.ids/4)
	less, fewer := small.residentMB(), small.storedIDs()
	small.check()
	small.cluster.Kill()
	more, ids := large.residentMB(), large.storedIDs()
	var tables, all sample
	for _, n := range large.cluster.Nodes {
		tables, all = append(tables, gauge.Read(large.t, n)["tally_ledger_disk_bytes"]/ids), append(all, usedMiB(n)*mib/ids)
	}
	return []finding{
		{"Resident memory with " + large.name, "≤ 600 MB", more.spread(" MB"), fmt.Sprintf("the three nodes, as a pipelined load ends at %.1f million", ids/1e6)},
		{"The same against " + small.name, "≤ 1.25×", fmt.Sprintf("%.2f×", more.median()/less.median()), fmt.Sprintf("%s at %.1f million", less.spread(" MB"), fewer/1e6)},
		{"Disk for each of those IDs", "≤ 120 bytes", tables.spread(" bytes"), "the ledger's files; the whole directory has " + all.spread(" bytes")},
	}
}

// A ledgerTimes holds what must not grow with the ledger.
type ledgerTimes struct{ historyMs, restartSeconds, snapshotMs sample }

func tenTimesTheLedger(large *withIDs) []finding {
	small := startWithIDs(large.t, large.ids/10)
	less := small.times()
	small.cluster.Kill()
	more := large.times()
	line := func(what, unit string, more, less sample) finding {
		return finding{what + ", with " + large.name + " and a twentieth as many records, against a tenth of both", "≤ 2×",
			fmt.Sprintf("%.2f×", more.median()/less.median()), more.spread(unit) + " against " + less.spread(unit)}
	}
	return []finding{
		line("HISTORY of a key with 100 records", " ms", more.historyMs, less.historyMs),
		line("Restart of a follower after a snapshot", " s", more.restartSeconds, less.restartSeconds),
		line("A local snapshot", " ms", more.snapshotMs, less.snapshotMs),
	}
}

func (l *withIDs) times() (times ledgerTimes) {
	const keys, recordsPerKey = 200, 100
	// Rounds over all keys spread each key's records through the journal.
	l.leader.Do("JOURNAL", "CREATE", "history", "history:")
	conn, perRound := l.leader.Dial(), max(keys, l.ids/20/recordsPerKey)
	for range recordsPerKey {
		for key := range perRound {
			conn.Send("INCR", "history:"+strconv.Itoa(key))
		}
		must(l.t, conn.Flush())
		for range perRound {
			_, err := conn.Receive()
			must(l.t, err)
		}
	}
	follower := l.cluster.Follower()
	for i := range 1 + *repeats {
		l.waitIdle()
		l.flood(0, follower)
		if l.settle(); i > 0 { // the first has the records to flush
			times.snapshotMs = append(times.snapshotMs, l.lastSnapshotMs(follower))
		}
	}
	for key := range keys {
		started := time.Now()
		if records, err := conn.Do("HISTORY", "history:"+strconv.Itoa(key)); len(records.Items) != recordsPerKey {
			l.t.Fatalf("HISTORY gave %d records: %v", len(records.Items), err)
		}
		times.historyMs = append(times.historyMs, 1000*time.Since(started).Seconds())
	}
	for range *repeats {
		times.restartSeconds = append(times.restartSeconds, restartSeconds(follower))
	}
	return times
}

func (l *withIDs) lastSnapshotMs(n *rig.Node) float64 {
	found := regexp.MustCompile(`took a snapshot.* took=(\S+)`).FindAllStringSubmatch(n.Log(), -1)
	if len(found) == 0 {
		l.t.Fatalf("%s has logged no snapshot", n.Name)
	}
	took, err := time.ParseDuration(found[len(found)-1][1])
	must(l.t, err)
	return 1000 * took.Seconds()
}

// joinBesideManyIDs leaves the cluster with a fourth node.
func joinBesideManyIDs(l *withIDs) []finding {
	joiner, load := l.cluster.Add(), l.load
	load.Rate = 5000
	joiner.Start()
	joiner.WaitHealthy()
	var progress []string
	var peakMB float64
	result := l.runWhile(load, "the new node to serve", func() bool {
		time.Sleep(10 * pollEvery)
		peakMB = max(peakMB, gauge.Read(l.t, joiner).ResidentBytes()/1e6)
		code, reason, _ := joiner.Get("/readyz")
		if strings.Contains(reason, "receiving a snapshot") && !slices.Contains(progress, reason) {
			progress = append(progress, reason)
		}
		return code != 200
	})
	installed := strings.Count(joiner.Log(), installedText)
	return []finding{{"A new node joins beside " + l.name + ", under 5,000 ONCE a second", "one snapshot, bounded memory, progress shown",
		fmt.Sprintf("%d snapshot, at most %.0f MB resident, %d steps of progress", installed, peakMB, len(progress)),
		fmt.Sprintf("%.0f MiB in %.0f s; clients saw %.1fk/s, p99 %.0f ms and %d errors",
			usedMiB(joiner), result.Seconds, result.PerSecond/1000, result.LatencyMs.P99, result.Refused+result.Unknown)}}
}

// installedText is what raft logs after it has installed a snapshot.
const installedText = "Installed remote snapshot"
