package routing

import (
	"slices"

	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// These methods are for a caller whose world lacks some namespaces of the hub, and who has to know whether that matters.

// DependsOn reports whether the clusters that are registered in a hub namespace may bear on a source's route.
func (w *World) DependsOn(src *source.Source, namespace string) bool {
	r := w.directory.newRouter(&Route{Source: src})
	return (src.Spec.ClusterSelector != nil && r.looksIn(namespace)) || slices.ContainsFunc(src.Spec.Clusters, func(name string) bool {
		return w.MayMean(src, remote.ParseID(name), namespace)
	})
}

// MayMean reports whether an entry of a source's clusters may stand for one that is registered in a hub namespace.
func (w *World) MayMean(src *source.Source, asked remote.ID, namespace string) bool {
	r := w.directory.newRouter(&Route{Source: src})
	if asked == remote.InCluster || (namespace != r.home && asked.Namespace == "" && r.clusters[remote.ID{Namespace: r.home, Name: asked.Name}] != nil) {
		return false
	}
	return r.searches(asked, namespace)
}

// MayName reports whether an entry of a source's clusters may stand for one cluster that the world lacks.
func (w *World) MayName(src *source.Source, asked, id remote.ID, displayName string) bool {
	route := &Route{Source: src}
	if remembered := w.Ledger.Sources[src.Name]; remembered != nil {
		route.meantBefore = remembered.Meant
	}
	r := w.directory.newRouter(route)
	if meant := r.meantBy(asked); isDisplayNameOf(asked, meant) {
		return meant == id
	}
	isShownSo := displayName == asked.Name && r.isNew(asked) && len(r.findByOwnName(asked)) == 0
	return (id.Name == asked.String() && r.vouchesFor(id.Namespace)) || (w.MayMean(src, asked, id.Namespace) && (id.Name == asked.Name || isShownSo))
}

// Permits reports whether the sources of a hub namespace may use a cluster at all.
func (w *World) Permits(home string, id remote.ID) bool { return w.directory.permits(home, id) }
