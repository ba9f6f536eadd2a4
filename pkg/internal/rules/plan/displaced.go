package plan

import (
	"slices"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// A target of a new kind or name is empty, and yet a write there replaces a working value, since the old copy then goes.
// This file finds the copies that a target displaces, so that a rollout can treat them as it would one at the target.

// displacedBy returns, in order, the places of the copies that a source's target is to stand in for: the source's
// own under another name or kind, and one of the other kind that a source of the same hub namespace has given up.
func (p *planner) displacedBy(target model.Key, src *source.Source) []model.Key {
	// A copy that is kept under its old name goes on serving its readers.
	displaced := slices.DeleteFunc(slices.Clone(p.formerCopies(src)[target.Namespace]), func(key model.Key) bool {
		return key == target || (src.Spec.OnDelete == source.Keep && key != ofOtherKind(target))
	})
	if other := ofOtherKind(target); p.isGivenUpTo(other, src) {
		displaced = append(displaced, other)
	}
	return displaced
}

func ofOtherKind(key model.Key) model.Key {
	return model.Key{Namespace: key.Namespace, Name: source.OfOtherKind(key.Name)}
}

// formerCopies returns, by namespace and in order, the places of a source's copies that have another name or kind than it now gives them.
func (p *planner) formerCopies(src *source.Source) map[string][]model.Key {
	former, isKnown := p.renamed[src]
	if !isKnown {
		for _, key := range p.copiesOf(src.Name) {
			if key.Name != src.Spec.CopyName {
				lazymap.Put(&former, key.Namespace, append(former[key.Namespace], key))
			}
		}
		for _, keys := range former {
			slices.SortFunc(keys, model.CompareKeys)
		}
		lazymap.Put(&p.renamed, src, former)
	}
	return former
}

// siblingAt returns the stamp of the live copy at a place if that is another source's of the same hub namespace, or nil.
func (p *planner) siblingAt(key model.Key, src *source.Source) *model.Stamp {
	if p.Secrets[key] == nil || !p.isLiveCopy(key) {
		return nil
	}
	stamp := p.Secrets[key].Stamp
	if stamp.Source == src.Name || stamp.Source.Namespace != src.Name.Namespace {
		return nil
	}
	return stamp
}

// isGivenUpTo reports whether another source has left a copy that this one could take over, were it of the same kind.
func (p *planner) isGivenUpTo(key model.Key, src *source.Source) bool {
	stamp := p.siblingAt(key, src)
	if stamp == nil || p.intent(key, stamp) != routing.Unwanted {
		return false
	}
	return src.Spec.Adopt || (stamp.Install == p.World.Install && p.onDelete(stamp) != source.Keep)
}

// contested says why a source with a rollout does not fill an empty target, beside which another source has a copy of the other kind.
// It returns nil if the two sources are taken to have nothing to do with each other.
func (p *planner) contested(target model.Key, src *source.Source) *model.Problem {
	if src.Pin == nil {
		return nil
	}
	other := ofOtherKind(target)
	stamp := p.siblingAt(other, src)
	if stamp == nil {
		return nil
	}
	isWanted, route := p.intent(other, stamp) != routing.Unwanted, p.World.Routes[stamp.Source]
	switch due := src.Created.Add(p.World.Policy.PruneDelay); {
	case route == nil || route.Intent(p.Cluster.ID) == routing.Unwanted:
	case route.Source.Spec.CopyName == target.Name && p.namespaceIntent(route.Source, p.Cluster.ID, target.Namespace) == routing.Wanted:
		// That source is changing its kind, and has not come to this cluster yet.
		return takenBy(target, stamp.Source)
	case isWanted && src.Pin.Survey != "" && due.After(p.Now):
		// Kustomize creates a successor before it deletes the predecessor.
		p.plan.Wake = model.Earliest(p.plan.Wake, due)
		return model.NewProblem(api.ReasonPending, "%s is a copy of %s, which this source may be about to replace, so it waits for --prune-delay",
			source.Describe(other), source.Quote(stamp.Source.String()))
	}
	return nil
}

// noteDisplaced tells a rollout's survey what stands in the place of an empty target.
func (p *planner) noteDisplaced(target model.Key, src *source.Source) {
	if src.Pin == nil || src.Pin.Survey == "" || p.Secrets[target] != nil {
		return
	}
	if p.contested(target, src) != nil {
		lazymap.Put(&p.plan.Contested, src.Name, true)
	} else if displaced := p.displacedBy(target, src); len(displaced) > 0 {
		lazymap.Put(&p.plan.Displaced, src.Name, append(p.plan.Displaced[src.Name], p.Secrets[displaced[0]]))
	}
}

// awaitedSuccessor returns a source with a rollout that is to put a copy of the other kind in the place of one that has been given up, and has not yet.
func (p *planner) awaitedSuccessor(key model.Key) *source.Source {
	target := ofOtherKind(key)
	for _, src := range p.withRollouts()[target.Name] {
		if p.isGivenUpTo(key, src) && p.namespaceIntent(src, p.Cluster.ID, key.Namespace) == routing.Wanted && !p.standsIn(target, src) {
			p.plan.DependsOn.Add(p.World, src.Name, p.Cluster.ID)
			return src
		}
	}
	return nil
}

// withRollouts returns the cluster's sources that have a rollout, paused ones included, by the name of their copies.
func (p *planner) withRollouts() map[string][]*source.Source {
	if p.staged == nil {
		p.staged = map[string][]*source.Source{}
		for _, src := range slices.Concat(p.World.Reaching(p.Cluster.ID), p.World.Suspended(p.Cluster.ID)) {
			if src.Spec.Rollout.Waves != nil {
				p.staged[src.Spec.CopyName] = append(p.staged[src.Spec.CopyName], src)
			}
		}
	}
	return p.staged
}

// standsIn reports whether a source has its copy at a target, so that those which it displaces can go.
// That copy must be up to date, since after a change and its reversal it is the older one until it has been written.
func (p *planner) standsIn(target model.Key, src *source.Source) bool {
	found := p.Secrets[target]
	return found.HasData(src.Template) && found.Stamp != nil && found.Stamp.Source == src.Name && p.keepsDisplaced(target, src) == nil
}
