// Package upgrade runs release 1, built from the repository's history, in one cluster with this build.
package upgrade

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// mixed is a cluster of three that release 1 founded.
type mixed struct {
	*rig.Cluster
	t        *testing.T
	release1 string
}

const thisBuild = "" // as a node's Binary

func startRelease1(t *testing.T) mixed {
	t.Parallel() // most of the time goes into waiting for elections and gossip
	release1 := rig.Release1(t)
	rig.Binary(t) // now, and not while a node is down
	c := mixed{rig.New(t, 3), t, release1}
	for _, n := range c.Nodes {
		n.Binary = release1
	}
	c.Start()
	c.waitWhole()
	return c
}

// status is what both releases' `tally status --json` have.
type status struct {
	FeatureLevel      int `json:"feature_level"`
	Voters            int
	FailuresTolerated int `json:"failures_tolerated"`
	Warnings          []string
	Members           []struct {
		Name         string
		FeatureLevel int `json:"feature_level"`
	}
}

func statusOf(n *rig.Node) (s status, err error) {
	result := n.CLI("status", "--json")
	if err := json.Unmarshal([]byte(result.Stdout), &s); err != nil {
		return s, fmt.Errorf("%w: %v", err, result)
	}
	return s, nil
}

func levelOfBuild(n *rig.Node) int {
	if n.Binary == thisBuild {
		return 2
	}
	return 1
}

// waitWhole waits as the runbook does between two nodes: until every node sees three voters, each with the
// version that it now runs, and a failure is tolerated.
func (c mixed) waitWhole() {
	c.t.Helper()
	c.WaitReady()
	for _, n := range c.Nodes {
		rig.Eventually(c.t, n.Name+" to see a whole cluster", func() error {
			s, err := statusOf(n)
			if err != nil {
				return err
			}
			current := 0
			for _, m := range s.Members {
				if slices.ContainsFunc(c.Nodes, func(n *rig.Node) bool { return n.Name == m.Name && levelOfBuild(n) == m.FeatureLevel }) {
					current++
				}
			}
			if current != 3 || len(s.Members) != 3 || s.Voters != 3 || s.FailuresTolerated != 1 {
				return fmt.Errorf("%+v", s)
			}
			return nil
		})
	}
}

// upgrade starts this build on a node's directory. A node that still runs is stopped as systemd would.
func (c mixed) upgrade(n *rig.Node) {
	c.t.Helper()
	if n.Running() {
		n.Terminate()
	}
	n.Binary = thisBuild
	n.Start()
	c.waitWhole()
}

// replace starts a binary on an empty directory, under the node's name.
func (c mixed) replace(n *rig.Node, binary string) {
	c.t.Helper()
	n.Terminate()
	n.Wipe()
	n.Binary = binary
	n.Start()
	c.waitWhole()
}

func (c mixed) makeLeader(n *rig.Node) {
	c.t.Helper()
	rig.Eventually(c.t, n.Name+" to lead", func() error {
		if c.Leader() == n {
			return nil
		}
		return fmt.Errorf("the transfer gave %v", n.CLI("leader", "transfer", n.Name))
	})
}

// A script that the two levels read differently, and what it gives at each.
const levelScript = "return type(tonumber('nan(1)'))"

var levelScriptReplies = map[int]string{1: "nil", 2: "number"}

// expectLevel requires that every node, of either release, runs by that level's rules and holds the same state,
// and that those of this build name just the members that hold the level back.
func (c mixed) expectLevel(level int) {
	c.t.Helper()
	for _, n := range c.Nodes {
		rig.Eventually(c.t, fmt.Sprintf("%s to report level %d", n.Name, level), func() error {
			s, err := statusOf(n)
			if err == nil && s.FeatureLevel != level {
				err = fmt.Errorf("%+v", s)
			}
			if err == nil && n.Binary == thisBuild {
				err = c.checkWarning(s.Warnings)
			}
			return err
		})
		if got := n.Do("EVAL", levelScript, "0").Text; got != levelScriptReplies[level] {
			c.t.Fatalf("at level %d, %s gave %q through %s", level, levelScript, got, n.Name)
		}
	}
	// Through two nodes, so that each release gets to compare the digests.
	c.Nodes[0].MustCLI("verify")
	c.Nodes[2].MustCLI("verify")
}

func (c mixed) checkWarning(warnings []string) error {
	var warning string
	if at := slices.IndexFunc(warnings, func(text string) bool { return strings.Contains(text, "feature level") }); at >= 0 {
		warning = warnings[at]
	}
	for _, n := range c.Nodes {
		if strings.Contains(warning, n.Name) != (n.Binary != thisBuild) {
			return fmt.Errorf("the warnings are wrong about %s: %q", n.Name, warnings)
		}
	}
	return nil
}
