package routing

import (
	"maps"
	"slices"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Intent says whether a source wants a copy in some place, or why that is not known. Only Unwanted permits a deletion.
// This package answers for a cluster, and package plan narrows the answer to a namespace and a name.
type Intent int

const (
	// Unwanted means that the source does not ask for the place, or has gone.
	Unwanted Intent = iota
	// Wanted means that the source asks for the place, and may have it.
	Wanted
	// Invalid means that the source has an error, so that what it asks for is not known.
	Invalid
	// Paused means that the source is paused, so that its copies stay as they are.
	Paused
	// Forbidden means that the source asks for the place, and has no grant for it.
	Forbidden
	// Ambiguous means that the source has a name that may mean this cluster or another.
	Ambiguous
	// Undecided means that the answer depends on the labels of a namespace that cannot be seen.
	Undecided
	// Drained means that the source asks for a cluster that is being emptied.
	Drained
	// Unread means that the source's namespace is not read, so that it may or may not exist.
	Unread
	// excluded is Unwanted for a cluster that the source would reach, but for its exclude-clusters. Only Route.Excludes tells the two apart.
	excluded
)

// Intent says what a route's source wants on a cluster, whether or not the source is paused.
func (r *Route) Intent(id remote.ID) Intent {
	if r.Excludes(id) {
		return Unwanted
	}
	return r.intents[id]
}

// Excludes reports whether the source would ask for a cluster, but for its exclude-clusters.
func (r *Route) Excludes(id remote.ID) bool { return r.intents[id] == excluded }

// Intent says what the source that a copy's stamp names wants on a cluster. The source need not exist.
func (w *World) Intent(name model.Key, id remote.ID) Intent {
	switch route := w.Routes[name]; {
	case route == nil:
		return w.intentOfNoSource(name)
	case route.Source.Err != nil:
		return Invalid
	case route.Source.Spec.Paused:
		return Paused
	default:
		return route.Intent(id)
	}
}

// intentOfNoSource is about a copy whose stamp names a Secret that is no source. A Secret that has options and names no cluster
// is normally an invalid source, which holds its copies. A cluster's Secret is no source then, and must hold them all the same.
func (w *World) intentOfNoSource(name model.Key) Intent {
	switch annotations := w.directory.clusterSecrets[name]; {
	case !w.Scope.Reads(name.Namespace):
		return Unread
	case !source.HasOptions(annotations):
		return Unwanted
	case source.PausesCluster(annotations):
		return Paused
	}
	return Invalid
}

// Concerned returns the clusters that the source asks for, excludes or may mean, and those on which its last edit is judged. It may have repeats.
func (r *Route) Concerned() []remote.ID {
	ids := slices.Collect(maps.Keys(r.intents))
	if r.Edit != nil {
		ids = append(ids, r.Edit.Clusters...)
	}
	return ids
}
