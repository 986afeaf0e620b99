//go:build linux

package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

// An edit replaces text that must occur exactly once in a source file. It reaches only the test's
// own binary, through `go build -overlay`.
type edit struct{ file, old, new string }

const clockFileVariable = "FAULT_CLOCK_FILE"

// hooks let a test set a node's wall clock, and make snapshots and entries in several pieces frequent.
var hooks = []edit{
	{"cluster/internal/clock/wall.go", `import "time"`, `import ("os"; "strconv"; "time")`},
	{"cluster/internal/clock/wall.go", `return time.Now().UnixMilli()`, `
		text, _ := os.ReadFile(os.Getenv("` + clockFileVariable + `"))
		offsetMs, _ := strconv.ParseInt(string(text), 10, 64)
		return time.Now().UnixMilli() + offsetMs`},
	{"cluster/internal/consensus/compaction.go", `r.replica.backlogLimit()`, `192 << 10`},
	{"cluster/internal/consensus/appends.go", `maxPieceBytes = 256 << 10`, `maxPieceBytes = 256`},
	{"cluster/internal/store/record.go", `= 64 << 10`, `= 512`},
}

// buildWith returns a binary that has the hooks and the further edits.
func buildWith(t *testing.T, edits ...edit) string {
	t.Helper()
	dir, replaced := t.TempDir(), map[string]string{}
	for path, source := range edited(t, slices.Concat(hooks, edits)) {
		replaced[path] = filepath.Join(dir, fmt.Sprint(len(replaced), ".go"))
		must(t, os.WriteFile(replaced[path], []byte(source), 0o644))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replaced})
	must(t, err)
	path := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(path, overlay, 0o644))
	return rig.Binary(t, "-overlay", path)
}

func edited(t *testing.T, edits []edit) (sourceByPath map[string]string) {
	t.Helper()
	sourceByPath = map[string]string{}
	for _, e := range edits {
		path := filepath.Join(rig.Root(t), e.file)
		if sourceByPath[path] == "" {
			source, err := os.ReadFile(path)
			must(t, err)
			sourceByPath[path] = string(source)
		}
		if count := strings.Count(sourceByPath[path], e.old); count != 1 {
			t.Fatalf("%s holds %q %d times, not once: bring the edit up to date", e.file, e.old, count)
		}
		sourceByPath[path] = strings.Replace(sourceByPath[path], e.old, e.new, 1)
	}
	return sourceByPath
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
