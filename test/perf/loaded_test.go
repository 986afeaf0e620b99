package perf

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tally/cmd/tally/bench"
	"tally/test/internal/rig"
)

const (
	pollEvery = 20 * time.Millisecond
	// betweenTurns is longer than a node that is due takes to follow another's snapshot with its own.
	betweenTurns = time.Second
	// compactionTime lets a node compact its log behind a new snapshot.
	compactionTime = 300 * time.Millisecond
	minCycleBytes  = 16 << 20
	fillerBytes    = 256 << 10
)

// loaded is a cluster with many counters, whose clients are on the node that led at first.
type loaded struct {
	*side
	cluster *rig.Cluster
	leader  *rig.Node
}

func startLoaded(t *testing.T, keys int) *loaded {
	c := rig.Start(t, 3)
	leader := c.Leader()
	l := &loaded{newSide(t, keysText(keys), leader.Addr(), bench.Incr, keys), c, leader}
	l.settle()
	return l
}

// settle waits until no node writes a snapshot or waits for its turn to.
func (l *loaded) settle() {
	for w := watchSnapshots(l.cluster.Running()...); w.look() < betweenTurns; time.Sleep(pollEvery) {
		if time.Since(w.started) > longestRun {
			l.t.Fatal("the snapshots don't end")
		}
	}
	if l.cluster.Leader() != l.leader {
		l.t.Fatal("leadership has moved, so the clients are no longer on the leader")
	}
}

// fill grows the log, but not the data, while more says so. It has one write under way, and no load beside it.
func (l *loaded) fill(more func(writtenBytes int64) bool) {
	conn, filler := l.leader.Dial(), strings.Repeat("x", fillerBytes)
	for written, deadline := int64(0), time.Now().Add(longestRun); more(written); {
		_, err := conn.Do("SET", "filler", filler)
		if err == nil {
			written += fillerBytes
		}
		if err != nil && !rig.IsOutage(err) || time.Now().After(deadline) {
			l.t.Fatalf("after %d bytes of filler: %v", written, err)
		}
	}
}

// flood fills the log until one of nodes has begun a snapshot, and then for a further share of a cycle.
// A cycle is the most that a log grows before a snapshot is due. Each node is due in its last quarter.
func (l *loaded) flood(share float64, nodes ...*rig.Node) {
	w := watchSnapshots(nodes...)
	l.fill(func(int64) bool { w.look(); return !w.seen })
	cycleBytes := max(minCycleBytes, storedSnapshot(l.leader).bytes/2)
	l.fill(func(written int64) bool { return float64(written) < share*float64(cycleBytes) })
}

// A snapshotFile tells a node's stored snapshots apart. It is zero if there is none.
type snapshotFile struct{ bytes, writtenNs int64 }

func storedSnapshot(n *rig.Node) snapshotFile {
	info, err := os.Stat(filepath.Join(n.DataDir, "snapshot"))
	if err != nil {
		return snapshotFile{}
	}
	return snapshotFile{info.Size(), info.ModTime().UnixNano()}
}

func snapshotting(n *rig.Node) bool {
	unfinished, _ := filepath.Glob(filepath.Join(n.DataDir, "snapshot*.tmp")) // fails only for a bad pattern
	return len(unfinished) > 0
}

// A snapshotWatch follows snapshots by their files, which costs the nodes nothing.
type snapshotWatch struct {
	nodes             []*rig.Node
	stored            []snapshotFile
	finished          []int // for each node
	seen              bool  // one was under way or has ended
	started, lastSeen time.Time
}

func watchSnapshots(nodes ...*rig.Node) *snapshotWatch {
	w := &snapshotWatch{nodes: nodes, finished: make([]int, len(nodes)), started: time.Now(), lastSeen: time.Now()}
	for _, n := range nodes {
		w.stored = append(w.stored, storedSnapshot(n))
	}
	return w
}

// look tells for how long there has been no snapshot.
func (w *snapshotWatch) look() time.Duration {
	for i, n := range w.nodes {
		writing, stored := snapshotting(n), storedSnapshot(n)
		if writing || stored != w.stored[i] {
			w.seen, w.lastSeen = true, time.Now()
		}
		if stored != w.stored[i] {
			w.stored[i] = stored
			w.finished[i]++
		}
	}
	return time.Since(w.lastSeen)
}

// rounds is how many snapshots every node has finished.
func (w *snapshotWatch) rounds() int { return slices.Min(w.finished) }

// over looks, and reports whether every node has taken a snapshot and compacted its log, or no other is due.
func (w *snapshotWatch) over() bool {
	quiet := w.look()
	return quiet > betweenTurns || quiet > compactionTime && w.rounds() > 0
}
