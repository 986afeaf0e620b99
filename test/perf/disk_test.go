package perf

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tally/test/internal/rig"
)

const (
	mib = 1 << 20
	// A log reaches back to the snapshot before the last, so the third under a load shows that load's peak.
	snapshotsForPeak = 3
)

func peakDisk(t *testing.T) []finding {
	l := startLoaded(t, manyKeys()/5)
	small := l.peakMiB(l.with(1, 1), snapshotsForPeak)
	large := l.peakMiB(l.with(500, 16), snapshotsForPeak)
	l.check()
	path := filepath.Join(t.TempDir(), "backup")
	l.leader.MustCLI("backup", path)
	backup, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	backupMiB := float64(backup.Size()) / mib
	line := func(batches, load string, peaks sample) finding {
		return finding{"Peak disk under steady writes to " + l.name + ", " + batches + " batches", "≤ 5× a backup", fmt.Sprintf("%.2f×", slices.Max(peaks)/backupMiB),
			fmt.Sprintf("%s: the worst node of %s, against %.1f MiB", load, peaks.spread(" MiB"), backupMiB)}
	}
	return []finding{line("small", "1 client", small), line("large", "500 clients, pipelines of 16", large)}
}

// diskAfterFlush leaves the cluster with other counters, and few.
func diskAfterFlush(l *loaded) []finding {
	l.settle()
	l.check()
	what, before := "Disk after a flush of "+l.name+", once writes have gone on", usedMiB(l.leader)
	l.leader.Do("FLUSHALL")
	l.side = plainIncr(l.t, "Tally", l.leader.Addr()).with(50, 16)
	l.peakMiB(l.side, 1)
	l.settle()
	peaks := l.peakMiB(l.side, 2)
	return []finding{{what, "≤ 128 MiB", fmt.Sprintf("%.0f MiB", slices.Max(peaks)),
		fmt.Sprintf("the worst node of %s, at its peak between the first and third snapshot; %.0f MiB before", peaks.spread(" MiB"), before)}}
}

// peakMiB runs a side until each node has taken that many snapshots, and gives the most that each directory held.
func (l *loaded) peakMiB(s *side, snapshots int) sample {
	nodes := l.cluster.Nodes
	w, peaks := watchSnapshots(nodes...), make(sample, len(nodes))
	s.runWhile(s.load, "snapshots", func() bool {
		for i, n := range nodes {
			peaks[i] = max(peaks[i], usedMiB(n))
		}
		w.look()
		return w.rounds() < snapshots
	})
	return peaks
}

func usedMiB(n *rig.Node) float64 { return float64(n.DiskBytes()) / mib }
