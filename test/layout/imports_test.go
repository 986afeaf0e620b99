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

// rows lists the parts from the top down. A part may import itself and the rows below it, never its neighbour.
var rows = [][]string{
	{"test", "deploy", "examples"},
	{"cmd/tally"},
	{"cmd/tally/bench", "cmd/tally/internal/importer", "cmd/tally/internal/devcluster"},
	{"cmd/tally/internal/remote"},
	{"cmd/tally/internal/admin", "cmd/tally/internal/redisconn"},
	{"cmd/tally/internal/export", "cmd/tally/internal/archive"},
	{"resp", "cluster"},
	{"fsm"},
	{"snapshot"},
	{"internal"},
}

// keptApart are the imports that the rows would allow, but that a part has no business with.
var keptApart = map[string][]string{
	"resp":                          {"snapshot"},
	"cmd/tally/bench":               {"resp", "cluster"},
	"cmd/tally/internal/importer":   {"resp", "cluster"},
	"cmd/tally/internal/devcluster": {"resp", "cluster"},
	"cmd/tally/internal/remote":     {"resp", "cluster"},
	"cmd/tally/internal/redisconn":  {"resp", "cluster"},
	"cmd/tally/internal/admin":      {"resp"},
	"cmd/tally/internal/export":     {"resp", "cluster"},
}

// impure are the packages through which something local could decide a result.
var impure = []string{"net", "os", "syscall", "time", "math/rand", "crypto/rand", "hash/maphash"}

// partOf returns the innermost part that holds dir, and its row.
func partOf(dir string) (part string, row int) {
	for i, parts := range rows {
		for _, candidate := range parts {
			if within(dir, candidate) && len(candidate) > len(part) {
				part, row = candidate, i
			}
		}
	}
	return part, row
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

func TestImportsRunOneWay(t *testing.T) {
	for dir, imports := range productImports(t) {
		part, row := partOf(dir)
		if part == "" || part == "cmd/tally" && dir != part {
			t.Errorf("%s has no row in the layout", dir)
			continue
		}
		for _, imported := range imports {
			own, ours := strings.CutPrefix(imported, "tally/")
			other, otherRow := partOf(own)
			if ours && other != part && (otherRow <= row || slices.Contains(keptApart[part], other)) {
				t.Errorf("%s imports %s", dir, own)
			}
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
			// netip only parses and prints.
			if imported != "net/netip" && slices.ContainsFunc(impure, func(banned string) bool { return within(imported, banned) }) {
				t.Errorf("%s imports %s", dir, imported)
			}
		}
	}
}

func TestBinaryHoldsNoTestCode(t *testing.T) {
	imports := productImports(t)
	for _, dir := range reach(imports, "cmd/tally") {
		if within(dir, "test") || dir == "internal/client" || slices.Contains(imports[dir], "testing") {
			t.Errorf("the binary holds %s", dir)
		}
	}
}
