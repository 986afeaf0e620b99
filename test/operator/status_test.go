package operator

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

// The JSON is spelled out here, not borrowed from the product, so that a renamed member fails a test.
type status struct {
	Name              string   `json:"name"`
	ClusterID         string   `json:"cluster_id"`
	ClusterName       string   `json:"cluster_name"`
	Master            string   `json:"master"`
	Serving           bool     `json:"serving"`
	Leader            string   `json:"leader"`
	Voters            int      `json:"voters"`
	LiveVoters        int      `json:"live_voters"`
	FailuresTolerated int      `json:"failures_tolerated"`
	Keys              int      `json:"keys"`
	Warnings          []string `json:"warnings"`
	Members           []member `json:"members"`
}

type member struct {
	Name       string `json:"name"`
	Role       string `json:"role"`
	WantedRole string `json:"wanted_role"`
	Address    string `json:"address"`
	Health     string `json:"health"`
	CaughtUp   bool   `json:"caught_up"`
	Lag        *int   `json:"lag"`
	Version    string `json:"version"`
}

func waitStatus(t *testing.T, node *rig.Node, what string, holds func(status) bool) (last status) {
	t.Helper()
	rig.Eventually(t, what, func() error {
		result := node.CLI("status", "--json")
		if result.Stdout == "" {
			return unless(false, "%v", result)
		}
		last = decode[status](t, result.Stdout)
		return unless(holds(last), "%s", result.Stdout)
	})
	return last
}

func healthy(members int) func(status) bool {
	return func(s status) bool {
		return s.Serving && s.LiveVoters == members && len(s.Members) == members &&
			!slices.ContainsFunc(s.Members, func(m member) bool { return m.Health != "healthy" })
	}
}

func TestStatusAndHealthAsNodesFail(t *testing.T) {
	c := rig.Start(t, 3)
	leader := c.Leader()
	first, second := c.Others(leader)[0], c.Others(leader)[1]
	first.Do("INCR", "hits")
	got := waitStatus(t, first, "a healthy cluster with one key, which tolerates a failure", func(s status) bool {
		return healthy(3)(s) && s.Keys == 1 && s.FailuresTolerated == 1
	})
	equal(t, "leader", got.Leader, leader.Name)
	expect(t, first.CLI("status"), 0, "Failures tolerated  1", "3 of 3 up")
	expect(t, first.CLI("health"), 0, first.Name+" is serving")

	rows := strings.Split(strings.TrimSpace(first.MustCLI("member", "list")), "\n")
	equal(t, "header", strings.Join(strings.Fields(rows[0]), " "), "NAME ROLE ADDRESS HEALTH LAG VERSION CAUGHT-UP")
	equal(t, "rows", len(rows), 4)
	for _, m := range decode[[]member](t, first.MustCLI("member", "list", "--json")) {
		node := c.Nodes[slices.IndexFunc(c.Nodes, func(n *rig.Node) bool { return n.Name == m.Name })]
		if m.Address != node.Addr() || (m.Role == "leader") != (node == leader) || m.Version == "" || m.Lag == nil {
			t.Errorf("the row of %s is %+v", node.Name, m)
		}
	}

	first.Freeze()
	expect(t, first.CLI("health", "--timeout", "300ms"), 1)
	expect(t, rig.CLI(t, "health", "--timeout", "1s", "--addr", first.Addr()+","+leader.Addr()), 0, leader.Name)
	first.Kill()
	expect(t, first.CLI("health", "--json"), 1, `"serving": false`)
	expect(t, first.CLI("status"), 4, first.Addr())
	waitStatus(t, leader, "one node down", func(s status) bool { return s.LiveVoters == 2 && s.FailuresTolerated == 0 })
	expect(t, leader.CLI("member", "list"), 0, "unreachable")
	expect(t, leader.CLI("member", "remove", second.Name), 5, "quorum")
	expect(t, leader.CLI("leader", "transfer", first.Name), 5, first.Name)

	second.Kill()
	waitStatus(t, leader, "the loss of the quorum", func(s status) bool { return !s.Serving })
	expect(t, leader.CLI("status"), 4, "not serving")
	expect(t, leader.CLI("health"), 1, "not serving")
	expect(t, leader.CLI("export", "--timeout", "300ms"), 4, "not serving")
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 503, "/": 200, "/metrics": 200} {
		if code, _, err := leader.Get(path); code != want {
			t.Errorf("%s gave %d, %v; want %d", path, code, err, want)
		}
	}
}

func TestMemberAndLeaderCommands(t *testing.T) {
	c := rig.Start(t, 3)
	leader := c.Leader()
	a, b := c.Others(leader)[0], c.Others(leader)[1]
	waitStatus(t, a, "a healthy cluster", healthy(3))

	expect(t, a.CLI("member", "remove", "nobody"), 5, "nobody")
	expect(t, a.CLI("member", "demote", b.Name), 0, b.Name+" is a non-voter.")
	expect(t, a.CLI("member", "demote", b.Name, "--json"), 0, `"role": "non-voter"`)
	equal(t, "voters", decode[status](t, a.MustCLI("status", "--json")).Voters, 2)
	expect(t, a.CLI("leader", "transfer", b.Name), 5, b.Name)
	expect(t, a.CLI("member", "promote", b.Name), 0, b.Name+" is a voter.")

	expect(t, a.CLI("leader", "transfer", b.Name), 0, b.Name+" is the leader.")
	equal(t, "leader", c.Leader(), b)
	next := decode[member](t, a.MustCLI("leader", "transfer", "--json"))
	if next.Name == b.Name || next.Name != c.Leader().Name {
		t.Errorf("leadership went from %s to %s, but the command says %s", b.Name, c.Leader().Name, next.Name)
	}

	expect(t, b.CLI("member", "remove", b.Name), 0, b.Name+" is removed.")
	expect(t, b.Wait(), 3, "removed")
	waitStatus(t, a, "two members", healthy(2))
}

func TestBadUsage(t *testing.T) {
	nowhere := rig.NewNode(t, "never-started")
	missing := filepath.Join(t.TempDir(), "missing")
	for line, want := range map[string]string{
		"status --timeout 0s":               "--timeout",
		"status --tls-ca " + missing:        "--tls-ca",
		"status --password-file " + missing: missing,
		"status --addr no-port":             "--addr",
		"export --db 16":                    "--db",
		"export --format xml":               "--format",
		"member remove":                     "<name>",
		"import http://" + nowhere.Addr():   "redis://",
		"backup - --json":                   "--json",
	} {
		expect(t, nowhere.CLI(strings.Fields(line)...), 2, want)
	}
}

func TestManualListsExactlyTheMetrics(t *testing.T) {
	node := rig.StartNode(t)
	node.Do("INCR", "hits")
	if _, err := node.Try("HGET", "hits", "field"); err == nil {
		t.Fatal("a string was read as a hash")
	}
	_, metrics, err := node.Get("/metrics")
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", "monitoring.md"))
	if err != nil {
		t.Fatal(err)
	}
	names := func(pattern, text string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		return found
	}
	served, listed := names(`# TYPE (tally_\w+)`, metrics), names("(?m)^\\| `(tally_\\w+)", string(manual))
	for _, name := range append(served, listed...) {
		if !slices.Contains(served, name) || !slices.Contains(listed, name) {
			t.Errorf("%s is in only one of /metrics and the manual", name)
		}
	}
	if !strings.Contains(metrics, "\ntally_keys{db=\"0\"} 1\n") || !strings.Contains(metrics, "\ntally_serving 1\n") {
		t.Errorf("the metrics miss the key or the node's health:\n%s", metrics)
	}
}

func TestANodeShowsAChangeAsSoonAsItAcceptsIt(t *testing.T) {
	c := rig.Start(t, 3)
	leader := c.Leader()
	a, b := c.Others(leader)[0], c.Others(leader)[1]
	waitStatus(t, a, "a healthy cluster", healthy(3))
	for _, step := range []struct{ change, wanted string }{{"demote", "non-voter"}, {"promote", "voter"}} {
		// The node that accepted a request shows it at once, which is what tells overtaken from not yet applied.
		replies := pipe(t, a.Dial(), []string{"TALLY", "MEMBER", step.change, b.Name}, []string{"TALLY", "STATUS"})
		members := decode[status](t, replies[1].Text).Members
		equal(t, "wanted role", members[slices.IndexFunc(members, func(m member) bool { return m.Name == b.Name })].WantedRole, step.wanted)
	}
}

func TestEveryNodeShowsTheClustersNameItsMasterAndWhoHasCaughtUp(t *testing.T) {
	c := rig.Start(t, 3, "--cluster-name", "prod")
	behind := func(s status) (names []string) {
		for _, m := range s.Members {
			if !m.CaughtUp {
				names = append(names, m.Name)
			}
		}
		return names
	}
	master := waitStatus(t, c.Leader(), "a master", func(s status) bool { return s.Master != "" }).Master
	for _, node := range c.Nodes {
		got := waitStatus(t, node, "one master, and all caught up", func(s status) bool { return s.Master == master && behind(s) == nil })
		equal(t, "cluster name", got.ClusterName, "prod")
		expect(t, node.CLI("status"), 0, "Cluster name        prod\n", "Master              "+master+"\n", "  yes\n")
	}

	frozen := c.Follower()
	frozen.Freeze()
	waitStatus(t, c.Others(frozen)[0], "one member behind", func(s status) bool {
		return slices.Equal(behind(s), []string{frozen.Name}) && s.FailuresTolerated == 0
	})
	expect(t, c.Others(frozen)[0].CLI("status"), 0, "Failures tolerated  0", "  no\n")
}
