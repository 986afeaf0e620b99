package deploy

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// find returns the first group of each match in a file, and fails if there is none.
func find(t *testing.T, path, pattern string) (found []string) {
	t.Helper()
	content, err := os.ReadFile(path)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("no %s in %s (%v)", pattern, path, err)
	}
	return found
}

func TestAnyReleaseOfTheREADMEsGoBuildsTheProject(t *testing.T) {
	promised := find(t, "../README.md", `Go (1\.\d+)`)[0]
	for path, pattern := range map[string]string{
		"../go.mod": `(?m)^(?:go |toolchain )(.*)`, "../test/clients/go.mod": `(?m)^(?:go |toolchain )(.*)`,
		"../test/kubernetes/go.mod": `(?m)^(?:go |toolchain )(.*)`,
		"Dockerfile":                `golang:([\d.]+)`, "compose.yaml": `golang:([\d.]+)`, "../docs/operating.md": `golang:([\d.]+)`,
	} {
		for _, version := range find(t, path, pattern) {
			if strings.TrimSuffix(version, ".0") != promised {
				t.Errorf("%s asks for Go %s, and the README for %s", path, version, promised)
			}
		}
	}
}

func TestTheUnitStartsAfterTheClockIsSet(t *testing.T) {
	for _, setting := range []string{"Wants", "After"} {
		if units := find(t, "tally.service", `(?m)^`+setting+`=(.*)`); !slices.Contains(strings.Fields(strings.Join(units, " ")), "time-sync.target") {
			t.Errorf("%s has %q", setting, units)
		}
	}
}

// A rate needs two samples. Prometheus takes one a minute by default, and may miss one.
func TestAlertWindowsHoldThreeScrapes(t *testing.T) {
	for _, window := range find(t, "alerts.yml", `\[(\d\w+)\]`) {
		if length, err := time.ParseDuration(window); err != nil || length < 3*time.Minute {
			t.Errorf("a window of %s (%v)", window, err)
		}
	}
}
