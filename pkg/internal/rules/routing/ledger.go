package routing

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Ledger is what the hub remembers about its sources and clusters, beyond what their objects say now. It is immutable.
// Package ledger keeps it up to date, and stores it.
type Ledger struct {
	// Sources has the sources that exist, and those that have gone but are not yet forgotten.
	Sources map[model.Key]*Remembered
	// NewData has, for a source or an input, a time at which its data changed. That is the first change since
	// some controller started, which is enough to tell whether there has been one since a restore.
	NewData map[model.Key]time.Time
	// Clusters has the clusters with several registrations, and those that have lost labels with one.
	Clusters map[remote.ID]*LentLabels
	// Incomplete is set if some of the ledger has been lost.
	// A source that neither it nor the hub has is then not known to have been deleted.
	Incomplete bool
}

// Remembered is one source in the Ledger. It is immutable. It is stored on the hub: extend it, never change it.
type Remembered struct {
	UID types.UID `json:"uid,omitempty"`
	// OnDelete is the last value that the source was seen to have. It is empty if no valid version was seen.
	OnDelete source.OnDelete `json:"onDelete,omitempty"`
	// Accepted is its last targeting that was not suspected of a typo, or nil.
	Accepted *source.Targeting `json:"accepted,omitempty"`
	// Meant is what the names in its lists of clusters have stood for, or nil.
	Meant *Meanings `json:"meant,omitempty"`
	// HadConfigMaps is set if its copies have ever been of that kind.
	HadConfigMaps bool `json:"hadConfigMaps,omitempty"`
	// Movable is set if it has clusterctl's label, so that it may go to another hub while no controller is looking.
	Movable bool `json:"movable,omitempty"`
	// Request is the last request that a command has written on the source, and Promoted is when the controller saw that arrive.
	Request  string    `json:"request,omitempty"`
	Promoted time.Time `json:"promoted,omitzero"`

	// End is empty while the source exists. Ended is when the controller found that it had gone.
	End   End       `json:"end,omitempty"`
	Ended time.Time `json:"ended,omitzero"`
	// Cleared is when it was found that no cluster can hold a copy any more, or zero.
	Cleared time.Time `json:"cleared,omitzero"`
}

// End is how a source went.
type End string

// The values of End, as they are stored.
const (
	// Deleted also covers a source whose annotations were removed. A watch saw it go, so its last version is known.
	Deleted End = "deleted"
	// Vanished is the end of a source that went while nothing was watching.
	Vanished End = "vanished"
	// Moved means that clusterctl took it to another hub.
	Moved End = "moved"
	// Lost means that the hub has lacked it since it was seen to go back in time.
	Lost End = "lost"
)

func (l *Ledger) meaningsOf(name model.Key) *Meanings {
	if remembered := l.Sources[name]; remembered != nil {
		return remembered.Meant
	}
	return nil
}

// mayHaveSentConfigMaps reports whether a source of the snapshot, or one that it remembers, has had copies of that kind.
func (s *Snapshot) mayHaveSentConfigMaps() bool {
	for _, remembered := range s.Ledger.Sources {
		if remembered.HadConfigMaps {
			return true
		}
	}
	for _, src := range s.Sources {
		if src.Spec.Kind() == source.ConfigMap {
			return true
		}
	}
	return false
}

// MayHaveAskedFor reports whether the last accepted targeting of a source in home may take in a cluster. matches says whether a selector may match that.
func (r *Remembered) MayHaveAskedFor(home string, id remote.ID, policy model.Policy, matches func(labels.Selector) bool) bool {
	if r.Accepted == nil {
		return false
	}
	spec := r.Accepted.Spec()
	isInScope := id != remote.InCluster && (id.Namespace == home || policy.SingleTenant || spec.ClusterNamespaces.Match(id.Namespace))
	isNamed := func(entry string) bool {
		return (isInScope && entry == id.Name) || entry == id.String() || r.Meant.cluster(entry) == id
	}
	return !spec.Excludes(id) && (slices.ContainsFunc(spec.Clusters, isNamed) || (isInScope && spec.ClusterSelector != nil && matches(spec.ClusterSelector)))
}

// Departed returns a stand-in for each source that has gone, and may still have a copy on a cluster, and another if that may be a ConfigMap.
// A stand-in has the source's last accepted namespaces. The name of its copies is not remembered, so they have its own.
func (w *World) Departed(cluster *remote.Cluster) (standIns []*source.Source) {
	matches := func(selector labels.Selector) bool { return selects(selector, cluster) }
	for name, remembered := range w.Ledger.Sources {
		if remembered.End == "" || !remembered.Cleared.IsZero() || !w.directory.permits(name.Namespace, cluster.ID) ||
			!remembered.MayHaveAskedFor(name.Namespace, cluster.ID, w.Policy, matches) {
			continue
		}
		spec := remembered.Accepted.Spec()
		spec.ClusterSelector, spec.CopyName, spec.OnDelete = nil, name.Name, remembered.OnDelete
		standIns = append(standIns, &source.Source{Name: name, Spec: spec})
		if remembered.HadConfigMaps {
			spec.CopyName = source.ConfigMap.Qualify(name.Name)
			standIns = append(standIns, &source.Source{Name: name, Spec: spec})
		}
	}
	return standIns
}

// NamespacesOfDeleted returns the namespaces in which a source that has gone may still have a copy on a cluster.
// Credentials for single namespaces find a copy only where they are told to look.
func (w *World) NamespacesOfDeleted(cluster *remote.Cluster) (namespaces []string) {
	for _, src := range w.Departed(cluster) {
		reach := w.Reach(src.Name.Namespace, src.Spec.Kind(), cluster.ID)
		for _, namespace := range src.Spec.Namespaces.Names {
			if reach.Includes(namespace) {
				namespaces = append(namespaces, namespace)
			}
		}
	}
	return namespaces
}

// LastDecision is when a source was last made anew, promoted, or given new data for a cluster. It is zero if none of that is known.
func (w *World) LastDecision(name model.Key, id remote.ID) time.Time {
	last := w.Ledger.NewData[name]
	if remembered := w.Ledger.Sources[name]; remembered != nil {
		last = model.Latest(last, remembered.Promoted)
	}
	if route := w.Routes[name]; route != nil {
		last = model.Latest(last, route.Source.Created)
		present := route.Present(id)
		for _, input := range present.UsedInputs() {
			last = model.Latest(model.Latest(last, present.Composition.Inputs[input].Created), w.Ledger.NewData[model.Key{Namespace: name.Namespace, Name: input}])
		}
	}
	return last
}
