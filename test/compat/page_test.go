package compat

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tally/internal/transcript"
	"tally/test/internal/rig"
)

var (
	headingPattern = regexp.MustCompile(`(?m)^## `)
	blockPattern   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	filePattern    = regexp.MustCompile(`^(?:--|#) ([\w-]+\.\w+)\n`)
	// momentPattern matches a time, and the ID of a journal record.
	momentPattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z|\b\d{13}-\d+`)
)

// page is the examples on a page of the manual.
//
// A code block that opens with a comment such as "-- window.lua" is a file. In a console block, a line
// after "$ " is for the shell, and those after "> " are typed into one redis-cli. The other lines are
// the output, in which "..." stands for any text on that line, and a time or a record's ID for any other.
type page struct {
	files    map[string]string
	sections []section
}

// section is the examples under one second-level heading.
type section struct {
	title    string
	examples []example
}

type example struct{ shell, stdin, want string }

func readPage(t *testing.T, name string) page {
	text, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	p := page{files: map[string]string{}}
	for _, part := range headingPattern.Split(string(text), -1) {
		var s section
		s.title, _, _ = strings.Cut(part, "\n")
		for _, block := range blockPattern.FindAllStringSubmatch(part, -1) {
			if file := filePattern.FindStringSubmatch(block[2]); file != nil {
				p.files[file[1]] = block[2]
			} else if block[1] == "console" {
				s.examples = append(s.examples, parseConsole(t, block[2])...)
			}
		}
		if s.examples != nil {
			p.sections = append(p.sections, s)
		}
	}
	if p.sections == nil {
		t.Fatalf("%s has no console block", name)
	}
	return p
}

func parseConsole(t *testing.T, block string) (examples []example) {
	for line := range strings.Lines(block) {
		last := len(examples) - 1
		shell, isShell := strings.CutPrefix(line, "$ ")
		typed, isTyped := strings.CutPrefix(line, "> ")
		switch {
		case isShell:
			examples = append(examples, example{shell: shell})
		case isTyped && (last < 0 || examples[last].stdin == ""):
			examples = append(examples, example{shell: "redis-cli\n", stdin: typed})
		case isTyped:
			examples[last].stdin += typed
		case last < 0:
			t.Fatalf("a console block starts with output: %s", line)
		default:
			examples[last].want += line
		}
	}
	return examples
}

// run tries the page from top to bottom on an emptied server, where redis-cli and tally both reach addr.
func (p page) run(t *testing.T, addr string) {
	dir, env := p.workplace(t, addr)
	if got := transcript.Connect(t, addr).Do("FLUSHALL"); isError(got) {
		t.Fatal(got)
	}
	runSections(t, p.sections, dir, env)
}

func runSections(t *testing.T, sections []section, dir string, env []string) {
	timeless := func(text string) string { return momentPattern.ReplaceAllString(text, "<moment>") }
	for _, s := range sections {
		t.Run(s.title, func(t *testing.T) {
			for _, e := range s.examples {
				got := rig.Run(t, rig.Command{Args: []string{"sh", "-c", e.shell}, Stdin: e.stdin, Dir: dir, Env: env})
				want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(timeless(e.want)), `\.\.\.`, ".*") + "$")
				if got.Code != 0 || !want.MatchString(timeless(got.Stdout)) {
					t.Fatalf("$ %s%sThe page says:\n%sbut: %s", e.shell, e.stdin, e.want, got)
				}
			}
		})
	}
}

func (p page) workplace(t *testing.T, addr string) (dir string, env []string) {
	redisCLI, err := exec.LookPath("redis-cli")
	if err != nil {
		t.Skip("redis-cli is not installed (Debian: apt-get install redis-tools)")
	}
	dir = t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range p.files {
		write(name, text)
	}
	host, port, _ := net.SplitHostPort(addr)
	write("redis-cli", fmt.Sprintf("#!/bin/sh\nexec %q -h %s -p %s --no-raw \"$@\"\n", redisCLI, host, port))
	path := strings.Join([]string{dir, filepath.Dir(rig.Binary(t)), os.Getenv("PATH")}, string(os.PathListSeparator))
	return dir, []string{"PATH=" + path, "TALLY_ADDR=" + addr}
}
