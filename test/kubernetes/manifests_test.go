// Package kubernetes decodes deploy/kubernetes against the published API types, as strictly as an API server does,
// and checks that the objects fit together. It is a module of its own because those types are slow to compile.
package kubernetes

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

const folder = "../../deploy/kubernetes"

type objects struct {
	sets     []apps.StatefulSet
	services []core.Service
	budgets  []policy.PodDisruptionBudget
	secrets  []core.Secret
}

func (o *objects) add(document string) error {
	encoded, err := yaml.YAMLToJSONStrict([]byte(document))
	var kind meta.TypeMeta
	if err = errors.Join(err, json.UnmarshalCaseSensitivePreserveInts(encoded, &kind)); err != nil {
		return err
	}
	switch kind.GroupVersionKind() {
	case apps.SchemeGroupVersion.WithKind("StatefulSet"):
		return appendStrictly(&o.sets, encoded)
	case core.SchemeGroupVersion.WithKind("Service"):
		return appendStrictly(&o.services, encoded)
	case policy.SchemeGroupVersion.WithKind("PodDisruptionBudget"):
		return appendStrictly(&o.budgets, encoded)
	case core.SchemeGroupVersion.WithKind("Secret"):
		return appendStrictly(&o.secrets, encoded)
	}
	return fmt.Errorf("unknown kind %v", kind)
}

func appendStrictly[Object any](list *[]Object, encoded []byte) error {
	var object Object
	complaints, err := json.UnmarshalStrict(encoded, &object)
	*list = append(*list, object)
	return errors.Join(append(complaints, err)...)
}

// load decodes every file, and what make-secret prints.
func load(t *testing.T) (all objects) {
	t.Helper()
	paths, _ := filepath.Glob(folder + "/*.yaml")
	for _, path := range append(paths, folder+"/make-secret") {
		content, err := os.ReadFile(path)
		if err == nil && filepath.Ext(path) == "" {
			content, err = exec.Command(path).Output()
		}
		for document := range strings.SplitSeq(string(content), "\n---\n") {
			if err = errors.Join(err, all.add(document)); err != nil {
				t.Fatalf("%s: %v", path, err)
			}
		}
	}
	if len(all.sets) != 1 || len(all.services) != 2 || len(all.budgets) != 1 || len(all.secrets) != 1 {
		t.Fatalf("want a StatefulSet, two Services, a budget and a Secret, got %+v", all)
	}
	return all
}

func require(t *testing.T, holds bool, claim string) {
	t.Helper()
	if !holds {
		t.Error("it is not so that", claim)
	}
}

func TestDecodingRefusesSlips(t *testing.T) {
	const head = "apiVersion: apps/v1\nkind: StatefulSet\n"
	for _, document := range []string{
		head + "spec: {replica: 3}", head + "spec: {Replicas: 3}", head + `spec: {replicas: "3"}`, head + "spec: {replicas: 3, replicas: 5}",
		"apiVersion: apps/v1beta1\nkind: StatefulSet",
	} {
		require(t, new(objects).add(document) != nil, "this is refused: "+document)
	}
}

func TestEverySelectorPicksThePods(t *testing.T) {
	all := load(t)
	pod := all.sets[0].Spec.Template
	apart := pod.Spec.Affinity.PodAntiAffinity
	machines, zones := apart.RequiredDuringSchedulingIgnoredDuringExecution[0], apart.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm
	for _, selector := range []map[string]string{
		all.sets[0].Spec.Selector.MatchLabels, all.services[0].Spec.Selector, all.services[1].Spec.Selector,
		all.budgets[0].Spec.Selector.MatchLabels, machines.LabelSelector.MatchLabels, zones.LabelSelector.MatchLabels,
	} {
		require(t, len(selector) > 0 && maps.Equal(selector, pod.Labels), fmt.Sprint(selector, " are the pod's labels"))
	}
	require(t, machines.TopologyKey == core.LabelHostname && zones.TopologyKey == core.LabelTopologyZone, "pods keep to different machines and zones")
}

func TestEveryNameLeadsSomewhere(t *testing.T) {
	all := load(t)
	set := all.sets[0].Spec
	node := set.Template.Spec.Containers[0]
	for _, service := range all.services {
		for _, port := range service.Spec.Ports {
			require(t, slices.Contains(node.Ports, core.ContainerPort{Name: port.TargetPort.StrVal, ContainerPort: port.Port, Protocol: port.Protocol}),
				"the pod has the port "+port.Name)
		}
	}
	require(t, node.VolumeMounts[0].Name == set.VolumeClaimTemplates[0].Name && slices.Contains(node.Args, "--data="+node.VolumeMounts[0].MountPath),
		"the data is on the claimed volume")
	require(t, node.EnvFrom[0].SecretRef.Name == all.secrets[0].Name, "the pod takes the Secret")
}

// The API server takes any text for these, as far as its types go.
func TestEnumerationsHaveKnownValues(t *testing.T) {
	set := load(t).sets[0].Spec
	security := set.Template.Spec.SecurityContext
	require(t, *security.FSGroupChangePolicy == core.FSGroupChangeOnRootMismatch && security.SeccompProfile.Type == core.SeccompProfileTypeRuntimeDefault &&
		slices.Equal(set.VolumeClaimTemplates[0].Spec.AccessModes, []core.PersistentVolumeAccessMode{core.ReadWriteOnce}), "the values are the API's constants")
}

func TestNodesCanFormAQuorumAndKeepIt(t *testing.T) {
	all := load(t)
	set, clients, peers := all.sets[0].Spec, all.services[0], all.services[1]
	require(t, set.PodManagementPolicy == apps.ParallelPodManagement, "pods start together")
	require(t, peers.Name == set.ServiceName && peers.Spec.ClusterIP == core.ClusterIPNone && peers.Spec.PublishNotReadyAddresses, "nodes are found before they are ready")
	require(t, !clients.Spec.PublishNotReadyAddresses, "clients reach only ready nodes")
	require(t, slices.Contains(set.Template.Spec.Containers[0].Args, fmt.Sprint("--bootstrap-expect=", *set.Replicas)), "all replicas bootstrap")
	require(t, all.budgets[0].Spec.MaxUnavailable.String() == "1" && *set.Replicas >= 3, "a drain leaves a quorum")
}

func TestEachSecretIsNew(t *testing.T) {
	values := slices.Concat(slices.Collect(maps.Values(load(t).secrets[0].StringData)), slices.Collect(maps.Values(load(t).secrets[0].StringData)))
	slices.Sort(values)
	require(t, len(slices.Compact(values)) == 6 && len(values[0]) == 48, "two runs give six long values")
}
