package plan

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

const adoptFix = "delete it, or set " + api.AnnotationOnConflict + "=adopt"

// claim is one source's wish for one target.
type claim struct {
	key model.Key
	src *source.Source
	// age is the place of the source in the order of creation, the oldest first.
	age int
}

func compareClaims(a, b claim) int {
	return cmp.Or(model.CompareKeys(a.key, b.key), cmp.Compare(a.age, b.age))
}

// byTarget takes sorted claims, and yields those of each target.
func byTarget(claims []claim) iter.Seq2[model.Key, []claim] {
	return func(yield func(model.Key, []claim) bool) {
		for len(claims) > 0 {
			end := 1
			for end < len(claims) && claims[end].key == claims[0].key {
				end++
			}
			if !yield(claims[0].key, claims[:end]) {
				return
			}
			claims = claims[end:]
		}
	}
}

// selectOwners returns the owners of the targets that have one, and the outcomes of all other claimants.
func (p *planner) selectOwners(claims []claim) (owners map[model.Key]*source.Source, conflicts []Outcome) {
	owners = make(map[model.Key]*source.Source, len(claims))
	for key, claimants := range byTarget(claims) {
		owner, others := p.selectOwner(key, claimants)
		if owner != nil {
			owners[key] = owner
		}
		conflicts = append(conflicts, others...)
	}
	return owners, conflicts
}

// selectOwner picks a target's owner among its claimants, given oldest first. It is nil if none may write there.
func (p *planner) selectOwner(key model.Key, claimants []claim) (owner *source.Source, conflicts []Outcome) {
	if existing := p.Secrets[key]; existing != nil && existing.Stamp != nil {
		isIncumbent := func(c claim) bool { return c.src.Name == existing.Stamp.Source }
		if at := slices.IndexFunc(claimants, isIncumbent); at > 0 {
			claimants = slices.Concat(claimants[at:at+1], claimants[:at], claimants[at+1:])
		}
	}
	for _, c := range claimants {
		if src := c.src; owner != nil {
			conflicts = append(conflicts, Outcome{Source: src, Namespace: key.Namespace, Problem: takenBy(key, owner.Name)})
		} else if conflict := p.conflict(key, src); conflict != nil {
			conflicts = append(conflicts, Outcome{Source: src, Namespace: key.Namespace, Problem: conflict})
		} else {
			owner = src
		}
	}
	return owner, conflicts
}

// conflict says why a source may not overwrite what is at a target, or returns nil.
func (p *planner) conflict(key model.Key, src *source.Source) *model.Problem {
	existing := p.Secrets[key]
	if existing == nil {
		return p.contested(key, src)
	}
	stamp := existing.Stamp
	switch {
	case existing.Protected:
		return model.NewProblem(api.ReasonConflict, "%s is a source, an input, a registration or a controller's own, which is never overwritten; choose another %s",
			source.Describe(key), api.AnnotationName)

	case existing.Terminating:
		return model.NewProblem(api.ReasonConflict, "%s is being deleted but has a finalizer; remove that", source.Describe(key))

	case existing.Cloned && !src.Spec.Adopt:
		return model.NewProblem(api.ReasonConflict, "%s is somebody's clone of a copy, and is not ours; %s", source.Describe(key), adoptFix)

	case stamp == nil:
		if src.Spec.Adopt || (src.Spec.Nephio && p.madeByNephio(existing)) {
			return nil
		}
		return model.NewProblem(api.ReasonConflict, "%s exists and is not our copy; %s", source.Describe(key), adoptFix)

	case stamp.Install != p.World.Install:
		if src.Spec.Adopt || (stamp.Source == src.Name && p.World.Install.IsNewerThan(stamp.Install)) {
			return nil
		}
		return model.NewProblem(api.ReasonConflict, "%s is a copy of %s made by another install; stop that controller, then %s",
			source.Describe(key), source.Quote(stamp.Source.String()), adoptFix)

	case stamp.Source == src.Name:
		return nil

	case p.intent(key, stamp) != routing.Unwanted:
		return takenBy(key, stamp.Source)

	case p.handsOver(key):
		return nil

	case stamp.Registration == p.Cluster.ID && p.causeOfStay(key).MayBeAccident():
		return heldFor(key, stamp.Source, p.causeOfStay(key))

	case src.Spec.Adopt && !src.Created.After(stamp.WrittenBy()) && p.awaitsDecision(stamp):
		// A kept copy may be newer than the hub too, and a source out of the backup would put an old value back.
		return heldFor(key, stamp.Source, model.CauseHubRestored)

	case !src.Spec.Adopt:
		return model.NewProblem(api.ReasonConflict, "%s is a copy of %s, which no longer wants it; %s",
			source.Describe(key), source.Quote(stamp.Source.String()), adoptFix)
	}
	return nil
}

// handsOver reports whether the copy at a target would be deleted, so that any source may have it instead.
func (p *planner) handsOver(key model.Key) bool {
	return p.causeOfStay(key) == model.CauseUnwanted && p.Secrets[key].Stamp.Held != model.CauseBreaker && !p.tripped && p.World.Policy.Prune
}

// awaitHandOver shows another source's copy at an owner's target as that source's leftover, since it has that one's value until it is written.
// It says why the owner has to wait, or returns nil. The other source may be about to return, as when Helm deletes it and makes it again.
func (p *planner) awaitHandOver(key model.Key, owner *source.Source) *model.Problem {
	current := p.Secrets[key]
	if current == nil || current.Stamp == nil || current.Stamp.Source == owner.Name {
		return nil
	}
	p.leave(key, model.Pending, model.CauseUnwanted)
	p.plan.Leftovers[len(p.plan.Leftovers)-1].Problem = model.NewProblem(api.ReasonPending, "it stays until %s has overwritten it", owner.Name)
	if current.Stamp.Install != p.World.Install || !p.waitsForDelay(key) {
		return nil
	}
	return model.NewProblem(api.ReasonPending, "%s is a copy of %s, which has just given it up; unless that asks for it again within --prune-delay, it is handed over",
		source.Describe(key), source.Quote(current.Stamp.Source.String()))
}

func (p *planner) madeByNephio(secret *model.Secret) bool {
	return secret.Annotations[api.NephioApp] == api.NephioAppCopy &&
		strings.EqualFold(strings.TrimSpace(secret.Annotations[api.NephioClusterName]), p.Cluster.ID.Name)
}

func heldFor(key model.Key, owner model.Key, cause model.Cause) *model.Problem {
	return model.NewProblem(api.ReasonConflict, "%s is a copy of %s, and is held (%s); see secret-courier prune", source.Describe(key), source.Quote(owner.String()), cause)
}

// pausedSuccessor returns a source that would take a copy over if it were not paused, or nil. It keeps its place in line.
func (p *planner) pausedSuccessor(key model.Key) *source.Source {
	for _, src := range p.World.Suspended(p.Cluster.ID) {
		if src.Spec.CopyName == key.Name && p.namespaceIntent(src, p.Cluster.ID, key.Namespace) == routing.Wanted {
			p.plan.DependsOn.Add(p.World, src.Name, p.Cluster.ID)
			return src
		}
	}
	return nil
}

func takenBy(key model.Key, owner model.Key) *model.Problem {
	return model.NewProblem(api.ReasonConflict, "%s belongs to source %s; give one of the two another %s, or take this target off one",
		source.Describe(key), owner, api.AnnotationName)
}
