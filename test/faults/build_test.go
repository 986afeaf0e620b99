//go:build linux

package faults

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"tally/test/internal/rig"
)

// build returns a binary in which testdata/host.go stands in for cmd/tally/host.go.
func build(t *testing.T) string {
	t.Helper()
	root := rig.Root(t)
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{
		filepath.Join(root, "cmd/tally/host.go"): filepath.Join(root, "test/faults/testdata/host.go"),
	}})
	must(t, err)
	path := filepath.Join(t.TempDir(), "overlay.json")
	must(t, os.WriteFile(path, overlay, 0o644))
	return rig.Binary(t, "-overlay", path)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
