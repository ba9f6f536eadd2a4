// Package routing decides which clusters each source reaches, and as what. It is pure, and sees only the hub.
//
// Start with NewWorld in this file. route.go finds a source's clusters, grants.go says which of them it may use,
// compose.go gives it its inputs on each. versions.go compares that with its stored versions, and pins.go says which of those each cluster gets.
package routing

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Snapshot is the content of the hub at one moment. It is immutable.
type Snapshot struct {
	// Scope is the same in all of a pipeline's snapshots.
	Scope   model.Scope
	Sources map[types.NamespacedName]*source.Source
	// Moved holds the former sources that went to another hub.
	Moved map[types.NamespacedName]bool
	// Lost holds the former sources that the hub has lacked since it was seen to go back in time.
	Lost map[types.NamespacedName]bool
	// Departed holds the sources that have gone since the last snapshot. Only the ledger needs them.
	Departed map[types.NamespacedName]source.Departure
	Ledger   Ledger
	// Gaps are the times in which the hub knows of no holder of the controller's Lease. They are the same in all of a pipeline's snapshots.
	Gaps     []model.Gap
	Clusters map[remote.ID]*remote.Cluster
	// Unusable has what would be clusters, but for registrations that give no way to them. They are here only to explain that.
	Unusable map[remote.ID]*remote.Cluster
	// Registrations has all registrations by their kind, also those that make no cluster known.
	// A kind is KindSecret, KindCluster or the name of an inventory.
	Registrations map[string]Registrations
	// UnknownKinds has, by its name in --cluster-kinds, why a kind of registration cannot be listed, and the fix.
	// Clusters may lack any cluster of such a kind.
	UnknownKinds map[string]string
	// HasDisplayNames is set once a kind has been listed whose clusters can have a display name, even if none of them has one.
	HasDisplayNames bool
	// LastListed has the clusters that an earlier run saw of each kind.
	LastListed map[string]Members
	// Namespaces has the hub's Namespaces that have one of our keys. It is nil if they may not be listed.
	Namespaces map[string]*source.HubNamespace
	// ClustersVersion changes whenever Clusters, Unusable, Registrations, UnknownKinds or Namespaces does.
	ClustersVersion int
	// Inputs has the Secrets that an earlier world wanted. Any other is still loading.
	Inputs map[types.NamespacedName]source.Input
	// Outdated has the inputs of which a newer version is being fetched.
	Outdated map[types.NamespacedName]bool
	// Rollouts has the sources with stored versions, and those whose first cannot be stored. With IgnoreRollouts, each source is planned as if its rollout had ended.
	Rollouts       map[types.NamespacedName]*Rollout
	IgnoreRollouts bool
	// Overlaps has what is stored about the sources with an overlap. With PreviewOverlaps,
	// which is for whoever stores nothing, each is planned as if the hub had stored its next change.
	Overlaps        map[types.NamespacedName]Overlap
	PreviewOverlaps bool
	// Taken is when this snapshot was made.
	Taken time.Time
}

// World is a Snapshot in which each source has been routed to its clusters. It is immutable.
type World struct {
	Snapshot
	Policy  model.Policy
	Install model.Install
	Routes  map[types.NamespacedName]*Route
	// UsesConfigMaps is set if any cluster may have copies of that kind. Otherwise none is asked about them.
	UsesConfigMaps bool

	directory *directory
	// reaching and suspended are what the methods of those names return.
	reaching  map[remote.ID][]*source.Source
	suspended map[remote.ID][]*source.Source
	// namings has, for each cluster, the sources that do not reach it in the usual way.
	namings map[remote.ID]map[model.Key]naming
	// edits has, for each cluster, the edits of active sources that concern it.
	edits map[remote.ID][]*Edit
}

// NewWorld routes the sources, reusing what still holds of the previous world, which may be nil.
func NewWorld(snapshot Snapshot, policy model.Policy, install model.Install, previous *World) *World {
	w := &World{
		Snapshot: snapshot, Policy: policy, Install: install, UsesConfigMaps: snapshot.mayHaveSentConfigMaps(),
		Routes:    make(map[types.NamespacedName]*Route, len(snapshot.Sources)),
		reaching:  make(map[remote.ID][]*source.Source, len(snapshot.Clusters)),
		suspended: map[remote.ID][]*source.Source{},
		namings:   map[remote.ID]map[model.Key]naming{},
		edits:     map[remote.ID][]*Edit{},
	}
	var earlier map[types.NamespacedName]*Route
	if previous != nil {
		earlier = previous.Routes
	}
	sameClusters := previous != nil && previous.ClustersVersion == snapshot.ClustersVersion
	if sameClusters {
		w.directory = previous.directory
		// Mostly as many sources reach a cluster as before.
		for id, sources := range previous.reaching {
			w.reaching[id] = make([]*source.Source, 0, len(sources))
		}
	} else {
		w.directory = newDirectory(&snapshot, policy)
	}
	refused := map[types.NamespacedName]*source.Source{}
	for _, src := range slices.SortedFunc(maps.Values(snapshot.Sources), oldestFirst) {
		route, meant := earlier[src.Name], snapshot.Ledger.meaningsOf(src.Name)
		if !sameClusters || route == nil || route.given != src || route.meantBefore != meant {
			route = w.directory.route(src, meant)
			route.clustersVersion = snapshot.ClustersVersion
		}
		route = route.composeWithOverlap(&snapshot, install, earlier[src.Name]).stage(w.directory, &snapshot, earlier[src.Name])
		if remembered := snapshot.Ledger.Sources[src.Name]; remembered != nil {
			route = route.withEdit(w.directory, remembered.Accepted)
		}
		w.Routes[src.Name] = route
		if route.Source != src && route.Source.Err != nil {
			refused[src.Name] = route.Source
		}
		if src.Active() {
			w.index(src, route)
		} else {
			w.suspend(src, route.Clusters)
		}
		w.suspend(src, route.Drained)
	}
	if len(refused) > 0 {
		// Every rule must see that these are inactive. The snapshot's own map is shared.
		w.Sources = maps.Clone(w.Sources)
		maps.Copy(w.Sources, refused)
	}
	return w
}

func (w *World) index(src *source.Source, route *Route) {
	for _, id := range route.Clusters {
		w.reaching[id] = append(w.reaching[id], route.On(id))
	}
	if route.Edit != nil {
		for _, id := range route.Edit.Clusters {
			w.edits[id] = append(w.edits[id], route.Edit)
		}
	}
	for id, how := range route.namings {
		if route.intents[id] != Wanted {
			continue
		}
		if w.namings[id] == nil {
			w.namings[id] = map[model.Key]naming{}
		}
		w.namings[id][src.Name] = how
	}
}

func (w *World) suspend(src *source.Source, clusters []remote.ID) {
	for _, id := range clusters {
		w.suspended[id] = append(w.suspended[id], src)
	}
}

// Reaching returns the active sources that may and want to deliver to a cluster, as they are there, oldest first.
func (w *World) Reaching(id remote.ID) []*source.Source { return w.reaching[id] }

// Edits returns the edits that may have a typo, and that a cluster has to report a Finding on.
func (w *World) Edits(id remote.ID) []*Edit { return w.edits[id] }

// IsDrained reports whether a cluster is to be emptied.
func (w *World) IsDrained(id remote.ID) bool { return w.directory.drained[id] }

// Suspended returns the sources that would reach a cluster, were it not drained or they not paused.
func (w *World) Suspended(id remote.ID) []*source.Source { return w.suspended[id] }

// Inactive says why nothing is done for a source, or returns nil.
func Inactive(src *source.Source) *model.Problem {
	var invalid *source.InvalidError
	switch {
	case errors.As(src.Err, &invalid):
		return &model.Problem{Reason: api.ReasonInvalid, Message: invalid.Error()}
	case errors.Is(src.Err, source.ErrUnfetched):
		return model.InFlight
	case src.Err != nil:
		return model.NewProblem(api.ReasonPending, "the Secret cannot be read from the hub (%v); check that the controller may get Secrets", src.Err)
	case src.Spec.Paused:
		return model.NewProblem(api.ReasonPaused, "its copies stay as they are, but deleting the source still deletes those without on-delete: keep; "+
			"to go on, run secret-courier resume %s, which removes %s", src.Name, api.AnnotationPaused)
	}
	return nil
}

func oldestFirst(a, b *source.Source) int {
	return cmp.Or(a.Created.Compare(b.Created), model.CompareKeys(a.Name, b.Name))
}

// ReachesBySelector reports whether a source that wants a cluster reaches it by its selector, and not by a name.
func (w *World) ReachesBySelector(src *source.Source, id remote.ID) bool {
	return src.Spec.ClusterSelector != nil && w.namings[id][src.Name] == usual
}
