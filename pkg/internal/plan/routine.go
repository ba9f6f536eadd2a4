package plan

import (
	"maps"
	"slices"

	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
)

// A rotation changes one source of many, on every cluster. This file plans only that source, and
// gives up on anything unusual. It decides nothing itself: its result is always that of a whole plan.

// routine is a plan in which each outcome is a delivery to a target of its own, and no copy is left over.
// Its sources therefore have no bearing on each other.
type routine struct {
	dependsOn *Dependencies
	// outcomes are in the order of their keys. A caller may have changed their problems.
	outcomes []Outcome
	// unsettled has the sources that have to be planned again even if they and their copies stay the same.
	unsettled map[*source.Source]bool
}

// routineOf returns nil for any other plan.
func routineOf(plan *Plan) *routine {
	if len(plan.Leftovers) > 0 || len(plan.DependsOn.stamped) > 0 {
		return nil
	}
	r, deliveries := &routine{dependsOn: plan.DependsOn, outcomes: plan.Outcomes}, 0
	for i := range plan.Actions {
		lazymap.Put(&r.unsettled, plan.Actions[i].Source, true)
		if !plan.Actions[i].StampOnly {
			deliveries++
		}
	}
	for _, outcome := range plan.Outcomes {
		if outcome.Copy == nil {
			continue
		}
		deliveries++
		if outcome.Copy.Stamp.Wired != 0 {
			lazymap.Put(&r.unsettled, outcome.Source, true)
		}
	}
	if deliveries != len(plan.Outcomes) {
		return nil
	}
	return r
}

// planChanges returns false unless the last plan and this one are routines with the same targets.
func planChanges(input Input) (_ Plan, ok bool) {
	last := input.Memory.routine
	if last == nil || !last.dependsOn.sameButForVersions(input.World, input.Cluster) {
		return Plan{}, false
	}
	changed := last.changedSources(input)

	// places are those of the changed sources' outcomes.
	var places []int
	part := input
	part.Secrets = map[Key]*Secret{}
	for i, outcome := range last.outcomes {
		if !changed[outcome.Source] {
			continue
		}
		places = append(places, i)
		if secret := input.Secrets[outcome.Key()]; secret != nil {
			part.Secrets[outcome.Key()] = secret
		}
	}
	if unchanged := len(last.outcomes) - len(places); unchanged+len(part.Secrets) != len(input.Secrets) {
		return Plan{}, false // Some Secret is at no target.
	}
	var sources []*source.Source
	for i, src := range input.World.Reaching(input.Cluster.ID) {
		if changed[last.dependsOn.reaching[i]] {
			sources = append(sources, src)
		}
	}

	plan := planSources(part, sources)
	sameTarget := func(place int, outcome Outcome) bool { return last.outcomes[place].Key() == outcome.Key() }
	if plan.Memory.routine == nil || !slices.EqualFunc(places, plan.Outcomes, sameTarget) {
		return Plan{}, false
	}
	plan.Memory.settled = settledAfter(&plan, input)
	plan.Outcomes = last.outcomesWith(places, plan.Outcomes)
	plan.Memory.routine.outcomes = plan.Outcomes
	return plan, true
}

// changedSources returns, as the routine had them, those whose outcomes may not be as they were.
func (r *routine) changedSources(input Input) map[*source.Source]bool {
	changed := map[*source.Source]bool{}
	maps.Copy(changed, r.unsettled)
	for i, src := range input.World.Reaching(input.Cluster.ID) {
		if src != r.dependsOn.reaching[i] || src.Composition != nil || src.Pin != nil || src.Spec.SelectsNamespaces() {
			changed[r.dependsOn.reaching[i]] = true
		}
	}
	p := planner{Input: input}
	for _, outcome := range r.outcomes {
		if input.Secrets[outcome.Key()] != outcome.Copy || p.namespaceProblem(outcome.Source, outcome.Namespace) != nil {
			changed[outcome.Source] = true
		}
	}
	return changed
}

func (r *routine) outcomesWith(places []int, planned []Outcome) []Outcome {
	outcomes := slices.Clone(r.outcomes)
	for i := range outcomes {
		outcomes[i].Problem = nil
	}
	for i, place := range places {
		outcomes[place] = planned[i]
	}
	return outcomes
}

// settledAfter takes in a plan of some of the targets. It copies a map only if it must.
func settledAfter(part *Plan, input Input) map[Key]*Secret {
	before := input.Memory.settled
	switch {
	case len(part.Actions) == 0:
		return input.Secrets
	case !slices.ContainsFunc(part.Outcomes, func(outcome Outcome) bool { return outcome.Copy != nil && outcome.Copy != before[outcome.Key()] }):
		return before
	}
	settled := maps.Clone(before)
	maps.Copy(settled, part.Memory.settled)
	return settled
}
