package operator

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

// files returns the content of each file in a folder.
func files(t *testing.T, folder string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	content := map[string]string{}
	for _, entry := range entries {
		content[entry.Name()] = string(readFile(t, filepath.Join(folder, entry.Name())))
	}
	return content
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func writeFile(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func restored(t *testing.T, name, backup string) *rig.Node {
	t.Helper()
	node := rig.NewNode(t, name)
	expect(t, rig.CLI(t, "restore", backup, "--data", node.DataDir), 0, "Counters go back", "would repeat")
	node.Start()
	node.WaitReady()
	return node
}

func TestBackupUnderLoadRestoresEverything(t *testing.T) {
	c := rig.Start(t, 3)
	conn := c.Leader().Dial()
	fill(t, conn, 20_000)
	script(t, conn, "ONCE event-1 INCRBY bill 5", "SEAL bill", "SEAL absent", "HPEXPIREAT key:1 "+farMs+" FIELDS 1 calls",
		"SELECT 15", "SET \xff\x00 \r\n PXAT 9223372036854775807")
	sha := pipe(t, conn, []string{"SCRIPT", "LOAD", "return 42"})[0].Text
	want := dump(t, conn)

	writers := startChurn(t, c.Leader().Dial(), lockstep()...)
	path := filepath.Join(t.TempDir(), "tally.backup")
	before := writers.acknowledged.Load()
	result := decode[struct {
		Bytes  int    `json:"bytes"`
		SHA256 string `json:"sha256"`
	}](t, c.Follower().MustCLI("backup", path, "--json"))
	writers.stop()
	c.Kill()
	equal(t, "size", result.Bytes, len(readFile(t, path)))
	equal(t, "digest", result.SHA256, fmt.Sprintf("%x", sha256.Sum256(readFile(t, path))))
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the backup has mode %v", info.Mode())
	}

	founder := restored(t, "founder", path)
	steps := founder.Counter("step:0")
	if steps < before {
		t.Errorf("the backup has %d writes, but %d were acknowledged before it", steps, before)
	}
	for _, command := range lockstep() {
		want[fmt.Sprintf("0 %q", command[1])] = fmt.Sprint(steps, " until :-1")
	}
	joiner := join(t, "joiner", founder)
	waitStatus(t, joiner, "two voters", healthy(2))
	// As the leader, the joiner can answer only from its own copy.
	joiner.MustCLI("leader", "transfer", "joiner")
	conn = joiner.Dial()
	sameContent(t, dump(t, conn), want)
	equal(t, "the rest of the state", script(t, conn, "ONCE event-1 INCRBY bill 5", "SEALED bill", "SEALED absent",
		"HPEXPIRETIME key:1 FIELDS 2 calls errors", "EVALSHA "+sha+" 0"), ":5 :1 :1 [:"+farMs+", :-1] :42")
	expect(t, founder.CLI("verify"), 0)
}

func TestEmptyNodesJoinARestoredOneOnlyIfTheirJoinListsIt(t *testing.T) {
	source := rig.StartNode(t)
	source.Do("SET", "order:id", "48000")
	path := filepath.Join(t.TempDir(), "tally.backup")
	source.MustCLI("backup", path)

	c, later := rig.New(t, 3), restored(t, "later", path)
	later.Kill()
	later.Seeds = c.Nodes
	later.Start()
	later.WaitReady()
	c.Start()
	equal(t, "the counter among nodes that it only calls", c.Nodes[0].Counter("order:id"), 0)
	waitStatus(t, later, "a warning", func(s status) bool {
		return len(s.Members) == 1 && strings.Contains(strings.Join(s.Warnings, "\n"), "leads to another cluster")
	})

	c.Kill()
	for _, node := range c.Nodes {
		node.DataDir, node.Seeds = t.TempDir(), append(slices.Clone(c.Nodes), later)
	}
	c.Start()
	equal(t, "the counter", c.Nodes[0].Counter("order:id"), 48000)
}

func TestBackupAndRestoreAreWholeOrNothing(t *testing.T) {
	node := rig.StartNode(t)
	fill(t, node.Dial(), 10_000)
	sound := []byte(node.MustCLI("backup", "-"))
	folder := t.TempDir()
	path := writeFile(t, filepath.Join(folder, "tally.backup"), sound)

	damaged := [][]byte{nil, sound[:len(sound)/2], sound[:len(sound)-1], append(slices.Clone(sound), 0)}
	for _, at := range []int{0, 11, 17, len(sound) / 2, len(sound) - 1} {
		flipped := bytes.Clone(sound)
		flipped[at] ^= 4
		damaged = append(damaged, flipped)
	}
	for _, content := range damaged {
		parent := t.TempDir()
		bad := writeFile(t, filepath.Join(t.TempDir(), "bad"), content)
		expect(t, rig.CLI(t, "restore", bad, "--data", filepath.Join(parent, "data")), 1, "damaged")
		equal(t, "files written", len(files(t, parent)), 0)
	}

	expect(t, rig.CLI(t, "restore", path, "--data", node.DataDir), 1, "in use")
	expect(t, rig.CLI(t, "restore", path, "--data", folder), 1, folder)
	piped := rig.Run(t, rig.Command{Args: []string{rig.Binary(t), "restore", "-", "--data", t.TempDir(), "--json"}, Stdin: string(sound)})
	expect(t, piped, 0, `"keys": 10000`, `"changed": true`)

	expect(t, node.CLI("backup", folder), 1, "not a regular file")
	node.Kill()
	expect(t, rig.CLI(t, "restore", path, "--data", node.DataDir), 1, "not empty")
	expect(t, node.CLI("backup", path), 4)
	if !maps.Equal(files(t, folder), map[string]string{"tally.backup": string(sound)}) {
		t.Error("a failed command changed the folder of the backup")
	}
}

func TestRecoverAfterAMajorityIsGone(t *testing.T) {
	c := rig.Start(t, 3)
	survivor := c.Leader()
	lost := c.Others(survivor)
	script(t, survivor.Dial(), "INCRBY hits 41", "ONCE event-1 INCR hits")
	oldID := waitStatus(t, survivor, "a healthy cluster", healthy(3)).ClusterID
	expect(t, rig.CLI(t, "recover", "--data", survivor.DataDir, "--yes"), 1, "in use")
	c.Kill()

	before := files(t, survivor.DataDir)
	unasked := rig.Command{Args: []string{rig.Binary(t), "recover", "--data", survivor.DataDir}, Env: []string{"TALLY_YES=true"}}
	expect(t, rig.Run(t, unasked), 2, "--yes", "are lost", lost[0].Name)
	if !maps.Equal(files(t, survivor.DataDir), before) {
		t.Error("the directory changed without --yes")
	}
	empty := t.TempDir()
	expect(t, rig.CLI(t, "recover", "--data", empty, "--yes"), 1, empty)
	equal(t, "files written", len(files(t, empty)), 0)

	expect(t, rig.CLI(t, "recover", "--data", survivor.DataDir, "--yes"), 0, "sole member")

	// The old majority was not gone after all: it elects a leader, which keeps calling the survivor's address.
	for _, node := range lost {
		node.Start()
	}
	for _, node := range lost {
		node.WaitReady()
	}
	equal(t, "in the old cluster", script(t, lost[0].Dial(), "INCRBY hits 1000"), ":1042")
	survivor.Seeds, survivor.Expect = nil, 0
	survivor.Restart()
	equal(t, "after recovery", script(t, survivor.Dial(), "ONCE event-1 INCR hits", "INCR hits"), ":42 :43")

	// An old member that starts and finds only the new cluster stops.
	load := rig.StartLoad(t, "load", 2, survivor)
	load.Undisturbed([]*rig.Node{survivor}, func() {
		survivor.WaitLog("another cluster")
		for _, node := range lost {
			node.Kill()
		}
		lost[0].Start()
		expect(t, lost[0].Wait(), 1, "belongs to another cluster")
	})
	load.Check(survivor)
	equal(t, "in the new cluster", survivor.Counter("hits"), 43)
	if got := waitStatus(t, survivor, "a cluster of one", healthy(1)); got.ClusterID == oldID {
		t.Error("the cluster kept its ID")
	}

	equal(t, "on a new member", join(t, lost[0].Name, survivor).Counter("hits"), 43)
}
