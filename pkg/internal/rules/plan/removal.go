package plan

import (
	"cmp"
	"slices"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

var heldBecause = map[routing.Intent]model.Cause{
	routing.Invalid: model.CauseSourceInvalid, routing.Paused: model.CauseSourcePaused, routing.Forbidden: model.CauseForbidden,
	routing.Ambiguous: model.CauseClusterAmbiguous, routing.Undecided: model.CauseNamespaceUnknown, routing.Unread: model.CauseNotWatched,
}

// causeOfStay judges one copy on its own. It returns nothing if the copy is wanted, and
// CauseUnwanted if only the delay, the breaker and --prune stand between it and its deletion.
func (p *planner) causeOfStay(key model.Key) model.Cause {
	stamp := p.Secrets[key].Stamp
	switch intent := p.intent(key, stamp); {
	case p.drains(stamp):
		return model.CauseDrained
	case intent == routing.Wanted && (stamp.Install == p.World.Install || (stamp.Registration == p.Cluster.ID && stamp.Install.Created < p.World.Install.Created)):
		// An older install's copy is taken over once the source can be delivered. Until then its target says why not.
		return ""
	case stamp.Install != p.World.Install:
		return model.CauseOtherInstall
	case stamp.Registration != p.Cluster.ID:
		return model.CauseOtherRegistration
	case !p.World.Policy.Believes(p.Cluster.Project()):
		// No source can reach this cluster, so that none does says nothing about what its author wants.
		return model.CauseArgoCDProject
	case intent != routing.Unwanted:
		return heldBecause[intent]
	}
	// A kept copy gets no more updates, so a typo must not pass for a wish to keep it.
	accident := p.suspectedAccident(key, stamp)
	if accident != model.CauseTargetNotFound && p.onDelete(stamp) == source.Keep {
		return model.CauseOnDeleteKeep
	}
	return cmp.Or(accident, model.CauseUnwanted)
}

// sweep decides the fate of every copy whose target has no owner.
func (p *planner) sweep(owners map[model.Key]*source.Source) {
	var removable []model.Key
	for _, key := range p.unowned(owners) {
		switch cause := p.causeOfStay(key); cause {
		case "":
			// Another registration looks after it, or its namespace is out of sight.
		case model.CauseUnwanted:
			removable = append(removable, key)
		case model.CauseDrained:
			if p.predatesDrain(key) {
				p.leave(key, model.Held, cause)
				continue
			}
			// Somebody has asked for exactly this, so no guard against accidents applies.
			p.delete(key)
			p.leave(key, model.Pending, cause)
		case model.CauseOnDeleteKeep:
			// The stamp has to say so too: it decides once the source is gone.
			p.restamp(key, func(s *model.Stamp) { s.OnDelete, s.Held = source.Keep, "" })
			p.leave(key, model.Kept, cause)
		case model.CauseHubRestored:
			p.restamp(key, func(s *model.Stamp) { s.Held = cause })
			p.leave(key, model.Held, cause)
		case model.CauseSourceInvalid:
			p.takeBack(key)
			p.leave(key, model.Held, cause)
		default:
			p.leave(key, model.Held, cause)
		}
	}

	for _, key := range removable {
		p.remove(key)
	}
	p.leaveTerminating()
}

// Terminating is the problem of a leftover that has been deleted, and is still there.
var Terminating = model.NewProblem(api.ReasonConflict, "it is being deleted, but can be read until its finalizers and its namespace's have gone")

// leaveTerminating reports the unwanted copies that are on their way out. There is nothing to do about them.
func (p *planner) leaveTerminating() {
	var keys []model.Key
	for key, secret := range p.Secrets {
		if secret.Stamp != nil && !p.isLiveCopy(key) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, model.CompareKeys)
	for _, key := range keys {
		cause := p.causeOfStay(key)
		if cause == "" || cause == model.CauseOtherInstall || cause == model.CauseOtherRegistration {
			continue
		}
		if cause != model.CauseDrained {
			cause = model.CauseUnwanted
		}
		p.leave(key, model.Pending, cause)
		p.plan.Leftovers[len(p.plan.Leftovers)-1].Problem = Terminating
	}
}

// unowned returns, in order, the copies whose targets have no owner.
func (p *planner) unowned(owners map[model.Key]*source.Source) (keys []model.Key) {
	for key := range p.Secrets {
		if owners[key] == nil && p.isLiveCopy(key) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, model.CompareKeys)
	return keys
}

// isLiveCopy reports whether the Secret at a target has a stamp, and neither it nor its namespace is being deleted.
func (p *planner) isLiveCopy(key model.Key) bool {
	secret := p.Secrets[key]
	return secret.Stamp != nil && !secret.Terminating && !p.Namespaces[model.Key{Name: key.Namespace}].Terminating
}

// remove deletes an unwanted copy once the delay has passed, unless the breaker, --prune or a copy that is to replace it stands in the way.
func (p *planner) remove(key model.Key) {
	current := p.Secrets[key]
	switch {
	case current.Stamp.Held == model.CauseBreaker:
		p.leave(key, model.Held, model.CauseBreaker)
		return
	case !p.World.Policy.Prune:
		p.leave(key, model.Held, model.CausePruneOff)
		return
	case p.tripped:
		p.restamp(key, func(s *model.Stamp) { s.Held = model.CauseBreaker })
		p.leave(key, model.Held, model.CauseBreaker)
		return
	}
	p.leave(key, model.Pending, model.CauseUnwanted)
	name, waits := current.Stamp.Source, p.waitsForDelay(key)
	if replacement, missing := p.missingReplacement(key, current.Stamp); missing {
		p.plan.Leftovers[len(p.plan.Leftovers)-1].Problem = model.NewProblem(api.ReasonPending, "it stays until the source has its copy under the new name, %s", replacement)
		return
	}
	if successor := p.pausedSuccessor(key); successor != nil {
		p.plan.Leftovers[len(p.plan.Leftovers)-1].Problem = model.NewProblem(api.ReasonPending, "it stays until %s is resumed, and has overwritten it", successor.Name)
		return
	}
	if successor := p.awaitedSuccessor(key); successor != nil {
		p.plan.Leftovers[len(p.plan.Leftovers)-1].Problem = model.NewProblem(api.ReasonPending, "it stays until %s has its copy of the other kind", successor.Name)
		return
	}
	// The deletion counts from now on, so that it is stored by the time it is made.
	at := model.Latest(p.Now, p.plan.Memory.unwantedSince[current.UID].Add(p.World.Policy.PruneDelay))
	lazymap.Put(&p.plan.Memory.deleted, key, model.Deletion{Key: key, Source: name, At: at, SourceGone: p.World.Sources[name] == nil})
	if !waits {
		p.delete(key)
	}
}

// waitsForDelay reports whether a copy has been unwanted for less than --prune-delay.
func (p *planner) waitsForDelay(key model.Key) bool {
	uid := p.Secrets[key].UID
	since, known := p.Memory.unwantedSince[uid]
	if !known {
		since = p.Now
	}
	lazymap.Put(&p.plan.Memory.unwantedSince, uid, since)
	due := since.Add(p.World.Policy.PruneDelay)
	if due.After(p.Now) {
		p.plan.Wake = model.Earliest(p.plan.Wake, due)
	}
	return due.After(p.Now)
}

// missingReplacement returns the place of the copy that is to replace one of another name or kind, if that is not there yet.
func (p *planner) missingReplacement(key model.Key, stamp *model.Stamp) (_ model.Key, missing bool) {
	route := p.World.Routes[stamp.Source]
	if route == nil || route.Intent(p.Cluster.ID) != routing.Wanted || p.namespaceIntent(route.Source, p.Cluster.ID, key.Namespace) != routing.Wanted {
		return model.Key{}, false
	}
	src := route.On(p.Cluster.ID)
	replacement := model.Key{Namespace: key.Namespace, Name: src.Spec.CopyName}
	return replacement, !p.standsIn(replacement, src)
}

func (p *planner) delete(key model.Key) {
	current := p.Secrets[key]
	p.plan.Actions = append(p.plan.Actions, Action{Verb: Delete, Key: key, Current: current, Stamp: *current.Stamp})
}

func (p *planner) restamp(key model.Key, change func(*model.Stamp)) {
	current := p.Secrets[key]
	stamp := *current.Stamp
	change(&stamp)
	if stamp != *current.Stamp {
		p.plan.Actions = append(p.plan.Actions, Action{Verb: Restamp, Key: key, Current: current, Stamp: stamp})
	}
}

// leave reports a copy as a leftover.
func (p *planner) leave(key model.Key, fate model.Fate, cause model.Cause) {
	secret := p.Secrets[key]
	leftover, holdsOf := model.Leftover{Key: key, Stamp: secret.Stamp, Copy: secret, Fate: fate, Cause: cause, Holds: api.HoldsUnknown}, secret.HoldsOf
	if cause == model.CauseForbidden {
		leftover.Lack = p.lack(key, secret.Stamp)
	}
	if unseen := p.unseen[key]; unseen != nil {
		leftover.Copy, holdsOf = nil, unseen.HoldsOf
	}
	// Anybody on the cluster can write a stamp. Only a source that selects the cluster is compared, or the answer would confirm guesses at any value.
	route := p.World.Routes[leftover.Stamp.Source]
	switch {
	case !p.World.Scope.Reads(leftover.Stamp.Source.Namespace):
	case route == nil:
		leftover.Holds = holdsOf(nil)
	case route.Intent(p.Cluster.ID) == routing.Wanted || route.Intent(p.Cluster.ID) == routing.Drained:
		leftover.Holds = holdsOf(route.On(p.Cluster.ID))
		p.plan.DependsOn.Add(p.World, route.Source.Name, p.Cluster.ID)
	}
	if leftover.Holds == api.HoldsCurrent {
		leftover.Version = route.On(p.Cluster.ID).Version()
	}
	p.plan.Leftovers = append(p.plan.Leftovers, leftover)
}

// drains reports whether a copy goes because its cluster is drained, whatever would otherwise keep or hold it.
// A copy that came through another registration of the same server is left to that, as long as it exists.
// Whoever registers a cluster of an Argo CD project that is not listed can have only the copies deleted that came through that name.
func (p *planner) drains(stamp *model.Stamp) bool {
	if !p.World.IsDrained(p.Cluster.ID) || stamp.Install != p.World.Install {
		return false
	}
	hasGone := !p.World.IsReachable(stamp.Registration) && p.World.Scope.Reads(stamp.Registration.Namespace)
	return stamp.Registration == p.Cluster.ID || (p.World.IsReachable(p.Cluster.ID) && hasGone)
}

// predatesDrain reports whether an earlier release may have written a copy in spite of the cluster's drain. Those stamped no Origin.
func (p *planner) predatesDrain(key model.Key) bool {
	return p.Secrets[key].Stamp.Origin == (model.Origin{}) && p.unseen[key] == nil && routing.HasOnlyLentDrain(p.Cluster)
}

// onDelete says what becomes of a copy that its source no longer asks for. A cluster that was away has
// missed the source's last changes, so the stamp has the last word only if the hub knows no better.
func (p *planner) onDelete(stamp *model.Stamp) source.OnDelete {
	remembered := p.World.Ledger.Sources[stamp.Source]
	switch src := p.World.Sources[stamp.Source]; {
	case src != nil:
		return src.Spec.OnDelete
	case p.World.Moved[stamp.Source]:
		return source.Keep
	case remembered == nil || remembered.OnDelete == "":
		return stamp.OnDelete
	case remembered.End == routing.Deleted || remembered.OnDelete == source.Keep:
		return remembered.OnDelete
	}
	return stamp.OnDelete
}
