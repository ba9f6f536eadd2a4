package config

import (
	"os"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
)

const everyValue = `
inCluster: {enabled: true}
inClusterConfigMaps: {enabled: true}
hubTokens: {enabled: true}
configMapInputs: {enabled: true}
ha: {enabled: true}
shards: {enabled: true}
nephio: {enabled: true}
monitoring: {enabled: true}
clusterKinds: [clusterprofile, rancher, ocm, karmada, kamaji, hypershift]
`

// everyComponent is in the order in which the chart gives their flags.
var everyComponent = []string{
	"in-cluster", "in-cluster-configmaps", "hub-tokens", "configmap-inputs", "ha", "shards", "nephio", "monitoring",
	"cluster-kind-clusterprofile", "cluster-kind-rancher", "cluster-kind-ocm",
	"cluster-kind-karmada", "cluster-kind-kamaji", "cluster-kind-hypershift",
}

// confining replaces the rights of the other components, and is compared on its own.
const confining = "watch-namespaces"

// parts are the components that split an install. They exclude each other.
var parts = []string{"part-hub", "part-host"}

func TestEveryComponentIsCompared(t *testing.T) {
	entries, err := os.ReadDir("components")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if !slices.Contains(slices.Concat(everyComponent, parts, []string{confining}), entry.Name()) {
			t.Errorf("Add %s to everyComponent, and the chart's value for it to everyValue.", entry.Name())
		}
	}
}

func TestChartAndKustomizeInstallTheSame(t *testing.T) {
	for _, c := range []struct {
		name, namespace, values string
		components              []string
	}{
		{"default", defaultNamespace, "{}", nil},
		{"in-cluster", defaultNamespace, "inCluster: {enabled: true}", []string{"in-cluster"}},
		{"hub-tokens", defaultNamespace, "hubTokens: {enabled: true}", []string{"hub-tokens"}},
		{"configmap-inputs", defaultNamespace, "configMapInputs: {enabled: true}", []string{"configmap-inputs"}},
		{"one cluster kind", defaultNamespace, "clusterKinds: [ocm]", []string{"cluster-kind-ocm"}},
		{"ha", defaultNamespace, "ha: {enabled: true}", []string{"ha"}},
		{"shards", defaultNamespace, "shards: {enabled: true}", []string{"shards"}},
		{"nephio", defaultNamespace, "nephio: {enabled: true}", []string{"nephio"}},
		{"monitoring", defaultNamespace, "monitoring: {enabled: true}", []string{"monitoring"}},
		{"everything in another namespace", "platform", everyValue, everyComponent},
		{"the hub's part", defaultNamespace, "externalHub: {part: hub}", []string{"part-hub"}},
		{"the host's part", defaultNamespace, "externalHub: {part: host}", []string{"part-host"}},
		{"the hub's part of everything", "platform", everyValue + "externalHub: {part: hub}", append(slices.Clone(everyComponent), "part-hub")},
		{"the host's part of everything", "platform", everyValue + "externalHub: {part: host}", append(slices.Clone(everyComponent), "part-host")},
	} {
		t.Run(c.name, func(t *testing.T) {
			expectTheSame(t, c.namespace, kustomize(t, c.namespace, c.components...), helm(t, c.namespace, c.values))
		})
	}
}

func expectTheSame(t *testing.T, namespace string, want, chart objects) {
	t.Helper()
	// Helm makes the namespace outside the release.
	delete(want, "Namespace/"+namespace)
	for name, got := range chart {
		for _, label := range []string{"app.kubernetes.io/instance", "app.kubernetes.io/managed-by"} {
			unstructured.RemoveNestedField(got.Object, "metadata", "labels", label)
		}
		switch {
		case want[name] == nil:
			t.Errorf("only the chart has %s", name)
		case !equality.Semantic.DeepEqual(want[name], got):
			t.Errorf("%s differs (- kustomize, + chart). For the CRD, alerts or dashboard, run `make update`.\n%s", name, diff.Diff(want[name], got))
		}
		delete(want, name)
	}
	for name := range want {
		t.Errorf("only kustomize has %s", name)
	}
}

func TestAConfinedInstallHasRolesInEachNamespace(t *testing.T) {
	options := []string{"in-cluster", "in-cluster-configmaps", "configmap-inputs", "cluster-kind-clusterprofile", "cluster-kind-rancher", "cluster-kind-kamaji", "cluster-kind-hypershift"}
	for _, c := range []struct {
		name, values                    string
		install, watched, clusterScoped []string
	}{
		{name: "default"},
		{"everything", everyValue, everyComponent, options, []string{"secret-courier-cluster-kind-karmada", "secret-courier-cluster-kind-ocm"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			chart := helm(t, defaultNamespace, c.values+"watchNamespaces: ["+watchedNamespace+"]")
			var clusterRoles []string
			for _, object := range chart {
				if object.GetKind() == "ClusterRole" {
					clusterRoles = append(clusterRoles, object.GetName())
				}
			}
			if slices.Sort(clusterRoles); !slices.Equal(clusterRoles, c.clusterScoped) {
				t.Errorf("the ClusterRoles are %v", clusterRoles)
			}
			expectTheSame(t, defaultNamespace, build(t, map[string]string{
				watchedNamespace: "namespace: " + watchedNamespace + "\n" + components("../", append(c.watched, confining)),
				".": "resources: [config/default, " + watchedNamespace + "]\n" + components("", append(slices.Clone(c.install), confining)) + `
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --watch-namespaces=` + watchedNamespace + `}`,
			}), chart)
		})
	}
}

// The documented uninstall deletes by this label. The namespace must outlive it,
// because its UID identifies the install on every copy.
func TestUninstallByLabelSparesOnlyTheNamespace(t *testing.T) {
	for name, object := range kustomize(t, defaultNamespace, everyComponent...) {
		deleted := object.GetLabels()["app.kubernetes.io/name"] == "secret-courier"
		if want := object.GetKind() != "Namespace"; deleted != want {
			t.Errorf("%s: deleted on uninstall = %t, want %t", name, deleted, want)
		}
	}
}
