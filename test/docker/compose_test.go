// Package docker runs the files of deploy/ in a real Docker engine, with the
// commands of docs/operating.md. It pulls no image.
package docker

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tally/test/internal/rig"
)

// The steps share one cluster, because building its image is most of the time.
func TestCompose(t *testing.T) {
	p := newProject(t)
	importBuilder(t, p.builder(), "tally.test="+p.name)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"first start", p.firstStart},
		{"killed leader", p.underLoad(p.killLeader)},
		{"cut off", p.underLoad(p.cutOffLeader)},
		{"new addresses", p.underLoad(p.downAndUp)},
		{"lost volume", p.underLoad(p.deleteVolume)},
		{"sentinel client", p.sentinelClient},
		{"backup and restore", p.backupAndRestore},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (p *project) firstStart(t *testing.T) {
	if result := rig.Run(t, p.shell("deploy/compose up --detach")); result.Code == 0 || !strings.Contains(result.Stderr, "run deploy/up") {
		t.Fatalf("Compose without secrets: %v", result)
	}
	printed := p.run(t, "deploy/up")
	secrets := strings.Fields(p.run(t, ". deploy/.env; echo $TALLY_PASSWORD $TALLY_ADMIN_PASSWORD $TALLY_CLUSTER_SECRET"))
	if len(secrets) != 3 || secrets[0] == secrets[1] || strings.Contains(printed, secrets[0]) {
		t.Fatalf("want three different secrets that are not printed, got %q and:\n%s", secrets, printed)
	}
	if info, err := os.Stat(filepath.Join(p.dir, "deploy", ".env")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("deploy/.env must be its owner's alone: %v, %v", info, err)
	}

	for i, n := range p.nodes {
		if _, err := n.Try("INCR", "hits"); rig.ErrorCode(err) != "NOAUTH" {
			t.Errorf("%s without a password: %v", n.Name, err)
		}
		n.Client.Password = secrets[0]
		if value, err := n.Try("INCR", "hits"); value.Int != int64(i+1) {
			t.Errorf("INCR through %s gave %v, %v", n.Name, value, err)
		}
		const format = "{{.Config.User}} {{range .HostConfig.PortBindings}}{{range .}}{{.HostIp}} {{end}}{{end}}{{.State.Health.Status}}"
		rig.Eventually(t, n.Name+" to be healthy, not root, and on loopback", func() error {
			if state := p.inspect(t, n, format); state != "65532:65532 127.0.0.1 127.0.0.1 healthy" {
				return fmt.Errorf("it is %s", state)
			}
			return nil
		})
	}
	if table := p.run(t, "deploy/tally member list"); strings.Count(table, p.name) != 3 {
		t.Errorf("want three members of version %s:\n%s", p.name, table)
	}
}

func (p *project) killLeader(t *testing.T, load *rig.Load) {
	leader := rig.Leader(t, p.nodes...)
	load.Undisturbed(p.others(leader), func() { docker(t, "kill", p.container(t, leader)) })
	p.run(t, "deploy/compose start "+leader.Name)
}

func (p *project) cutOffLeader(t *testing.T, load *rig.Load) {
	leader := rig.Leader(t, p.nodes...)
	container, oldIP := p.container(t, leader), p.ip(t, leader)
	load.Undisturbed(p.others(leader), func() { docker(t, "network", "disconnect", p.network(), container) })
	rig.Eventually(t, "its health check to fail", func() error {
		if result := rig.Run(t, rig.Command{Args: []string{"docker", "exec", container, "tally", "health"}}); result.Code != 1 {
			return fmt.Errorf("%v", result)
		}
		return nil
	})

	// Another container takes its address meanwhile.
	squatter := docker(t, "run", "--detach", "--interactive", "--label", p.label(), "--network", p.network(), p.builder(), "sh")
	docker(t, "network", "connect", "--alias", leader.Name, p.network(), container)
	docker(t, "rm", "--force", squatter)
	if p.ip(t, leader) == oldIP {
		t.Errorf("%s came back on its old address", leader.Name)
	}
}

func (p *project) downAndUp(t *testing.T, _ *rig.Load) {
	oldIPs := map[string]bool{}
	for _, n := range p.nodes {
		oldIPs[p.ip(t, n)] = true
	}
	subnet := docker(t, "network", "inspect", "--format", "{{range .IPAM.Config}}{{.Subnet}}{{end}}", p.network())
	p.run(t, "deploy/compose down")
	docker(t, "network", "create", "--internal", "--label", p.label(), "--subnet", subnet, p.name+"_squatter")
	p.run(t, "deploy/up")
	for _, n := range p.nodes {
		if ip := p.ip(t, n); oldIPs[ip] {
			t.Errorf("%s came back on the old address %s", n.Name, ip)
		}
	}
}

func (p *project) deleteVolume(t *testing.T, load *rig.Load) {
	n := rig.Leader(t, p.nodes...)
	load.Undisturbed(p.others(n), func() {
		p.run(t, "deploy/compose rm --stop --force "+n.Name)
		docker(t, "volume", "rm", p.name+"_"+n.Name)
		p.run(t, "deploy/compose up --detach "+n.Name)
		p.waitWhole(t)
	})
	p.run(t, "deploy/tally verify")
}

func (p *project) sentinelClient(t *testing.T) {
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import redis.sentinel").Run() != nil {
		t.Skip("this test needs python3-redis")
	}
	args := []string{python, "testdata/sentinel.py", "sentinel"}
	for _, n := range p.nodes {
		args = append(args, strconv.Itoa(n.Ports().Client))
	}
	counter := rig.Spawn(t, "redis-py", rig.Command{Args: args, Env: []string{"REDISCLI_AUTH=" + p.nodes[0].Client.Password}})
	var used *rig.Node
	rig.Eventually(t, "the client to count through the master", func() error {
		for _, used = range p.nodes {
			if strings.Contains(counter.Log(), "counted through "+used.Name) {
				return nil
			}
		}
		return fmt.Errorf("it printed %q", counter.Log())
	})
	docker(t, "kill", p.container(t, used))
	rig.Eventually(t, "the client to count through another node", func() error {
		log := counter.Log()
		if strings.Count(log, "counted through ")-strings.Count(log, "counted through "+used.Name) < 100 {
			return fmt.Errorf("it printed %d bytes", len(log))
		}
		return nil
	})
	counter.Signal(syscall.SIGTERM)
	if result := counter.Wait(); result.Code != 0 {
		t.Errorf("redis-py: %s", result.Stderr)
	}
	p.run(t, "deploy/compose start "+used.Name)
	p.waitWhole(t)
}

func (p *project) backupAndRestore(t *testing.T) {
	p.run(t, "deploy/tally backup counts.tally")
	p.run(t, "deploy/compose down --volumes")
	p.run(t, "deploy/compose run --rm -T tally1 restore - < counts.tally")
	p.run(t, "deploy/compose up --detach")
	p.waitWhole(t)
	for _, n := range p.nodes {
		if count := n.Counter("hits"); count != 3 {
			t.Errorf("%s counts %d after the restore, want 3", n.Name, count)
		}
	}
}
