package reconcile

import (
	"cmp"

	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
)

// survey compares what the targets hold with the first version of a series, for each source whose rollout asks for that.
func (r *reconciler) survey(outcomes []plan.Outcome) (sightings map[model.Key]*model.Sighting) {
	if list := r.Observed.ConfigMaps; list != nil && list.Failure != nil {
		return nil // Any target that looks empty may stand in for a ConfigMap, so the cluster counts as not read.
	}
	surveyed := map[model.Key]*sighting{}
	for _, src := range r.sources {
		if src.Pin == nil || src.Pin.Survey == "" || src.Template == nil {
			continue
		}
		found := &sighting{Sighting: &model.Sighting{Taken: r.plan.Contested[src.Name]}}
		for _, displaced := range r.plan.Displaced[src.Name] {
			found.add(plan.Outcome{Source: src}, displaced)
		}
		surveyed[src.Name] = found
		lazymap.Put(&sightings, src.Name, found.Sighting)
	}
	for _, outcome := range outcomes {
		if found := surveyed[outcome.Source.Name]; found != nil {
			found.add(outcome, r.Observed.Secrets[outcome.Key()])
		}
	}
	return sightings
}

// sighting is a Sighting that is being made.
type sighting struct {
	*model.Sighting
	// handedOver is the stamp of the copy that the Predecessor is named for.
	handedOver model.Stamp
}

// add takes in one target, or a copy that one displaces. The secret is nil if none is known to be there.
func (found *sighting) add(outcome plan.Outcome, secret *model.Secret) {
	src, reason := outcome.Source, ptr.Deref(outcome.Problem, model.Problem{}).Reason
	if secret == nil {
		found.MayAdopt = found.MayAdopt || ((src.Spec.Adopt || src.Spec.Nephio) && reason == api.ReasonPending)
		return
	}
	stamp := ptr.Deref(secret.Stamp, model.Stamp{})
	isOwn := stamp.Source == src.Name
	switch {
	case reason == api.ReasonConflict && !isOwn:
		found.Taken = found.Taken || secret.Stamp != nil
		return
	case secret.HasData(src.Template):
		found.Same, found.Final = true, found.Final || !stamp.Early
		// Whichever source tried the data in an early wave, it may have failed there.
		found.Unknown = found.Unknown || (stamp.Early && src.Pin.Lineage.Lacks(stamp.Version))
	default:
		// A copy of this very version has been tampered with, and is about to be repaired.
		found.Other = found.Other || stamp.Version != src.Pin.Version
	}
	switch {
	case isOwn:
		found.Unknown = found.Unknown || src.Pin.Lineage.Lacks(stamp.Version)
	case stamp.Version.Number != 0 && stamp.Source.Namespace == src.Name.Namespace && compareWrites(&stamp, &found.handedOver) > 0:
		// A target that has missed a hand-over still has the copy of an earlier source.
		found.Predecessor, found.handedOver = stamp.Source.Name, stamp
	}
}

// compareWrites orders stamps by when their data was written. The times have whole seconds, so the rest breaks a tie.
func compareWrites(a, b *model.Stamp) int {
	return cmp.Or(a.Delivered().Compare(b.Delivered()), cmp.Compare(a.Version.Number, b.Version.Number), cmp.Compare(a.Source.Name, b.Source.Name))
}
