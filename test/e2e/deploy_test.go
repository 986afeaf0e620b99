package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

func deployFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(rig.Root(t), "deploy", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// runTool runs an installed program that has to succeed, or skips the test.
func runTool(t testing.TB, args ...string) rig.Result {
	t.Helper()
	if _, err := exec.LookPath(args[0]); err != nil {
		t.Skipf("%s is not installed", args[0])
	}
	result := rig.Run(t, rig.Command{Args: args})
	if result.Code != 0 {
		t.Fatalf("%q: %v", args, result)
	}
	return result
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	runTool(t, "promtool", "check", "rules", writeFile(t, "alerts.yml", deployFile(t, "alerts.yml")))
	runTool(t, "promtool", "test", "rules", "testdata/alerts_test.yml")
}

func TestAlertsUseMetricsThatANodeHas(t *testing.T) {
	t.Parallel()
	n := rig.StartNode(t)
	n.Do("INCR", "hits")
	_, metrics, err := n.Get("/metrics")
	names := regexp.MustCompile(`tally_\w+`).FindAllString(deployFile(t, "alerts.yml"), -1)
	if err != nil || len(names) == 0 {
		t.Fatal(names, err)
	}
	for _, name := range names {
		if !regexp.MustCompile(`(?m)^` + name + `[ {]`).MatchString(metrics) {
			t.Errorf("a node has no %s", name)
		}
	}
}

func TestSystemdUnitIsValidAndLetsARemovedNodeRest(t *testing.T) {
	t.Parallel()
	unit := deployFile(t, "tally.service")
	expectMentions(t, unit, fmt.Sprintf("\nRestartPreventExitStatus=%d\n", exitRemoved))
	path := writeFile(t, "tally.service", strings.ReplaceAll(unit, "/usr/local/bin/tally", rig.Binary(t)))
	if result := runTool(t, "systemd-analyze", "verify", path); strings.Contains(result.Stderr, "tally.service") {
		t.Error(result)
	}
}
