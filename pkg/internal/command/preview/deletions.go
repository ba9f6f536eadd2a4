package preview

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// deletions returns the manifests whose objects a change takes off the hub. It remarks on those of which that is not known.
func (r *Remarks) deletions(change manifest.Change) (deleted []*manifest.Manifest) {
	for _, m := range change.Unreadable() {
		r.undecided(m.Subject(), "its metadata is not the same in -f and --base, and cannot be read, so the change may add or remove copies; write our annotations in plain text, or decrypt or render the manifests first")
	}
	for _, m := range change.Deleted() {
		switch {
		case !m.IsNamed():
			r.notChecked(m.Subject(), "its name is encrypted or not rendered, so it is not known whether the change deletes it")
		case m.LeavesSecret():
			r.notChecked(m.Subject(), "its "+m.Kind+" is deleted, which normally leaves the Secret, and so the copies; to remove those, delete the Secret too")
		default:
			deleted = append(deleted, m)
		}
	}
	// Whether a cluster may lose its credentials depends on whether its Cluster goes too.
	slices.SortStableFunc(deleted, func(a, b *manifest.Manifest) int { return cmp.Compare(a.Object().Kind, b.Object().Kind) })
	return deleted
}

// isDestroyed reports whether a change deletes a cluster's Cluster. The copies go with the machines, so none is held or taken away.
func isDestroyed(before, after *routing.World, id remote.ID) bool {
	isDeleting := func(cluster *remote.Cluster) bool {
		return cluster != nil && cluster.Lifecycle != nil && cluster.Lifecycle.Deleting
	}
	return isDeleting(after.Clusters[id]) && !isDeleting(before.Clusters[id])
}

// depart takes a source out of a snapshot, as a controller that watches it go would.
func depart(snapshot *routing.Snapshot, name model.Key) {
	if was := snapshot.Sources[name]; was != nil {
		lazymap.Put(&snapshot.Departed, name, source.Departure{UID: was.UID, Watched: true})
		delete(snapshot.Sources, name)
	}
}

func (r *Remarks) warnOfDeletedCluster(m *manifest.Manifest) {
	r.warn(m.Subject(), "the Cluster would be deleted, and its machines with it; take it off the lists of the sources that name it")
}

// checkDeletedNamespaces remarks on each Namespace that a change deletes, and that has sources or clusters which the change does not name.
func (r *Remarks) checkDeletedNamespaces(change manifest.Change, after *routing.Snapshot) {
	for _, m := range change.Deleted() {
		if m.Kind != manifest.KindNamespace {
			continue
		}
		var inside []string
		for name := range after.Sources {
			if name.Namespace == m.Secret.Name {
				inside = append(inside, name.String())
			}
		}
		for id, cluster := range after.Clusters {
			if id.Namespace == m.Secret.Name && (cluster.Lifecycle == nil || !cluster.Lifecycle.Deleting) {
				inside = append(inside, id.String())
			}
		}
		if slices.Sort(inside); len(inside) > 0 {
			r.undecided("Namespace "+m.Secret.Name, "deleting it also deletes "+words.FirstOf(inside, 5)+", which the plan does not show; delete those first")
		}
	}
}

// remove takes the object of a manifest off the hub.
func (o *overlay) remove(ctx context.Context, m *manifest.Manifest) error {
	name := m.Name()
	// To the providers and to the plan, a Secret that has gone is one with nothing in it.
	gone := (&manifest.Manifest{Kind: manifest.KindSecret, Secret: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}}).Forecast(nil, false)
	switch sight := o.hub.sight; {
	case m.Kind == manifest.KindConfigMap:
		o.secrets[source.ConfigMapInput(name)] = gone
		o.deleted.Insert(source.ConfigMapInput(name))
	case !sight.Covers(name.Namespace):
		o.remarks.lacksRights(m.Subject(), "you may not read namespace "+name.Namespace+", so what its deletion would change is not known")
	case m.Kind == manifest.KindNamespace:
	case m.Kind == manifest.KindCluster && sight.NoClusters:
		o.remarks.lacksRights(m.Subject(), "you may not list Clusters, so what its deletion would change is not known")
	case m.Kind == manifest.KindCluster:
		live, err := o.liveCluster(ctx, name)
		if live.UID != "" {
			live.DeletionTimestamp = new(metav1.Now())
			o.drafts[name] = live
			o.remarks.warnOfDeletedCluster(m)
		}
		return err
	default:
		o.secrets[name] = gone
		o.deleted.Insert(name)
		// A source that the hub no longer has may still have copies.
		if o.snapshot.Sources[name] != nil || source.IsSource(m.Secret) {
			o.sources[name] = gone
		}
		depart(&o.snapshot, name)
		if o.registered.Has(name) {
			o.registrations[name] = registration{Forecast: gone}
		}
	}
	return nil
}
