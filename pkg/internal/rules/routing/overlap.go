package routing

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/overlap"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// Overlap is what the hub has stored about the certificates of a source with that annotation.
type Overlap struct {
	// Memory is nil if nothing is stored.
	Memory *overlap.Memory
	// Problem is why the memory could not be read, or why its last change could not be stored.
	Problem *model.Problem
}

// overlapping is the part of a Route that an overlap adds.
type overlapping struct {
	// Certificates is what the source gives its clusters now. It is nil unless the source is active, and has an overlap.
	Certificates *overlap.Present
	// stored is what the snapshot had for the source.
	stored Overlap
	// unremembered is set while some clusters get nothing, because the stored memory has yet to follow Certificates.
	unremembered *model.Problem
}

// BeingRemembered is the problem of the targets that wait for a memory to be stored.
var BeingRemembered = model.NewProblem(api.ReasonPending, "the hub is recording which certificates the source has")

// composeWithOverlap is compose for any source. One with an overlap gets the certificates that the hub has kept for it.
func (r *Route) composeWithOverlap(snapshot *Snapshot, install model.Install, previous *Route) *Route {
	if r.Source.Spec.Overlap == 0 || !r.Source.Active() {
		return r.compose(snapshot, previous)
	}
	stored, remembering := snapshot.Overlaps[r.Source.Name], r
	switch isKnown := previous != nil && previous.given == r.given && previous.Certificates != nil && previous.stored == stored; {
	case !isKnown || snapshot.PreviewOverlaps:
		remembering = r.withSource(r.given.Remembering(stored.Memory))
	case r != previous:
		remembering = r.withSource(previous.Source)
	}
	next := remembering.compose(snapshot, previous)
	if next == r {
		return r
	}
	present := next.present(install)
	if snapshot.PreviewOverlaps && stored.Problem == nil {
		present.Stable, present.RolledBack = snapshot.Rollouts[r.Source.Name].Standing()
		memory := stored.Memory.Follow(present, snapshot.Taken)
		next = next.withSource(r.given.Remembering(memory)).compose(snapshot, nil)
	}
	next.overlapping = overlapping{Certificates: present, stored: stored}
	if behind := next.Source.Memory.Behind(present); len(behind) > 0 {
		next.withhold(behind, cmp.Or(stored.Problem, BeingRemembered), snapshot)
	}
	return next
}

// withSource returns a route to the same clusters for another form of its source, which is yet to be composed.
func (r *Route) withSource(src *source.Source) *Route {
	next := *r
	next.Source, next.composed, next.variants, next.awaiting = src, nil, nil, nil
	return &next
}

func (r *Route) present(install model.Install) *overlap.Present {
	present := r.Source.NewPresent(string(install.UID))
	for _, id := range r.Clusters {
		r.composed[id].AddTo(present, id)
	}
	return present
}

// withhold takes the content from some clusters of a route that nobody else has yet. Were a
// certificate delivered before it is stored, a crash could make the hub forget that a copy has it.
func (r *Route) withhold(clusters []string, why *model.Problem, snapshot *Snapshot) {
	withheld := r.Source.Withheld(source.Unavailable(*why), snapshot.Taken)
	// Whoever waits for a newer input goes on waiting, and a route with awaiting is composed again for each snapshot.
	before := r.awaiting
	r.awaiting, r.unremembered = withheld, why
	for id, src := range r.composed {
		if _, isBehind := slices.BinarySearch(clusters, id.String()); isBehind || src == before {
			r.composed[id] = withheld
		}
	}
	r.InputsDigest = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, r.InputsDigest, withheld.Version(), clusters)))
}

// IsRolling reports whether the source has a rollout, and that has not brought its present content to every cluster.
func (r *Route) IsRolling() bool {
	if r.Rollout == nil {
		return r.NextWaves != nil
	}
	return r.Outdated != nil || r.Differs || r.Rollout.Status.Phase != api.RolloutComplete
}

// IsReadingInputs reports whether the hub has yet to say anything about an input that the source's present content needs.
func (r *Route) IsReadingInputs() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.Inputs)), func(input source.Input) bool { return input.State == source.InputLoading })
}
