// Package deploy tests the scripts against stand-ins for docker and go. test/docker runs them for real.
package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var standIns = map[string]string{
	"docker": "exit 0",
	"go":     `while [ "$1" != -o ]; do shift; done; mkdir -p "${2%/*}" && : >"$2"`,
}

// newRepository copies what the scripts read, and returns a way to run a shell line in the copy.
func newRepository(t *testing.T) (shell func(line string) (output string, err error)) {
	t.Helper()
	root, tools := t.TempDir(), t.TempDir()
	for name, script := range standIns {
		if err := os.WriteFile(filepath.Join(tools, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	const copyFiles = `mkdir "$0/deploy" && cp -R ../README.md ../docs "$0" && cp -R * "$0/deploy"`
	if output, err := exec.Command("sh", "-c", copyFiles, root).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return func(line string) (string, error) {
		command := exec.Command("sh", "-ec", line)
		command.Dir, command.Env = root, []string{"PATH=" + tools + ":" + os.Getenv("PATH")}
		output, err := command.CombinedOutput()
		return string(output), err
	}
}

func TestUpKeepsOnlySecretsThatReadBack(t *testing.T) {
	shell := newRepository(t)
	for _, secret := range []string{"two words", "pa$word", "a#b", `a"b`} {
		if output, err := shell("TALLY_PASSWORD='" + secret + "' deploy/up"); err == nil || !strings.Contains(output, "TALLY_PASSWORD may hold only") {
			t.Errorf("%q gave %v: %s", secret, err, output)
		}
	}
	const line = `TALLY_PASSWORD=a+b/c= deploy/up >/dev/null; deploy/up >/dev/null; . deploy/.env; echo "$TALLY_PASSWORD"`
	if output, err := shell(line); err != nil || output != "a+b/c=\n" {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestUpNamesOnlyANewCluster(t *testing.T) {
	for before, want := range map[string]string{
		"":                                 "tally",
		"export COMPOSE_PROJECT_NAME=shop": "shop",
		"export TALLY_CLUSTER_NAME=prod":   "prod",
		`echo 'COMPOSE_PROJECT_NAME="shop"' >deploy/.env`: "shop",
		"echo TALLY_CLUSTER_SECRET=old >deploy/.env":      "",
	} {
		line := "(:\n" + before + "\ndeploy/up >/dev/null); deploy/up >/dev/null; . deploy/.env; echo \"$TALLY_CLUSTER_NAME\""
		if output, err := newRepository(t)(line); err != nil || output != want+"\n" {
			t.Errorf("after %q, got %q, %v", before, output, err)
		}
	}
}

func TestCDPathAddsNothingToAnExport(t *testing.T) {
	if output, err := newRepository(t)("CDPATH=. deploy/tally export"); err != nil || output != "" {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestArchiveHasFilesWhereTheManualNamesThem(t *testing.T) {
	if _, err := exec.LookPath("shasum"); err != nil {
		t.Skip("shasum is not installed")
	}
	listing, err := newRepository(t)("deploy/release 1.0.0; tar -tzf dist/1.0.0/tally-1.0.0-linux-amd64.tar.gz")
	for _, name := range []string{"tally", "docs/operating.md", "deploy/tally.service", "deploy/alerts.yml", "deploy/kubernetes/"} {
		if err != nil || !strings.Contains(listing, "\ntally-1.0.0-linux-amd64/"+name+"\n") {
			t.Errorf("no %s (%v) in:\n%s", name, err, listing)
		}
	}
}
