package config

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
)

const everyValue = "{inCluster: {enabled: true}, ha: {enabled: true}, nephio: {enabled: true}, monitoring: {enabled: true}}"

var everyComponent = []string{"in-cluster", "ha", "nephio", "monitoring"}

func TestChartAndKustomizeInstallTheSame(t *testing.T) {
	for _, c := range []struct {
		name, namespace, values string
		components              []string
	}{
		{"default", defaultNamespace, "{}", nil},
		{"in-cluster", defaultNamespace, "inCluster: {enabled: true}", []string{"in-cluster"}},
		{"ha", defaultNamespace, "ha: {enabled: true}", []string{"ha"}},
		{"nephio", defaultNamespace, "nephio: {enabled: true}", []string{"nephio"}},
		{"monitoring", defaultNamespace, "monitoring: {enabled: true}", []string{"monitoring"}},
		{"everything in another namespace", "platform", everyValue, everyComponent},
	} {
		t.Run(c.name, func(t *testing.T) {
			want := kustomize(t, c.namespace, c.components...)
			// Helm makes the namespace outside the release.
			delete(want, "Namespace/"+c.namespace)

			for name, got := range helm(t, c.namespace, c.values) {
				for _, label := range []string{"app.kubernetes.io/instance", "app.kubernetes.io/managed-by"} {
					unstructured.RemoveNestedField(got.Object, "metadata", "labels", label)
				}
				switch {
				case want[name] == nil:
					t.Errorf("only the chart has %s", name)
				case !equality.Semantic.DeepEqual(want[name], got):
					t.Errorf("%s differs (- kustomize, + chart). For the CRD, alerts or dashboard, run `make update`.\n%s",
						name, diff.Diff(want[name], got))
				}
				delete(want, name)
			}
			for name := range want {
				t.Errorf("only kustomize has %s", name)
			}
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
