package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"tally/internal/client"
	"tally/test/internal/rig"
)

const (
	clusterSecret = "0f6c1d7a-cluster-e4b29a83c5d7f1026b9e"
	otherSecret   = "9a1e55c0-another-7d3f86b2a4c0e19d5f37"
	password      = "pw-41c9e07b"
	adminPassword = "root-8d2f63aa"
)

func dialAs(t *testing.T, n *rig.Node, user, password string) *client.Conn {
	t.Helper()
	conn, err := client.Dial(t.Context(), n.Addr(), client.Options{User: user, Password: password, Timeout: rig.Patience})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func startProtected(t *testing.T, flags ...string) *rig.Cluster {
	c := rig.New(t, 3, append(flags, "--cluster-secret", clusterSecret, "--password", password, "--admin-password", adminPassword)...)
	for _, n := range c.Nodes {
		n.Client.Password = password
	}
	c.Start()
	return c
}

func TestNodeWithAnotherSecretCannotJoin(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3, "--cluster-secret", clusterSecret)
	for name, flags := range map[string][]string{"other": {"--cluster-secret", otherSecret}, "none": nil} {
		stranger := rig.NewNode(t, name, flags...)
		stranger.Seeds = c.Nodes
		stranger.Start()
		stranger.WaitLog("--cluster-secret")
		expect(t, stranger.Dial(), "-TRYAGAIN", "INCR", "hits")
		if table := c.Leader().MustCLI("member", "list"); len(memberRows(table, name)) > 0 {
			t.Errorf("it is a member:\n%s", table)
		}
	}
	expect(t, c.Leader().Dial(), "nil", "GET", "hits")
}

func TestMemberWithAnotherSecretCannotVoteOrForward(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3, "--cluster-secret", clusterSecret)
	leader := c.Leader()
	changed, other := c.Others(leader)[0], c.Others(leader)[1]
	changed.Kill()
	changed.Flags = []string{"--cluster-secret", otherSecret}
	changed.Start()
	changed.WaitLog("--cluster-secret")
	expect(t, changed.Dial(), "-TRYAGAIN", "INCR", "hits")

	other.Kill()
	if value, err := leader.Try("GET", "hits"); !rig.IsOutage(err) {
		t.Errorf("with only that member beside it, %s gave %v, %v", leader.Name, value, err)
	}
	changed.Flags = leader.Flags
	changed.Restart()
	if count := changed.Counter("hits"); count != 0 {
		t.Errorf("the count is %d, want 0", count)
	}
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	n := rig.NewNode(t, "n1", "--password", password, "--admin-password", adminPassword)
	n.Restart()

	conn := dialAs(t, n, "", "")
	expect(t, conn, "-NOAUTH", "INCR", "hits")
	expect(t, conn, "-NOAUTH", "INFO")
	expect(t, conn, "-NOAUTH", "TALLY", "STATUS")
	expect(t, conn, "-WRONGPASS", "AUTH", "guess")
	expect(t, conn, "-WRONGPASS", "AUTH", "admin", password)
	expect(t, conn, "-WRONGPASS", "HELLO", "3", "AUTH", "default", "guess")
	expect(t, conn, "+OK", "AUTH", password)
	expect(t, conn, ":1", "INCR", "hits")
	expect(t, conn, "+RESET", "RESET")
	expect(t, conn, "-NOAUTH", "INCR", "hits")
	if _, err := conn.Do("HELLO", "3", "AUTH", "default", password); err != nil {
		t.Fatal(err)
	}
	expect(t, conn, ":2", "INCR", "hits")

	expectFailure(t, n.CLI("status"), "--password")
	expectFailure(t, n.CLI("status", "--password", "guess"), "password")
	n.MustCLI("status", "--password", password)
	n.MustCLI("status", "--admin-password", adminPassword)
}

func TestOnlyAdminMayFlushUnsealOrOperateByAnyRoute(t *testing.T) {
	t.Parallel()
	c := startProtected(t)
	n := c.Follower() // who is admin has to travel to the leader
	user, admin := n.Dial(), dialAs(t, n, "admin", adminPassword)
	expect(t, user, ":1", "INCR", "hits")
	expect(t, user, `"1"`, "SEAL", "hits")

	for _, command := range [][]string{{"FLUSHALL"}, {"FLUSHDB"}, {"UNSEAL", "hits"}} {
		for _, route := range [][]string{
			nil,
			{"ONCE", "id"},
			{"EVAL", "return redis.call(unpack(ARGV))", "0"},
			{"EVAL", "return redis.pcall('ONCE', 'id', unpack(ARGV))", "0"},
			{"ONCE", "id", "EVAL", "return redis.call(unpack(ARGV))", "0"},
		} {
			args := append(route, command...)
			if value, err := user.Do(args...); rig.ErrorCode(err) == "" {
				t.Errorf("the ordinary user's %q gave %v, %v", args, value, err)
			}
			expect(t, user, "+OK", "MULTI")
			queued, _ := user.Do(args...)
			if value, err := user.Do("EXEC"); rig.ErrorCode(err) != "EXECABORT" && !strings.HasPrefix(value.String(), "[-") {
				t.Errorf("in a transaction, the ordinary user's %q gave %v, then %v", args, queued, value)
			}
			expect(t, user, ":1", "SEALED", "hits")
		}
		expect(t, user, "-NOPERM", command...)
	}

	backup := filepath.Join(t.TempDir(), "backup")
	for _, args := range [][]string{{"member", "remove", n.Name}, {"member", "demote", n.Name}, {"member", "promote", n.Name}, {"leader", "transfer"}, {"backup", backup}} {
		expectFailure(t, n.CLI(append(args, "--password", password)...), "admin")
	}
	if files := fingerprint(t, backup); files != nil {
		t.Errorf("a refused backup left %v", files)
	}
	c.WaitVoters(3)

	n.MustCLI("backup", backup, "--admin-password", adminPassword)
	expect(t, admin, "+OK", "EVAL", "return redis.call('FLUSHALL')", "0")
	expect(t, user, ":0", "DBSIZE")
}

func TestWithoutAnAdminPasswordTheUserIsAdmin(t *testing.T) {
	t.Parallel()
	n := rig.NewNode(t, "n1", "--password", password)
	n.Client.Password = password
	n.Restart()
	expect(t, n.Dial(), "+OK", "FLUSHALL")
	n.MustCLI("backup", filepath.Join(t.TempDir(), "backup"), "--password", password)
}

func TestSecretsAppearNowhere(t *testing.T) {
	t.Parallel()
	c := startProtected(t, "--log-level", "debug")
	for _, n := range c.Nodes {
		admin := dialAs(t, n, "admin", adminPassword)
		expect(t, admin, "-WRONGPASS", "AUTH", "admin", password)
		shown := map[string]string{"status": n.MustCLI("status", "--json", "--admin-password", adminPassword)}
		for _, command := range []string{"INFO ALL", "CONFIG GET *", "CLIENT LIST", "SENTINEL MASTERS"} {
			value, err := admin.Do(strings.Fields(command)...)
			if err != nil {
				t.Fatal(command, err)
			}
			shown[command] = value.String()
		}
		for _, path := range []string{"/", "/metrics", "/readyz"} {
			_, body, err := n.Get(path)
			if err != nil {
				t.Fatal(path, err)
			}
			shown[path] = body
		}
		shown["the log"] = n.Log()
		for place, text := range shown {
			for _, secret := range []string{clusterSecret, password, adminPassword} {
				if strings.Contains(text, secret) {
					t.Errorf("%s of %s shows %s", place, n.Name, secret)
				}
			}
		}
	}
}
