// Package layout holds the project's import rules.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// mayImport lists, for each part, the other parts that it may import. Helpers under internal/ are open to all.
var mayImport = map[string][]string{
	"snapshot":       {},
	"fsm":            {"snapshot"},
	"cluster":        {"fsm", "snapshot"},
	"resp":           {"fsm"},
	"internal/admin": {"cluster", "fsm", "snapshot"},
}

// impure are the packages through which something local could decide a result.
var impure = []string{"net", "os", "syscall", "time", "math/rand", "crypto/rand", "hash/maphash"}

func partOf(dir string) string {
	for part := range mayImport {
		if within(dir, part) {
			return part
		}
	}
	return ""
}

func within(dir, parent string) bool { return dir == parent || strings.HasPrefix(dir, parent+"/") }

// productImports maps each folder to what its files, tests aside, import.
func productImports(t *testing.T) map[string][]string {
	t.Helper()
	imports, root := map[string][]string{}, os.DirFS("../..")
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata/") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			imports[path.Dir(name)] = append(imports[path.Dir(name)], imported)
		}
		return nil
	})
	if err != nil || len(imports["fsm"]) == 0 {
		t.Fatalf("read the imports of %d folders: %v", len(imports), err)
	}
	return imports
}

// reach returns dir and every folder of the project that it imports, directly or not.
func reach(imports map[string][]string, dir string) []string {
	found := []string{dir}
	for i := 0; i < len(found); i++ {
		for _, imported := range imports[found[i]] {
			if own, ok := strings.CutPrefix(imported, "tally/"); ok && !slices.Contains(found, own) {
				found = append(found, own)
			}
		}
	}
	return found
}

func TestPartsImportOnlyWhatTheyMay(t *testing.T) {
	imports := productImports(t)
	for part, allowed := range mayImport {
		allowed = slices.Clone(allowed)
		if slices.Contains(allowed, "fsm") {
			allowed = append(allowed, mayImport["fsm"]...)
		}
		for _, dir := range reach(imports, part) {
			if other := partOf(dir); other != "" && other != part && !slices.Contains(allowed, other) {
				t.Errorf("%s depends on %s", part, dir)
			}
		}
	}
	for dir := range imports {
		if within(dir, "resp") && slices.Contains(imports[dir], "tally/snapshot") {
			t.Errorf("%s imports snapshot", dir)
		}
	}
}

func TestStateMachineReachesNothingLocal(t *testing.T) {
	imports := productImports(t)
	for _, dir := range reach(imports, "fsm") {
		for _, imported := range imports[dir] {
			// The instruction budget is a context.Context, whose Deadline method names a time.Time.
			if imported == "time" && within(dir, "fsm/internal/script") {
				continue
			}
			if slices.ContainsFunc(impure, func(banned string) bool { return within(imported, banned) }) {
				t.Errorf("%s imports %s", dir, imported)
			}
		}
	}
}

func TestBinaryHoldsNoTestCode(t *testing.T) {
	imports := productImports(t)
	for _, dir := range reach(imports, "cmd/tally") {
		if within(dir, "test") || slices.Contains(imports[dir], "testing") {
			t.Errorf("the binary holds %s", dir)
		}
	}
}
