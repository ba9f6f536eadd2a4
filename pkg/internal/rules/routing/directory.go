package routing

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/remote"
)

// directory looks clusters up, and knows who may use them.
type directory struct {
	policy model.Policy
	read   model.Scope
	// clusters has the clusters that a source can reach. byName and byNamespace index them, all but the hub.
	clusters    map[remote.ID]*remote.Cluster
	byName      map[string][]remote.ID
	byNamespace map[string][]remote.ID
	// namespaces holds the keys of byNamespace in order, so that routes are repeatable.
	namespaces []string
	// ignored has, by name, the clusters of the Argo CD projects that --argocd-projects does not list. Any member of such a
	// project can register any name with any labels, so no source reaches them. They are here only to explain that.
	ignored map[string][]*remote.Cluster
	// unusable is the snapshot's Unusable.
	unusable map[remote.ID]*remote.Cluster
	// byDisplayName indexes the clusters that their manager shows under another name.
	byDisplayName map[string][]remote.ID
	// hasDisplayNames is the snapshot's HasDisplayNames.
	hasDisplayNames bool
	access          map[remote.ID]access
	drained         map[remote.ID]bool
	// clusterSecrets has the annotations of the Secrets that register the clusters or hold their credentials.
	clusterSecrets map[model.Key]map[string]string
	// namespacesHidden is set if the hub's Namespaces may not be listed.
	namespacesHidden bool
	unlisted
}

func newDirectory(snapshot *Snapshot, policy model.Policy) *directory {
	d := &directory{
		policy: policy, read: snapshot.Scope, clusters: make(map[remote.ID]*remote.Cluster, len(snapshot.Clusters)),
		byName: map[string][]remote.ID{}, byNamespace: map[string][]remote.ID{}, ignored: map[string][]*remote.Cluster{},
		access: map[remote.ID]access{}, drained: map[remote.ID]bool{}, namespacesHidden: snapshot.Namespaces == nil,
		hasDisplayNames: snapshot.HasDisplayNames,
	}
	d.unlisted, d.clusterSecrets, d.unusable = newUnlisted(snapshot), annotatedSecrets(snapshot.Clusters), snapshot.Unusable
	maps.Copy(d.clusterSecrets, annotatedSecrets(d.unusable))
	for id, cluster := range d.unusable {
		d.access[id] = newAccess(cluster, snapshot.Namespaces[id.Namespace])
	}
	for _, id := range slices.SortedFunc(maps.Keys(snapshot.Clusters), model.CompareIDs) {
		cluster := snapshot.Clusters[id]
		switch {
		case id == remote.InCluster:
			d.clusters[id] = cluster
			if snapshot.Scope.IsConfined() {
				d.access[id] = accessToHub(snapshot.Namespaces)
			}
			continue // No search and no selector finds the hub, and its grants are on its Namespaces.
		case !snapshot.Scope.Reads(id.Namespace):
			continue // Only a manifest can have put it in a snapshot.
		case policy.Believes(cluster.Project()):
			d.clusters[id] = cluster
			d.byName[id.Name] = append(d.byName[id.Name], id)
			d.byNamespace[id.Namespace] = append(d.byNamespace[id.Namespace], id)
			if shown := cluster.DisplayName; shown != "" {
				lazymap.Put(&d.byDisplayName, shown, append(d.byDisplayName[shown], id))
			}
		default:
			d.ignored[id.Name] = append(d.ignored[id.Name], cluster)
		}
		if drained, _ := IsDrained(cluster); drained {
			d.drained[id] = true
		}
		limits := newAccess(cluster, snapshot.Namespaces[id.Namespace])
		limits.partlyHidden = d.hidesPartOf(id)
		if !limits.equal(access{}) {
			d.access[id] = limits
		}
	}
	d.namespaces = slices.Sorted(maps.Keys(d.byNamespace))
	return d
}

// IsReachable reports whether a cluster is registered, other than by an Argo CD project that --argocd-projects does not list.
func (w *World) IsReachable(id remote.ID) bool { return w.directory.clusters[id] != nil }

// lookUp returns the clusters that a name can mean. A name with no namespace means the cluster in home if there is one,
// and otherwise all of that name in the namespaces that are in scope.
func (d *directory) lookUp(asked remote.ID, home string, inScope func(namespace string) bool) []remote.ID {
	exact := asked
	if asked != remote.InCluster {
		exact.Namespace = cmp.Or(asked.Namespace, home)
	}
	switch {
	case d.clusters[exact] != nil:
		return []remote.ID{exact}
	case exact == asked || d.unusable[exact] != nil:
		return nil
	}
	return d.named(asked.Name, inScope)
}

// named returns the clusters that have a name in any of some namespaces.
func (d *directory) named(name string, in func(namespace string) bool) []remote.ID {
	return slices.DeleteFunc(slices.Clone(d.byName[name]), func(id remote.ID) bool { return !in(id.Namespace) })
}

// selects reports whether a selector matches a cluster's labels.
func selects(selector labels.Selector, cluster *remote.Cluster) bool {
	// Registrations that dispute a cluster each have their own labels. Were only the first's tried, it could hide the dispute from the status.
	return selector.Matches(labels.Set(cluster.Labels)) || (cluster.Duplicated && slices.ContainsFunc(cluster.Registrations,
		func(rival remote.Registration) bool { return selector.Matches(labels.Set(rival.Labels)) }))
}
