package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

// secrets are one value of each of a node's three.
type secrets struct{ cluster, password, admin string }

func (s secrets) variables(prefix string) []string {
	return []string{prefix + "CLUSTER_SECRET=" + s.cluster, prefix + "PASSWORD=" + s.password, prefix + "ADMIN_PASSWORD=" + s.admin}
}

func (s secrets) fileFlags(t *testing.T, prefix string) (flags []string) {
	for name, secret := range map[string]string{"cluster-secret": s.cluster, "password": s.password, "admin-password": s.admin} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(secret+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		flags = append(flags, prefix+name+"-file", path)
	}
	return flags
}

func TestThreeRollingRestartsChangeEverySecret(t *testing.T) {
	old, fresh := secrets{clusterSecret, password, adminPassword}, secrets{otherSecret, "pw-new-77d0", "root-new-1b5e"}
	c := rig.New(t, 3)
	for _, n := range c.Nodes {
		n.Env, n.Client.Password = old.variables("TALLY_"), old.password
	}
	c.Start()
	load := rig.StartLoad(t, "hits", 2, c.Nodes...)
	round := func(env, flags []string) {
		leader := c.Leader()
		for _, n := range append(c.Others(leader), leader) {
			waitTolerant(t, c)
			load.Undisturbed(c.Others(n), func() {
				n.Terminate()
				expectNoSecretTrouble(t, n)
				n.Env, n.Flags = env, flags
				n.Restart()
			})
		}
	}

	round(append(old.variables("TALLY_"), fresh.variables("TALLY_SECOND_")...), nil)
	for _, n := range c.Nodes {
		load.Remove(n)
		n.Client.Password = fresh.password
		load.Add(n)
	}
	round(fresh.variables("TALLY_"), old.fileFlags(t, "--second-"))
	for _, n := range c.Nodes {
		expect(t, dialAs(t, n, "admin", old.admin), "+OK", "AUTH", old.password)
	}
	round(fresh.variables("TALLY_"), nil)

	load.Check(c.Leader())
	for _, n := range c.Nodes {
		expectNoSecretTrouble(t, n)
		conn := dialAs(t, n, "admin", fresh.admin)
		expect(t, conn, "-WRONGPASS", "AUTH", old.password)
		expect(t, conn, "-WRONGPASS", "AUTH", "admin", old.admin)
	}
}

// waitTolerant waits as the runbook does before it restarts a node.
func waitTolerant(t *testing.T, c *rig.Cluster) {
	t.Helper()
	for _, n := range c.Nodes {
		rig.Eventually(t, "a failure to be tolerated", func() error {
			status, err := n.TryStatus()
			if err == nil && (status.Voters != len(c.Nodes) || status.FailuresTolerated < 1) {
				err = fmt.Errorf("%+v", status)
			}
			return err
		})
	}
}

func expectNoSecretTrouble(t *testing.T, n *rig.Node) {
	t.Helper()
	for _, complaint := range []string{"different --cluster-secret", "bad certificate", "No installed keys", "wrong user or password"} {
		if log := n.Log(); strings.Contains(log, complaint) {
			t.Errorf("%s logged %q:\n%s", n.Name, complaint, log)
		}
	}
}

func TestSecondSecretsThatMakeNoSenseAreRefused(t *testing.T) {
	t.Parallel()
	for flags, reason := range map[string]string{
		"--second-password b":                                       "--second-password needs --password",
		"--password a --second-admin-password b":                    "--second-admin-password needs --admin-password",
		"--second-cluster-secret b":                                 "--second-cluster-secret needs --cluster-secret",
		"--password a --second-password b --admin-password b":       "--admin-password must differ",
		"--password a --admin-password b --second-admin-password a": "--second-admin-password must differ",
		"--password a --second-password b --second-password-file c": "not both",
	} {
		expectStop(t, rig.Run(t, rig.NewNode(t, "n1", strings.Fields(flags)...).Command()), 1, reason)
	}
}
