package docker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestKubernetesPodsAsContainers(t *testing.T) {
	p := newPods(t)
	first, ready, alive := p.nodes[0], p.node.Readiness, p.node.Liveness

	p.create(t, first)
	p.waitProbe(t, alive, true, first)
	p.waitProbe(t, ready, false, first)
	for _, n := range p.others(first) {
		p.create(t, n)
	}
	p.waitProbe(t, ready, true, p.nodes...)
	p.waitWhole(t)
	for _, n := range p.nodes {
		// From inside a pod, as with kubectl exec, and by the name that Sentinel replies give.
		table := docker(t, "exec", p.nameOf(first), "tally", "status", "--addr", p.dnsName(n)+":6379")
		if !strings.Contains(table, n.Name+", serving") || !strings.Contains(table, p.dnsName(n)+":6379") || strings.Contains(table, "Warning") {
			t.Errorf("the status of %s is:\n%s", n.Name, table)
		}
	}

	load := rig.StartLoad(t, "hits", 2, p.nodes...)
	p.rollOut(t, load)
	load.Stop()

	// All pods come back at other addresses, one of them with a damaged file.
	clusterID := first.Status().ClusterID
	for _, n := range p.nodes {
		p.delete(t, n)
	}
	junk := filepath.Join(t.TempDir(), "vote")
	must(t, os.WriteFile(junk, []byte("junk"), 0o600))
	must(t, os.Chmod(junk, 0o666))
	copier := docker(t, "create", "--label", p.label(), "--network", "none", "--volume", p.nameOf(first)+":/data", p.name)
	docker(t, "cp", junk, copier+":/data/vote")
	for _, n := range p.nodes {
		p.create(t, n)
		p.waitProbe(t, alive, true, n)
	}
	p.waitProbe(t, ready, true, p.nodes...)
	p.waitWhole(t)
	load.Check(first)
	if status := first.Status(); status.ClusterID != clusterID || !strings.Contains(strings.Join(status.Warnings, " "), "damaged") {
		t.Errorf("after the repair, %s has %+v", first.Name, status)
	}
	docker(t, "exec", p.nameOf(first), "tally", "verify")
}
