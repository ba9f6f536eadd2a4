package reconcile

import (
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Report is how things stand on one cluster, in full. The commands print it.
// The controller keeps only the State that it reduces to, since a report refers to the sources and so to their data.
type Report struct {
	Cluster *remote.Cluster
	// Access is the world's AccessDigest of the cluster.
	Access string
	// Problem is set if nothing can be done on the cluster. It then holds for
	// every target there, and Outcomes is empty.
	Problem *model.Problem
	// Sources are the sources that were planned for, even if they have no target on this cluster.
	Sources  []*source.Source
	Outcomes []plan.Outcome
	// Health has an entry for each source whose rollout is trying a version on this cluster.
	Health map[model.Key]model.Health
	// Sightings has an entry for each source whose rollout is finding out what the clusters hold.
	Sightings map[model.Key]*model.Sighting
	// Findings has a finding for each source whose routing.Edit concerns this cluster.
	Findings map[model.Key]model.Finding
	// Partial is set if Sources is only some of those that reach the cluster. What was reported of the others still stands.
	Partial bool
	// Seen is set if all leftovers are known, as of the last list. Otherwise the cluster may have more, and those in Leftovers may not exist.
	Seen      bool
	Leftovers []model.Leftover
	// Deletions are the recent deletions of copies, which the prune breaker counts.
	Deletions []model.Deletion
	// Known is what the cluster is known to hold.
	Known Known
	// Blocked are the sources whose targets have the Problem.
	Blocked []*source.Source
	// Paused are the sources that would reach the cluster, were they not paused.
	Paused []*source.Source
	// LastContact is when the cluster last answered this process, or zero.
	LastContact time.Time
}

// Known is what is known of the Secrets on one cluster. It is immutable.
type Known struct {
	// Secrets are the Secrets that this process has seen. If Unseen has the same key, the entry in Unseen wins.
	Secrets map[model.Key]*model.Secret
	Unseen  map[model.Key]*model.UnseenCopy
	// Listed says which namespaces have been listed. In those, a key that is in neither map had no copy when the cluster was last seen.
	Listed model.Listed
	// ConfigMaps is set if those are followed. Their list may cover less than Listed does.
	ConfigMaps *Coverage
}

// covers reports whether a source's target in a namespace is known to be empty if it has no known copy.
func (k Known) covers(src *source.Source, namespace string) bool {
	return k.Listed.Covers(namespace) && (k.ConfigMaps == nil || !sendsConfigMaps(src) || k.ConfigMaps.Includes(namespace))
}

// StampOf returns the stamp of a source's copy in a namespace, or nil if no such copy is known.
func (k Known) StampOf(src *source.Source, namespace string) *model.Stamp {
	key := model.Key{Namespace: namespace, Name: src.Spec.CopyName}
	var stamp *model.Stamp
	if unseen := k.Unseen[key]; unseen != nil {
		stamp = unseen.Stamp
	} else if secret := k.Secrets[key]; secret != nil {
		stamp = secret.Stamp
	} else if anywhere := k.Unseen[model.Key{Namespace: model.AnyNamespace, Name: key.Name}]; anywhere != nil && anywhere.RecordLost {
		stamp = anywhere.Stamp
	}
	if stamp == nil || stamp.Source != src.Name {
		return nil
	}
	return stamp
}

// Holds says what the target of a source in one namespace holds.
func (k Known) Holds(src *source.Source, namespace string) api.Holds {
	switch key, hasCopy := (model.Key{Namespace: namespace, Name: src.Spec.CopyName}), k.StampOf(src, namespace) != nil; {
	case hasCopy && k.Unseen[key] != nil:
		return k.Unseen[key].HoldsOf(src)
	case hasCopy && k.Secrets[key] == nil:
		return api.HoldsUnknown
	case hasCopy:
		return k.Secrets[key].HoldsOf(src)
	case k.covers(src, namespace):
		return api.HoldsNone
	}
	return api.HoldsUnknown
}

// placesBySource returns where each source is known to have a copy.
func (k Known) placesBySource() map[model.Key][]model.Key {
	places := map[model.Key][]model.Key{}
	for key, unseen := range k.Unseen {
		places[unseen.Stamp.Source] = append(places[unseen.Stamp.Source], key)
	}
	for key, secret := range k.Secrets {
		if secret.Stamp != nil && k.Unseen[key] == nil {
			places[secret.Stamp.Source] = append(places[secret.Stamp.Source], key)
		}
	}
	return places
}
