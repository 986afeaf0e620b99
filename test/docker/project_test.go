package docker

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tally/test/internal/rig"
)

const (
	buildPatience = 15 * time.Minute
	// A port of a container that is off its network swallows what is sent.
	clientTimeout = 4 * time.Second
)

// project is a copy of the repository with its own Compose project, so that a
// test touches neither a developer's cluster nor their deploy/.env.
type project struct {
	t     *testing.T
	name  string
	dir   string
	env   []string
	nodes []*rig.Node // only for talking to the published ports
}

func newProject(t *testing.T) *project {
	for _, args := range [][]string{{"docker", "info"}, {filepath.Join(rig.Root(t), "deploy", "compose"), "version"}} {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Skipf("this test needs a Docker engine and Compose: %v\n%.300s", err, out)
		}
	}
	p := &project{t: t, name: "tallytest" + strings.ToLower(rand.Text()[:8]), dir: t.TempDir()}
	p.env = []string{"COMPOSE_PROJECT_NAME=" + p.name, "TALLY_GO_IMAGE=" + p.builder(), "TALLY_BUILD_VERSION=" + p.name}
	for i := 1; i <= 3; i++ {
		n := rig.NewNode(t, fmt.Sprint("tally", i))
		n.Client.Timeout = clientTimeout
		p.nodes = append(p.nodes, n)
		p.env = append(p.env, fmt.Sprintf("TALLY%d_PORT=%d", i, n.Ports().Client), fmt.Sprintf("TALLY%d_HTTP_PORT=%d", i, n.Ports().HTTP))
	}
	p.copyRepository()
	t.Cleanup(p.remove)
	return p
}

func (p *project) builder() string { return p.name + "-builder" }
func (p *project) network() string { return p.name + "_default" }
func (p *project) label() string   { return "com.docker.compose.project=" + p.name }

func (p *project) copyRepository() {
	root := rig.Root(p.t)
	for _, dir := range []string{"cluster", "cmd", "deploy", "fsm", "internal", "resp", "snapshot"} {
		must(p.t, os.CopyFS(filepath.Join(p.dir, dir), os.DirFS(filepath.Join(root, dir))))
	}
	for to, from := range map[string]string{
		".dockerignore": ".dockerignore", "go.mod": "go.mod", "go.sum": "go.sum",
		"deploy/compose.override.yaml": "test/docker/testdata/compose.override.yaml",
	} {
		content, err := os.ReadFile(filepath.Join(root, from))
		must(p.t, err)
		must(p.t, os.WriteFile(filepath.Join(p.dir, to), content, 0o644))
	}
	must(p.t, os.RemoveAll(filepath.Join(p.dir, "deploy", ".env")))
}

// remove deletes all that bears the project's name, and the layers built on its builder.
func (p *project) remove() {
	t := p.t
	for _, id := range strings.Fields(docker(t, "ps", "--all", "--quiet", "--filter", "label="+p.label())) {
		if t.Failed() {
			t.Log(id, rig.Run(t, rig.Command{Args: []string{"docker", "logs", "--tail", "40", id}}))
		}
		docker(t, "rm", "--force", id)
	}
	for _, kind := range []string{"network", "volume"} {
		for _, id := range strings.Fields(docker(t, kind, "ls", "--quiet", "--filter", "label="+p.label())) {
			docker(t, kind, "rm", id)
		}
	}
	for _, image := range strings.Fields(docker(t, "images", "--format", "{{.Repository}}", p.name+"*")) {
		docker(t, "rmi", image)
	}
	docker(t, "image", "prune", "--force", "--filter", "label=tally.test="+p.name)
}

// shell returns a line of the manual, to be run from the repository's root.
func (p *project) shell(line string) rig.Command {
	return rig.Command{Args: []string{"sh", "-ec", line}, Dir: p.dir, Env: p.env}
}

func (p *project) run(t *testing.T, line string) string {
	t.Helper()
	return output(t, p.shell(line))
}

func (p *project) container(t *testing.T, n *rig.Node) string {
	t.Helper()
	return docker(t, "ps", "--all", "--quiet", "--filter", "label="+p.label(), "--filter", "label=com.docker.compose.service="+n.Name)
}

func (p *project) inspect(t *testing.T, n *rig.Node, format string) string {
	t.Helper()
	return docker(t, "inspect", "--format", format, p.container(t, n))
}

func (p *project) ip(t *testing.T, n *rig.Node) string {
	t.Helper()
	return p.inspect(t, n, "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}")
}

func (p *project) others(except *rig.Node) []*rig.Node {
	return (&rig.Cluster{Nodes: p.nodes}).Others(except)
}

// waitWhole waits until every node serves and sees exactly three live voters.
func (p *project) waitWhole(t *testing.T) {
	t.Helper()
	for _, n := range p.nodes {
		rig.Eventually(t, n.Name+" to see a whole cluster", func() error {
			_, body, err := n.Get("/status.json")
			var status struct {
				Serving    bool
				LiveVoters int `json:"live_voters"`
				Members    []struct{ Name, Role, Health string }
			}
			if err == nil {
				err = json.Unmarshal([]byte(body), &status)
			}
			if err == nil && (!status.Serving || status.LiveVoters != 3 || len(status.Members) != 3) {
				return fmt.Errorf("%+v", status)
			}
			return err
		})
	}
}

func docker(t *testing.T, args ...string) string {
	t.Helper()
	return output(t, rig.Command{Args: append([]string{"docker"}, args...)})
}

// output runs a command that has to succeed.
func output(t *testing.T, command rig.Command) string {
	t.Helper()
	result := rig.RunFor(t, buildPatience, command)
	if result.Code != 0 {
		t.Fatalf("%q: %v", command.Args, result)
	}
	return strings.TrimSpace(result.Stdout)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
