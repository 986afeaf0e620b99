package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tally/test/internal/gauge"
	"tally/test/internal/rig"
)

// flipByte damages a file near its start, in place. A second call mends it.
func flipByte(t *testing.T, n *rig.Node, name string) {
	t.Helper()
	const offset = 20
	file, err := os.OpenFile(filepath.Join(n.DataDir, name), os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var one [1]byte
	if _, err = file.ReadAt(one[:], offset); err == nil {
		_, err = file.WriteAt([]byte{^one[0]}, offset)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// filesOf reads the files that start with prefix, by the rest of their names.
func filesOf(n *rig.Node, prefix string) map[string][]byte {
	files := map[string][]byte{}
	paths, _ := filepath.Glob(filepath.Join(n.DataDir, prefix+"*"))
	for _, path := range paths {
		files[strings.TrimPrefix(filepath.Base(path), prefix)], _ = os.ReadFile(path)
	}
	return files
}

func expectFiles(t *testing.T, n *rig.Node, prefix string, want map[string][]byte) {
	t.Helper()
	if got := filesOf(n, prefix); !maps.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("%s* of %s: %q differ from %q", prefix, n.Name, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

func waitWarning(t *testing.T, n *rig.Node, text string) {
	t.Helper()
	rig.Eventually(t, "a warning with "+text, func() error {
		status, err := n.TryStatus()
		if err == nil && !strings.Contains(strings.Join(status.Warnings, "\n"), text) {
			err = fmt.Errorf("%q", status.Warnings)
		}
		return err
	})
}

// waitReplaced waits until the node is a voter of the same cluster under another ID.
func waitReplaced(t *testing.T, c *rig.Cluster, n *rig.Node, old rig.Status) {
	t.Helper()
	rig.Eventually(t, n.Name+" to be a new member", func() error {
		status, err := n.TryStatus()
		if err == nil && (status.ID == old.ID || status.ClusterID != old.ClusterID) {
			err = fmt.Errorf("%+v", status)
		}
		return err
	})
	waitRole(t, c.Others(n)[0], n.Name, "voter", "leader")
	waitTolerant(t, c)
}

func TestADamagedNodeRepairsItselfUnderLoad(t *testing.T) {
	c := rig.Start(t, 3, "--replace-damaged")
	n := c.Follower()
	witness, old := c.Others(n)[0], n.Status()
	load := rig.StartLoad(t, "hits", 2, c.Others(n)...)
	for _, name := range []string{"log-0000000000", "log"} {
		load.Undisturbed(c.Others(n), func() {
			n.Terminate()
			flipByte(t, n, name)
			damaged := filesOf(n, "")
			maps.DeleteFunc(damaged, func(name string, _ []byte) bool {
				return strings.HasPrefix(name, "damaged.") || strings.HasSuffix(name, ".tmp")
			})
			n.Start()
			waitReplaced(t, c, n, old)
			expectFiles(t, n, "damaged.", damaged)
		})
		waitWarning(t, witness, n.Name+" was damaged ("+name+": ")
		rig.Eventually(t, "a record of the repair", func() error {
			if trail := witness.MustCLI("audit"); strings.Count(trail, "replaces="+old.ID) != 1 {
				return fmt.Errorf("%s", trail)
			}
			return nil
		})
		old = n.Status()
	}
	load.Check(n)
	expectAgreement(t, n)
	if own, other := gauge.Read(t, n)["tally_repair_age_seconds"], gauge.Read(t, witness)["tally_repair_age_seconds"]; own > 3600 || other < 3600 {
		t.Errorf("the ages of the repairs are %v and %v", own, other)
	}
}

// The leader finds the damage as it reads its snapshot for a new node.
func TestALeaderThatFindsDamageWhileItRunsRepairsItself(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3, "--replace-damaged", "--log-level", "debug")
	c.Nodes[0].Do("ONCE", "event", "INCRBY", "hits", "7")
	leader := c.Leader()
	for range 2 { // the log is kept from the snapshot before the last
		addEntries(leader)
		causeSnapshot(t, leader)
	}
	old := leader.Status()
	flipByte(t, leader, "snapshot")
	c.Add().Start()
	waitReplaced(t, c, leader, old)
	expect(t, leader.Dial(), ":7", "ONCE", "event", "INCRBY", "hits", "7")
	expectAgreement(t, leader)
}

func TestTwoDamagedNodesOfThreeWaitAndTouchNothing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3, "--replace-damaged")
	sound := c.Leader()
	first, second := c.Others(sound)[0], c.Others(sound)[1]
	sound.Do("INCRBY", "hits", "7")
	old, files := second.Status(), map[*rig.Node]map[string][]byte{}
	for _, n := range c.Others(sound) {
		n.Kill()
		flipByte(t, n, "log")
		files[n] = filesOf(n, "")
	}
	// They start while the sound node still takes itself for the leader.
	first.Start()
	second.Start()
	waitWarning(t, sound, first.Name+" is damaged (log: ")
	second.WaitLog("waiting with the repair")
	second.WaitHealthy()
	rig.Throughout(t, 2*time.Second, "a node that waits", func() error {
		status, body, err := second.Get("/readyz")
		if err == nil && (status != http.StatusServiceUnavailable || !strings.Contains(body, "damaged")) {
			err = fmt.Errorf("%d %s", status, body)
		}
		return err
	})
	first.Terminate()
	for n, before := range files {
		expectFiles(t, n, "", before)
	}

	flipByte(t, first, "log")
	first.Start()
	waitReplaced(t, c, second, old)
	expect(t, second.Dial(), `"7"`, "GET", "hits")
}

func TestSomeDamagedNodesStopInSpiteOfTheFlag(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 4, "--replace-damaged")
	leader := c.Leader()
	n := c.Others(leader)[0]
	n.Kill()
	expectUntouched := func(code int, words ...string) {
		t.Helper()
		before := filesOf(n, "")
		n.Start()
		expectStop(t, n.Wait(), code, words...)
		expectFiles(t, n, "", before)
	}
	flipByte(t, n, "log")
	flipByte(t, n, "identity")
	expectUntouched(1, "damaged: identity")
	flipByte(t, n, "identity")
	leader.MustCLI("member", "remove", n.Name)
	expectUntouched(exitRemoved, "removed")

	n = rig.NewNode(t, "lonely", "--replace-damaged", "--bootstrap-expect", "3")
	n.Start()
	n.WaitLog("waiting for a cluster")
	n.Kill()
	flipByte(t, n, "log")
	expectUntouched(1, "no cluster", "damaged: log")
}
