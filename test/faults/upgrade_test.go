//go:build linux

package faults

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

func featureLevel(t *testing.T, n *rig.Node) int {
	var status struct {
		Level int `json:"feature_level"`
	}
	must(t, json.Unmarshal([]byte(n.MustCLI("status", "--json")), &status))
	return status.Level
}

func TestTheFeatureLevelRisesWithTheLastMemberAndBarsOlderBuilds(t *testing.T) {
	newer := buildWith(t, edit{"fsm/proposal.go", `const Level = 1`, `const Level = 2`})
	c := rig.Start(t, 3)
	last := c.Nodes[2]
	restartWith := func(n *rig.Node, binary string) {
		n.Kill()
		n.Binary = binary
		n.Start()
	}
	for _, n := range c.Nodes {
		if n == last {
			// A leader that knows the next level commits something, and so has had its turn to raise it.
			c.Nodes[0].MustCLI("leader", "transfer", c.Nodes[0].Name)
			c.Nodes[0].MustCLI("verify")
			if level := featureLevel(t, c.Nodes[0]); level != 1 {
				t.Fatalf("the level is %d while %s lacks it", level, last.Name)
			}
		}
		restartWith(n, newer)
		c.WaitReady()
	}
	rig.Eventually(t, "the level to rise", func() error {
		if level := featureLevel(t, last); level != 2 {
			return fmt.Errorf("it is %d", level)
		}
		return nil
	})
	restartWith(last, "")
	if result := last.Wait(); result.Code != 1 || !strings.Contains(result.Stderr, "feature level") || strings.Contains(result.Stderr, "goroutine ") {
		t.Errorf("the older build ended with %v", result)
	}
}
