// Package planted holds bugs that the simulation must find. The product has no switches,
// so each bug is a set of edits that reach only the simulation's binary, through `go build -overlay`.
package planted

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Bug is a mistake that the product could have made, or a remedy switched off.
type Bug struct {
	Name    string
	symptom string // a pattern for the violations that it can cause
	edits   []edit
}

// An edit replaces text that must occur exactly once in a source file.
type edit struct{ file, old, new string }

// Named returns the bugs of those names. The name "all" stands for every one.
func Named(names []string) (named []Bug, err error) {
	if slices.Contains(names, "all") {
		return bugs(), nil
	}
	var known []string
	for _, bug := range bugs() {
		known = append(known, bug.Name)
	}
	for _, name := range names {
		at := slices.Index(known, name)
		if at < 0 {
			return nil, fmt.Errorf("no planted bug is named %q; there are %s", name, strings.Join(known, ", "))
		}
		named = append(named, bugs()[at])
	}
	return named, nil
}

// Explains reports whether the bug can have caused a violation.
func (b Bug) Explains(violation string) bool {
	return regexp.MustCompile(b.symptom).MatchString(violation)
}

// Build compiles the source under root with the bug, into a simulation in dir, and returns its path.
func (b Bug) Build(ctx context.Context, root, dir string) (binary string, err error) {
	binary = filepath.Join(dir, "simulate")
	return binary, b.compile(ctx, root, dir, "-o", binary, "./test/simulation/simulate")
}

func (b Bug) compile(ctx context.Context, root, dir string, arguments ...string) error {
	overlay, err := b.writeOverlay(root, dir)
	if err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", append([]string{"build", "-C", root, "-overlay", overlay}, arguments...)...)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func (b Bug) writeOverlay(root, dir string) (path string, err error) {
	replaced := map[string]string{}
	for _, e := range b.edits {
		original := filepath.Join(root, e.file)
		from := replaced[original]
		if from == "" {
			from, replaced[original] = original, filepath.Join(dir, fmt.Sprint(len(replaced), ".go"))
		}
		if err := e.apply(from, replaced[original]); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replaced})
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o644)
}

func (e edit) apply(from, to string) error {
	source, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if count := strings.Count(string(source), e.old); count != 1 {
		return fmt.Errorf("%s holds %q %d times, not once: bring the planted bug up to date", e.file, e.old, count)
	}
	return os.WriteFile(to, []byte(strings.Replace(string(source), e.old, e.new, 1)), 0o644)
}
