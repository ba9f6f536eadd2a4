package preview

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// addNamespace applies the grants and the consent that a Namespace's manifest sets or would remove. Any other stays as it is on the hub.
func (o *overlay) addNamespace(ctx context.Context, m *manifest.Manifest) error {
	if !m.IsNamed() {
		return nil
	}
	o.remarks.warnOfNamespace(m)
	live, err := liveNamespace(ctx, o.hub.Hub, m.Secret.Name)
	if err != nil {
		return err
	}
	decides := func(key string) bool { return decidesAnnotation(m, live, key) }
	f := m.Forecast(nil, false)
	if decides(api.AnnotationAllowRead) {
		o.consents[m.Secret.Name] = f
	}
	if (decides(api.AnnotationAllowRead) || decides(api.AnnotationAllowClustersFrom)) && !o.hub.sight.Covers(m.Secret.Name) {
		o.remarks.lacksRights("Namespace "+m.Secret.Name, "you may not read the sources and clusters in it, so what it would change is not known")
	}
	if decides(api.AnnotationAllowClustersFrom) {
		grant(&o.snapshot, o.affected, m.Secret.Name, f.Result.Annotations[api.AnnotationAllowClustersFrom])
	}
	return nil
}

// liveNamespace returns an empty Namespace if there is none, or the caller may not get it.
func liveNamespace(ctx context.Context, h *lookup.Hub, name string) (*corev1.Namespace, error) {
	live, err := kube.Call(ctx, h.Client.Core.Namespaces().Get, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return &corev1.Namespace{}, nil
	}
	return live, err
}

// decidesAnnotation reports whether applying a manifest sets an annotation of the live object, or removes it.
func decidesAnnotation(m *manifest.Manifest, live metav1.Object, key string) bool {
	return metav1.HasAnnotation(m.Secret.ObjectMeta, key) || manifest.WasApplied(live, key)
}

// grant sets a Namespace's allow-clusters-from, and adds the clusters in that Namespace to the affected ones.
func grant(snapshot *routing.Snapshot, affected sets.Set[remote.ID], namespace, grants string) {
	if present, wanted := snapshot.Namespaces[namespace], source.ParseGrants(grants); present == nil || present.Clusters.Text != wanted.Text {
		all := map[string]*source.HubNamespace{}
		maps.Copy(all, snapshot.Namespaces)
		all[namespace] = &source.HubNamespace{Clusters: wanted}
		snapshot.Namespaces = all
	}
	for id := range snapshot.Clusters {
		if id.Namespace == namespace {
			affected.Insert(id)
		}
	}
}
