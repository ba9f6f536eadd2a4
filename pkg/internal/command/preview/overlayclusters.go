package preview

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// previewClusters works out which clusters there would be, and which of them the manifests affect.
func (o *overlay) previewClusters(ctx context.Context) error {
	var secrets []*corev1.Secret
	for _, registration := range o.registrations {
		secrets = append(secrets, registration.Result)
	}
	clusters, err := app.PreviewClusters(ctx, o.hub.view.Hub, secrets, slices.Collect(maps.Values(o.drafts)))
	if err != nil {
		return o.hub.Explain(err)
	}
	policy := o.hub.controller.Policy()
	before := routing.NewWorld(o.snapshot, policy, model.Install{}, nil)
	o.snapshot.Clusters = clusters
	o.snapshot.KeepUnlistedPauses()
	after := routing.NewWorld(o.snapshot, policy, model.Install{}, nil)

	for id, cluster := range clusters {
		o.registered.Insert(secretsOf(cluster)...)
		if o.describes(cluster) || o.describes(before.Clusters[id]) || !slices.EqualFunc(before.Reaching(id), after.Reaching(id), sameName) {
			o.affected.Insert(id)
		}
		written := o.registrations[types.NamespacedName{Namespace: id.Namespace, Name: cluster.Credentials.Secret}]
		if why := whyUnsafe(cluster, before.Clusters[id], written); why != "" {
			o.unusable[id] = model.NewProblem(reasonOutOfSight, "%s; plan again once Secret %s/%s is applied", why, id.Namespace, cluster.Credentials.Secret)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(before.Clusters), model.CompareIDs) {
		if clusters[id] == nil {
			o.affected.Insert(id)
			o.remarks.warnOfDeregistration(before, id)
		}
	}
	for _, checked := range o.checked {
		name := types.NamespacedName{Namespace: checked.Namespace, Name: checked.Name}
		if checked.Result == manifest.Registration && o.registrations[name].Forecast != nil && !o.registered.Has(name) {
			o.remarks.note("%s is not a source, and no cluster would be reached through it", name)
		}
	}
	return nil
}

// sameName compares sources of different worlds. Each world has its own values of a composed source, so pointers would differ.
func sameName(a, b *source.Source) bool { return a.Name == b.Name }

// describes reports whether a manifest registers a cluster or holds its credentials. The cluster may be nil.
func (o *overlay) describes(cluster *remote.Cluster) bool {
	if cluster == nil {
		return false
	}
	_, drafted := o.drafts[types.NamespacedName(cluster.ID)]
	return drafted || slices.ContainsFunc(secretsOf(cluster), func(name types.NamespacedName) bool { return o.registrations[name].Forecast != nil })
}

// secretsOf returns the Secrets that register a cluster or hold its credentials.
func secretsOf(cluster *remote.Cluster) []types.NamespacedName {
	names := []types.NamespacedName{{Namespace: cluster.ID.Namespace, Name: cluster.Credentials.Secret}}
	for _, registration := range cluster.Registrations {
		if registration.Kind == manifest.KindSecret {
			names = append(names, types.NamespacedName{Namespace: registration.Namespace, Name: registration.Name})
		}
	}
	return names
}

func (r *Remarks) warnOfDeregistration(before *routing.World, id remote.ID) {
	r.warn(id.String(), fmt.Sprintf("the cluster would no longer be registered, and %s it now. Its copies would be "+
		"neither updated nor deleted; to remove them, drain it first", words.Count(len(before.Reaching(id)), "source reaches", "sources reach")))
}
