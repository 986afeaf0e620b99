package planted

import (
	"path/filepath"
	"testing"
)

func TestEachBugStillCompiles(t *testing.T) {
	root, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	for _, bug := range bugs() {
		t.Run(bug.Name, func(t *testing.T) {
			t.Parallel()
			var packages []string
			for _, e := range bug.edits {
				packages = append(packages, "./"+filepath.Dir(e.file))
			}
			if err := bug.compile(t.Context(), root, t.TempDir(), packages...); err != nil {
				t.Error(err)
			}
		})
	}
}
