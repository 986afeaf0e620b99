package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tally/test/internal/rig"
)

// rejoinRounds is long enough for a node to call its --join addresses twice.
const rejoinRounds = 2500 * time.Millisecond

// outside returns a check that a node is in no cluster.
func outside(n *rig.Node) func() error {
	return func() error {
		if status, _ := n.TryStatus(); status.ClusterID != "" {
			return fmt.Errorf("it is in cluster %s", status.ClusterID)
		}
		return nil
	}
}

func TestClusterThatStartsOnADeadNodesAddressStaysApart(t *testing.T) {
	t.Parallel()
	secret := []string{"--cluster-secret", "copied along with the configuration"}
	prod := rig.Start(t, 3, secret...)
	prod.Leader().Do("SET", "balance", "100")
	dead := prod.Follower()
	dead.Terminate() // gossip forgets it at once, where after a kill it takes ten seconds
	prod.Forget(dead)

	test := rig.New(t, 3, secret...)
	for _, n := range test.Nodes {
		n.Name = "test-" + n.Name
	}
	first := test.Nodes[0]
	first.SetPorts(dead.Ports())
	first.Start()
	first.WaitHealthy()
	rig.Throughout(t, rejoinRounds, first.Name+" to wait for its own cluster", outside(first))
	test.Start()
	expect(t, first.Dial(), ":-30", "DECRBY", "balance", "30")

	for balance, c := range map[int64]*rig.Cluster{100: prod, -30: test} {
		newcomer := c.Add()
		newcomer.Name = fmt.Sprint("newcomer", balance)
		c.Start()
		for _, n := range c.Nodes {
			if got := n.Counter("balance"); got != balance {
				t.Errorf("%s has a balance of %d, want %d", n.Name, got, balance)
			}
		}
	}

	// The dead node's address is still in the --join of prod's founders.
	waitJoinWarning(t, prod.Nodes[0])
	if warnings := first.Status().Warnings; len(warnings) > 0 {
		t.Errorf("%s, whose flags are right, warns: %q", first.Name, warnings)
	}
}

func waitJoinWarning(t *testing.T, n *rig.Node) {
	t.Helper()
	rig.Within(t, 10*time.Second, "a warning about the --join of "+n.Name, func() error {
		text := n.CLI("status").Stdout
		for line := range strings.Lines(text) {
			if strings.Contains(line, n.Name) && strings.Contains(line, "--join") && strings.Contains(line, "another cluster") {
				return nil
			}
		}
		return fmt.Errorf("status is:\n%s", text)
	})
}

func TestStatusWarnsOfAJoinThatLeadsToAnotherCluster(t *testing.T) {
	t.Parallel()
	other, c := rig.StartNode(t, "--name", "other"), rig.Start(t, 3)
	misled := c.Nodes[2]
	seeds := misled.Seeds
	misled.Seeds = []*rig.Node{other}
	misled.Restart()
	waitJoinWarning(t, misled)
	expect(t, misled.Dial(), ":1", "INCR", "hits")
	expect(t, other.Dial(), "nil", "GET", "hits")

	misled.Seeds = seeds
	misled.Restart()
	rig.Eventually(t, "the warning to go", func() error {
		if warnings := c.Leader().Status().Warnings; len(warnings) > 0 {
			return fmt.Errorf("%q", warnings)
		}
		return nil
	})
}

func TestNodesWithDifferentClusterNamesRefuseEachOther(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3, "--cluster-name", "prod")
	stranger := c.Add()
	stranger.Flags = []string{"--cluster-name", "staging"}
	stranger.Start()
	stranger.WaitLog("--cluster-name")
	expectMentions(t, stranger.Log(), "prod", "staging")
	rig.Throughout(t, time.Second, stranger.Name+" to stay out", outside(stranger))
	stranger.Kill()
	c.WaitVoters(3)

	stranger.Flags = nil // no name agrees with any
	stranger.Restart()
	c.WaitVoters(4)

	// The name is stored, so a directory can't be passed off as another cluster's.
	founder := c.Nodes[0]
	founder.Kill()
	founder.Flags = []string{"--cluster-name", "staging"}
	founder.Start()
	expectStop(t, founder.Wait(), 1, "prod", "staging", "--cluster-name")
}

func TestNodeWaitsForItsAdvertisedNameToResolve(t *testing.T) {
	t.Parallel()
	const name = "late.tally.test"
	dir := t.TempDir()
	write := func(file, text string) {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write("hosts", "127.0.0.1 localhost\n")
	write("nsswitch.conf", "hosts: files\n") // so that no name server is asked
	ownFiles := []string{"unshare", "--mount", "--propagation", "private", "sh", "-c",
		`mount --bind "$0/hosts" /etc/hosts && mount --bind "$0/nsswitch.conf" /etc/nsswitch.conf && exec "$@"`, dir}
	if out, err := exec.Command(ownFiles[0], append(ownFiles[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("it takes root to give a node a hosts file of its own: %v %s", err, out)
	}
	n, stopped := rig.NewNode(t, "n1", "--advertise", name), rig.NewNode(t, "n2", "--advertise", name)
	for _, n := range []*rig.Node{n, stopped} {
		n.Prefix = ownFiles
		n.Start()
		n.WaitLog(name)
		expectMentions(t, n.Log(), "wait", "--advertise")
	}
	stopped.Terminate()

	write("hosts", "127.0.0.1 localhost "+name+"\n")
	n.WaitReady()
	expect(t, n.Dial(), ":1", "INCR", "hits")
}
