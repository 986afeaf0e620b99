package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"tally/test/internal/rig"
)

func TestClusterFormsInAnyOrderOfStarting(t *testing.T) {
	t.Parallel()
	// All join n1 alone, so the orders differ in when the only seed appears.
	for _, order := range [][]int{{0, 1, 2}, {1, 0, 2}, {2, 1, 0}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			c := rig.New(t, 3)
			for _, i := range order {
				n := c.Nodes[i]
				n.Seeds = c.Nodes[:1]
				n.Start()
				n.WaitHealthy()
			}
			c.WaitReady()
			c.WaitVoters(3)
			for i, n := range c.Nodes {
				expect(t, n.Dial(), fmt.Sprint(":", i+1), "INCR", "hits")
			}
		})
	}
}

func TestTwoOfThreeFoundersServeNothing(t *testing.T) {
	t.Parallel()
	c := rig.New(t, 3)
	for _, n := range c.Nodes[:2] {
		n.Start()
		n.WaitHealthy()
	}
	conn := c.Nodes[0].Dial()
	expect(t, conn, "-TRYAGAIN", "INCR", "hits")
	c.Start()
	expect(t, conn, ":1", "INCR", "hits")
}

func TestInfoDescribesTheCluster(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3)
	leader := c.Leader()
	for _, n := range c.Nodes {
		n.Do("INCR", "hits")
		info, err := n.Info()
		if err != nil {
			t.Fatal(err)
		}
		want := rig.Info{"raft_name": n.Name, "raft_role": "follower", "raft_leader": leader.Name, "raft_voters": "3", "role": "master", "redis_version": "8.8.0"}
		if n == leader {
			want["raft_role"] = "leader"
		}
		for field, value := range want {
			if info[field] != value {
				t.Errorf("%s says %s:%s, want %s", n.Name, field, info[field], value)
			}
		}
		if info.Int("raft_term") == 0 || info.Int("raft_applied_index") == 0 || info["tally_version"] == "" {
			t.Errorf("%s lacks its term, index or version: %v", n.Name, info)
		}
	}
}

func TestLoneNodeServesAndGrows(t *testing.T) {
	t.Parallel()
	c := rig.New(t, 1)
	founder := c.Nodes[0]
	founder.Expect = 0
	c.Start()
	expect(t, founder.Dial(), ":1", "INCR", "hits")
	founder.Restart()
	expect(t, founder.Dial(), ":2", "INCR", "hits")

	c.Add()
	c.Add()
	c.Start()
	c.WaitVoters(3)
	expectMentions(t, c.Nodes[1].CLI("status").Stdout, "--join")
	founder.Kill()
	if count := c.Leader().Counter("hits"); count != 2 {
		t.Errorf("the new members count %d, want 2", count)
	}
}

func TestEnvironmentStandsInForFlags(t *testing.T) {
	t.Parallel()
	n := rig.NewNode(t, "from-env")
	n.Client.Password = "a password from a file"
	passwordFile := writeFile(t, "password", n.Client.Password+"\n")
	n.Process = rig.Spawn(t, n.Name, rig.Command{Args: []string{rig.Binary(t), "serve"}, Env: []string{
		"TALLY_NAME=" + n.Name, "TALLY_DATA=" + n.DataDir, "TALLY_LISTEN=" + n.Addr(), "TALLY_PEER_LISTEN=" + n.PeerAddr(),
		"TALLY_GOSSIP_LISTEN=" + n.GossipAddr(), "TALLY_HTTP_LISTEN=" + n.HTTPAddr(), "TALLY_PASSWORD_FILE=" + passwordFile,
	}, Dir: t.TempDir()})
	n.WaitReady()
	if info, err := n.Info("raft"); info["raft_name"] != n.Name {
		t.Errorf("INFO gave %v, %v", info, err)
	}
	if entries, err := os.ReadDir(n.DataDir); len(entries) == 0 {
		t.Errorf("nothing is in TALLY_DATA: %v", err)
	}
	expect(t, dialAs(t, n, "", ""), "-NOAUTH", "INCR", "hits")
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
