package operator

import (
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

// A shape maps the path of each field, as the manual writes it, to its type.
type shape map[string]string

// documentedShapes reads the tables under the manual's heading for JSON, by command.
func documentedShapes(t *testing.T) map[string]shape {
	_, page, _ := strings.Cut(string(readFile(t, filepath.Join(rig.Root(t), "docs", "cli.md"))), "\n## JSON output\n")
	row := regexp.MustCompile("(?m)^\\| `([^`]+)` \\| (\\w+) \\| \\S")
	shapes := map[string]shape{}
	for _, section := range strings.Split(page, "\n### ")[1:] {
		fields := shape{}
		for _, cells := range row.FindAllStringSubmatch(section, -1) {
			fields[cells[1]] = cells[2]
		}
		heading, _, _ := strings.Cut(section, "\n")
		for command := range strings.SplitSeq(heading, ", ") {
			shapes[command] = fields
		}
	}
	// The members in a status are described once, under member list.
	for path, kind := range shapes["member list"] {
		shapes["status"]["members[]."+path] = kind
	}
	return shapes
}

// add notes the type of a JSON value, and of all that it holds.
func (s shape) add(path string, value any) {
	kind := "null"
	switch value := value.(type) {
	case string:
		kind = "string"
	case float64:
		kind = "number"
	case bool:
		kind = "boolean"
	case []any:
		kind = "list"
		for _, item := range value {
			s.add(path+"[]", item)
		}
	case map[string]any:
		kind = "object"
		for name, field := range value {
			if path == "types" || path == "skip_reasons" { // their names are data
				name = "*"
			}
			s.add(strings.TrimLeft(path+"."+name, "[]."), field)
		}
	}
	if path != "" && !strings.HasSuffix(path, "[]") && path != "types.*" {
		s[path] = kind
	}
}

func TestManualDescribesEveryJSONOutput(t *testing.T) {
	documented, tried := documentedShapes(t), map[string]bool{}
	try := func(node *rig.Node, command string, args ...string) {
		t.Helper()
		args = append(append(strings.Fields(command), args...), "--json")
		var result rig.Result
		if node == nil {
			result = rig.CLI(t, args...)
		} else {
			result = node.CLI(args...)
		}
		printed := shape{}
		printed.add("", decode[any](t, expect(t, result, 0).Stdout))
		if tried[command] = true; !maps.Equal(printed, documented[command]) {
			t.Errorf("%s prints\n%v\nand the manual has\n%v", command, printed, documented[command])
		}
	}

	c, source := rig.Start(t, 3), rig.StartNode(t)
	a, b := c.Others(c.Leader())[0], c.Others(c.Leader())[1]
	waitStatus(t, a, "a healthy cluster", healthy(3))
	source.Do("SET", "closed", "1")
	a.Do("SEAL", "closed")
	backup, data := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "data")
	for _, command := range []string{"status", "health", "member list", "verify"} {
		try(a, command)
	}
	try(a, "import", "redis://"+source.Addr())
	try(a, "bench", "--duration", "1s", "--keys", "10", "--clients", "1")
	try(a, "backup", backup)
	try(nil, "inspect", backup)
	try(nil, "restore", backup, "--data", data)
	try(a, "journal create", "j", "u:", "--keep", "1d")
	try(a, "journal list")
	try(a, "journal drop", "j")
	try(a, "user add", "app", "--prefix", "app:")
	try(a, "user rotate", "app")
	try(a, "user list")
	try(a, "user remove", "app")
	try(a, "member demote", b.Name)
	try(a, "member promote", b.Name)
	try(a, "leader transfer")
	waitStatus(t, a, "a healthy cluster", healthy(3))
	try(a, "member remove", b.Name)
	source.Kill()
	try(nil, "recover", "--data", source.DataDir, "--yes")

	commands := regexp.MustCompile(`(?m)^  ([a-z]+(?: [a-z]+)?)  `).FindAllStringSubmatch(rig.CLI(t, "--help").Stdout, -1)
	for _, command := range commands {
		if strings.Contains(rig.CLI(t, append(strings.Fields(command[1]), "--help")...).Stdout, " --json ") != tried[command[1]] {
			t.Errorf("%s has --json and is not tried here, or the other way round", command[1])
		}
	}
	if len(commands) < len(tried) || len(documented) != len(tried) {
		t.Errorf("the help lists %d commands, the manual %d with --json, and %d were tried", len(commands), len(documented), len(tried))
	}
}
