package routing

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// An inventory that cannot be listed hides its own clusters, and also the labels, the drain and the pause
// that it adds to clusters which are known in another way. Only an earlier run can tell which clusters those are.

// unlisted is what follows from the kinds of registration that cannot be listed.
type unlisted struct {
	// unknownKinds says why some kind cannot be listed, and is nil if all can.
	// hiddenKinds says the same of a kind that had clusters when it was last listed.
	unknownKinds, hiddenKinds *model.Problem
	// hidden has those clusters, hashed as in Members.
	hidden sets.Set[string]
}

func newUnlisted(snapshot *Snapshot) (u unlisted) {
	for _, kind := range slices.Backward(slices.Sorted(maps.Keys(snapshot.UnknownKinds))) {
		u.unknownKinds = model.NewProblem(api.ReasonClusterNotFound, "the clusters of kind %s are not known: %s", kind, snapshot.UnknownKinds[kind])
		if members := snapshot.LastListed[kind]; members != "" {
			u.hiddenKinds, u.hidden = u.unknownKinds, u.hidden.Union(members.set())
		}
	}
	return u
}

// hidesPartOf reports whether a cluster had a registration that cannot be seen now.
func (u unlisted) hidesPartOf(id remote.ID) bool {
	return u.hiddenKinds != nil && u.hidden.Has(memberOf(id))
}

// pausedOf is the key under which LastListed has those of an inventory's clusters that its objects had paused. It is stored.
func pausedOf(kind string) string { return kind + "/paused" }

// KeepUnlistedPauses goes on freezing the clusters that an inventory's objects had paused, until it can be listed again.
// Call it once Clusters and LastListed are set.
func (s *Snapshot) KeepUnlistedPauses() {
	for _, kind := range slices.Sorted(maps.Keys(s.UnknownKinds)) {
		paused := s.LastListed[pausedOf(kind)].set()
		if len(paused) == 0 {
			continue
		}
		s.Clusters = maps.Clone(s.Clusters) // The map and its clusters are shared.
		for id, cluster := range s.Clusters {
			if paused.Has(memberOf(id)) {
				frozen := *cluster
				frozen.UnlistedPause = kind
				s.Clusters[id] = &frozen
			}
		}
	}
}

// mayPause reports whether a cluster is paused by one of its registrations. A Lifecycle does not say which manager has paused it.
func mayPause(registration remote.Registration, cluster *remote.Cluster) bool {
	return source.PausesCluster(registration.Annotations) || (cluster.Lifecycle != nil && cluster.Lifecycle.Paused)
}

// Inventories returns the clusters of each inventory, and the paused ones among them, as they were last listed. It is the next run's LastListed.
func (s *Snapshot) Inventories() (all map[string]Members) {
	byKind := map[string][]remote.ID{}
	for id, cluster := range s.Clusters {
		for _, registration := range cluster.Registrations {
			if kind := registration.Inventory; kind != "" {
				byKind[kind] = append(byKind[kind], id)
				if mayPause(registration, cluster) {
					byKind[pausedOf(kind)] = append(byKind[pausedOf(kind)], id)
				}
			}
		}
	}
	for kind, ids := range byKind {
		slices.SortFunc(ids, model.CompareIDs)
		lazymap.Put(&all, kind, membersOf(ids))
	}
	for kind := range s.UnknownKinds {
		for _, key := range []string{kind, pausedOf(kind)} {
			if last := s.LastListed[key]; last != "" {
				lazymap.Put(&all, key, last)
			}
		}
	}
	return all
}

// UnlistedGate says why a source's first delivery to a cluster has to wait for a kind of registration that cannot be listed, or returns nil.
func (w *World) UnlistedGate(src *source.Source, id remote.ID) *model.Problem {
	switch hidden := w.directory.hiddenKinds; {
	case w.directory.access[id].partlyHidden:
		return model.NewProblem(api.ReasonClusterNotReady, "its labels and its drain are not all seen, since %s", hidden.Message)
	case w.namings[id][src.Name] == uncertain:
		return model.NewProblem(api.ReasonClusterAmbiguous, "the name may mean another cluster, unless you write namespace/name in %s, since %s",
			api.AnnotationClusters, w.Routes[src.Name].whyUncertain.Message)
	}
	return nil
}
