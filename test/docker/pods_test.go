package docker

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tally/test/internal/rig"
)

const namespace = "billing"

// statefulSet is what of the manifest decides how a container runs. test/kubernetes checks all of it.
type statefulSet struct {
	Metadata struct{ Name string }
	Spec     struct {
		Replicas    int
		ServiceName string `yaml:"serviceName"`
		Template    struct {
			Spec struct {
				GraceSeconds int `yaml:"terminationGracePeriodSeconds"`
				Security     struct {
					User  int `yaml:"runAsUser"`
					Group int `yaml:"runAsGroup"`
				} `yaml:"securityContext"`
				Containers []container
			}
		}
	}
}

type container struct {
	Args []string
	Env  []struct {
		Name string
		From struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Security  struct {
		ReadOnly     bool `yaml:"readOnlyRootFilesystem"`
		Capabilities struct{ Drop []string }
	} `yaml:"securityContext"`
	Mounts []struct {
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

func (c container) port(name string) int {
	for _, port := range c.Ports {
		if port.Name == name {
			return port.Number
		}
	}
	return 0
}

// pods runs the StatefulSet's pods as containers, on a network that leads nowhere else.
type pods struct {
	*project
	set     statefulSet
	node    container
	secrets map[string]string
	lastIP  netip.Addr
}

func newPods(t *testing.T) *pods {
	if out, err := exec.Command("docker", "info").CombinedOutput(); err != nil {
		t.Skipf("this test needs a Docker engine: %v\n%.300s", err, out)
	}
	p := &pods{project: &project{t: t, name: "tallytest" + strings.ToLower(rand.Text()[:8]), dir: t.TempDir()}}
	t.Cleanup(p.remove)
	deploy := filepath.Join(rig.Root(t), "deploy")
	manifest, err := os.ReadFile(filepath.Join(deploy, "kubernetes", "statefulset.yaml"))
	must(t, err)
	must(t, yaml.Unmarshal(manifest, &p.set))
	var secret struct {
		Values map[string]string `yaml:"stringData"`
	}
	must(t, yaml.Unmarshal([]byte(output(t, rig.Command{Args: []string{filepath.Join(deploy, "kubernetes", "make-secret")}})), &secret))
	p.node, p.secrets = p.set.Spec.Template.Spec.Containers[0], secret.Values
	p.buildImage(filepath.Join(deploy, "Dockerfile"))

	// Docker lets a container choose its address only in a subnet that was asked for, so it first picks a free one.
	docker(t, "network", "create", "--internal", "--label", p.label(), p.network())
	subnet := docker(t, "network", "inspect", "--format", "{{(index .IPAM.Config 0).Subnet}}", p.network())
	docker(t, "network", "rm", p.network())
	docker(t, "network", "create", "--internal", "--label", p.label(), "--subnet", subnet, p.network())
	p.lastIP = netip.MustParsePrefix(subnet).Addr().Next() // the host's

	for i := range p.set.Spec.Replicas {
		n := rig.NewNode(t, fmt.Sprint(p.set.Metadata.Name, "-", i))
		n.SetPorts(rig.Ports{Client: p.node.port("client"), HTTP: p.node.port(p.node.Readiness.Get.Port)})
		n.Client.Timeout, n.Client.Password = clientTimeout, p.secrets["TALLY_PASSWORD"]
		docker(t, "volume", "create", "--label", p.label(), p.nameOf(n))
		p.nodes = append(p.nodes, n)
	}
	return p
}

// buildImage runs the Dockerfile's last stage on a binary that is built outside. TestCompose runs both stages.
func (p *pods) buildImage(dockerfile string) {
	t := p.t
	recipe, err := os.ReadFile(dockerfile)
	must(t, err)
	binary, err := os.ReadFile(rig.Binary(t))
	must(t, err)
	_, lastStage, _ := strings.Cut(string(recipe), "\nFROM scratch\n")
	for _, dir := range []string{"root/out/data", "root/etc/ssl/certs"} {
		must(t, os.MkdirAll(filepath.Join(p.dir, dir), 0o755))
	}
	for name, content := range map[string][]byte{
		"root/out/tally": binary, "root/etc/ssl/certs/ca-certificates.crt": nil,
		"Dockerfile": []byte("FROM scratch AS build\nLABEL tally.test=" + p.name + "\nCOPY root /\nFROM scratch\n" + lastStage),
	} {
		must(t, os.WriteFile(filepath.Join(p.dir, name), content, 0o755))
	}
	docker(t, "build", "--tag", p.name, p.dir)
}

// nameOf names a pod's container and its volume.
func (p *pods) nameOf(n *rig.Node) string { return p.name + "_" + n.Name }

func (p *pods) dnsName(n *rig.Node) string {
	return n.Name + "." + p.set.Spec.ServiceName + "." + namespace + ".svc"
}

var reference = regexp.MustCompile(`\$\(\w+\)`)

// create starts a pod at a new address, as the kubelet would. No other goroutine may be using the node.
func (p *pods) create(t *testing.T, n *rig.Node) {
	p.lastIP = p.lastIP.Next()
	n.Host = p.lastIP.String()
	pod := p.set.Spec.Template.Spec
	args := []string{
		"run", "--detach", "--name", p.nameOf(n), "--hostname", n.Name, "--label", p.label(), "--restart", "on-failure",
		"--network", p.network(), "--ip", n.Host, "--network-alias", p.set.Spec.ServiceName, "--network-alias", p.dnsName(n),
		"--user", fmt.Sprint(pod.Security.User, ":", pod.Security.Group), fmt.Sprint("--read-only=", p.node.Security.ReadOnly),
		"--cap-drop", strings.Join(p.node.Security.Capabilities.Drop, ","), "--security-opt", "no-new-privileges",
		"--stop-timeout", fmt.Sprint(pod.GraceSeconds), "--volume", p.nameOf(n) + ":" + p.node.Mounts[0].Path,
	}
	fields := map[string]string{"metadata.name": n.Name, "metadata.namespace": namespace, "status.podIP": n.Host}
	variables := map[string]string{}
	for _, variable := range p.node.Env {
		variables["$("+variable.Name+")"] = fields[variable.From.Field.Path]
	}
	for name, value := range p.secrets {
		args = append(args, "--env", name+"="+value)
	}
	args = append(args, p.name)
	for _, arg := range p.node.Args {
		args = append(args, reference.ReplaceAllStringFunc(arg, func(name string) string {
			if variables[name] == "" {
				t.Fatalf("%s has no value", name)
			}
			return variables[name]
		}))
	}
	docker(t, args...)
}

// delete stops a pod gracefully, and keeps its volume.
func (p *pods) delete(t *testing.T, n *rig.Node) {
	docker(t, "stop", p.nameOf(n))
	if status := docker(t, "inspect", "--format", "{{.State.ExitCode}} {{.RestartCount}}", p.nameOf(n)); status != "0 0" {
		t.Errorf("%s has the exit status and restarts %s", n.Name, status)
	}
	docker(t, "rm", p.nameOf(n))
}

// waitProbe waits until a probe of the manifest passes, or until it fails with an answer.
func (p *pods) waitProbe(t *testing.T, which probe, passes bool, nodes ...*rig.Node) {
	t.Helper()
	for _, n := range nodes {
		rig.Eventually(t, fmt.Sprint(which.Get.Path, " of ", n.Name, " to give ", passes), func() error {
			status, body, err := n.Get(which.Get.Path)
			if err == nil && ((status == http.StatusOK) != passes || p.node.port(which.Get.Port) != n.Ports().HTTP) {
				err = fmt.Errorf("%d %s on port %q", status, body, which.Get.Port)
			}
			return err
		})
	}
}

// rollOut replaces each pod once the one before is ready, from the last to the first.
func (p *pods) rollOut(t *testing.T, load *rig.Load) {
	for _, n := range slices.Backward(p.nodes) {
		load.Remove(n)
		load.Undisturbed(p.others(n), func() {
			p.delete(t, n)
			p.create(t, n)
			p.waitProbe(t, p.node.Readiness, true, n)
		})
		load.Add(n)
	}
}
