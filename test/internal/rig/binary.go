// Package rig runs real tally processes for tests: it builds the binary, gives
// nodes their own ports and directories, starts, signals and stops them, and
// puts a counting load on them. Everything it starts ends with the test.
//
//	func TestMain(m *testing.M) { rig.Main(m) }
//
//	func TestFailover(t *testing.T) {
//		c := rig.Start(t, 3)
//		load := rig.StartLoad(t, "hits", 4, c.Nodes...)
//		c.Leader().Kill()
//		survivor := c.Leader()
//		load.WaitProgress(100, survivor)
//		load.Check(survivor)
//	}
//
// Methods that return no error fail the test, so they belong on its goroutine.
package rig

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var raceNodes = flag.Bool("race-nodes", false, "build the nodes with the race detector")

var builds struct {
	sync.Mutex
	dir   string
	byKey map[string]func() (string, error)
}

// Main runs a package's tests and then deletes the binaries built for them.
func Main(m *testing.M) {
	code := m.Run()
	if builds.dir != "" {
		os.RemoveAll(builds.dir)
	}
	os.Exit(code)
}

// Binary returns the path of a tally binary, built once for each set of extra
// `go build` arguments, such as -race or -overlay. Without any, it is the one
// that TALLY_TEST_BINARY names, if that is set.
func Binary(t testing.TB, buildArgs ...string) string {
	t.Helper()
	if path := os.Getenv("TALLY_TEST_BINARY"); path != "" && len(buildArgs) == 0 {
		return path
	}
	if *raceNodes {
		buildArgs = append(buildArgs, "-race")
	}
	return buildOnce(t, strings.Join(buildArgs, "\x00"), func(path string) error {
		root, err := moduleRoot()
		if err != nil {
			return err
		}
		if err := dependOnSources(root); err != nil {
			return err
		}
		return build(root, path, buildArgs)
	})
}

// Release1 returns the path of release 1's binary, built from the repository's history.
// The test is skipped in a copy that lacks that history.
func Release1(t testing.TB) string {
	t.Helper()
	const commit = "15994397d4e0b19d292115e431d6da4c8af0c9cd"
	root := Root(t)
	if out, err := exec.Command("git", "-C", root, "cat-file", "-e", commit).CombinedOutput(); err != nil {
		t.Skipf("release 1 is not in this copy's git history: %v %s", err, out)
	}
	return buildOnce(t, commit, func(path string) error {
		source := filepath.Dir(path)
		unpack := exec.Command("sh", "-c", `mkdir -p "$2" && git -C "$0" archive "$1" | tar -x -C "$2"`, root, commit, source)
		if out, err := unpack.CombinedOutput(); err != nil {
			return fmt.Errorf("unpacking release 1: %w\n%s", err, out)
		}
		// Without -trimpath, each new directory would miss Go's build cache.
		return build(source, path, []string{"-trimpath"})
	})
}

// Root returns the directory of the tally module, also from a module that
// only requires it.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	return root
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "tally").Output()
	if err != nil {
		return "", fmt.Errorf("finding the tally module: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
})

func buildOnce(t testing.TB, key string, build func(path string) error) string {
	t.Helper()
	path, err := builder(key, build)()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func builder(key string, build func(path string) error) func() (string, error) {
	builds.Lock()
	defer builds.Unlock()
	if builds.dir == "" {
		dir, err := os.MkdirTemp("", "tally-rig-")
		if err != nil {
			return func() (string, error) { return "", err }
		}
		builds.dir, builds.byKey = dir, map[string]func() (string, error){}
	}
	if builds.byKey[key] == nil {
		path := filepath.Join(builds.dir, fmt.Sprint(len(builds.byKey)), "tally")
		builds.byKey[key] = sync.OnceValues(func() (string, error) { return path, build(path) })
	}
	return builds.byKey[key]
}

func build(root, path string, buildArgs []string) error {
	cgo := "CGO_ENABLED=0"
	if slices.Contains(buildArgs, "-race") {
		cgo = "CGO_ENABLED=1"
	}
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, buildArgs, []string{"./cmd/tally"})...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building tally: %w\n%s", err, out)
	}
	return nil
}

// dependOnSources lists the product's directories. `go test` reuses a result
// until something that the test itself opened changes, and it cannot see what
// a `go build` child reads.
func dependOnSources(root string) error {
	for _, dir := range []string{"cluster", "cmd", "fsm", "internal", "resp", "snapshot"} {
		err := filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			return err
		}
	}
	return nil
}
