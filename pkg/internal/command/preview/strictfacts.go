package preview

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/command/inspect"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// strictGatherer gathers the facts for --strict from a finished plan.
type strictGatherer struct {
	*builder
	applied *overlay
	hub     *visibleHub
	// before is the hub without the manifests. It is the plan's own world if there are none.
	before *routing.World
	facts  strictFacts
}

func gatherStrictFacts(ctx context.Context, b *builder, applied *overlay, hasManifests bool, inspections []*inspect.Inspection) strictFacts {
	s := &strictGatherer{builder: b, applied: applied, hub: applied.hub, before: b.world, facts: strictFacts{waiting: b.output.Waiting}}
	if b.before != nil {
		s.before = b.before
	} else if hasManifests {
		s.before = s.hub.presentWorld(ctx)
	}
	inspected := map[remote.ID]*inspect.Inspection{}
	for _, inspection := range inspections {
		inspected[inspection.Cluster.ID] = inspection
		s.addHolds(inspection)
		s.checkRightsOn(inspection)
	}
	if hasManifests {
		for _, id := range slices.SortedFunc(maps.Keys(s.before.Clusters), model.CompareIDs) {
			if !isDestroyed(s.before, s.world, id) {
				s.addWithdrawals(id, inspected[id])
				s.addFreeze(id, inspected[id])
			}
		}
	}
	s.addRecordedWithdrawals(ctx, inspections)
	s.checkRightsOfSources()
	s.facts.unchecked = b.output.failing()
	return s.facts
}

// addHolds adds the copies that would be held on a cluster that could be read.
func (s *strictGatherer) addHolds(inspection *inspect.Inspection) {
	if inspection.Problem != nil {
		return
	}
	id := inspection.Cluster.ID
	var causesBefore map[model.Key]model.Cause
	for _, leftover := range s.listed[id] {
		if leftover.Fate != model.Held {
			continue
		}
		if causesBefore == nil {
			causesBefore = inspection.HeldIn(s.before)
		}
		s.hold(leftover.Stamp.Source, id, leftover.Cause, s.before == s.world || causesBefore[leftover.Key] == leftover.Cause)
	}
	// A copy whose source lacks an input is no leftover, but is frozen all the same.
	for _, outcome := range inspection.Outcomes {
		name := outcome.Source.Name
		if outcome.Problem != nil && outcome.Problem.Reason == api.ReasonInputNotFound && s.shows(name, id) &&
			inspection.Known.StampOf(outcome.Source, outcome.Namespace) != nil {
			route := s.before.Routes[name]
			s.hold(name, id, model.Cause(api.ReasonInputNotFound), route != nil && routing.Unavailable(route.On(id)) != nil)
		}
	}
}

// addFreeze counts every source on a cluster as held, if the manifests would stop all writes there. The inspection is nil if there was none.
func (s *strictGatherer) addFreeze(id remote.ID, inspection *inspect.Inspection) {
	was := s.before.Clusters[id]
	if inspection == nil || inspection.Problem == nil || !s.affected.Has(id) || was.Lifecycle.IsNew() {
		return
	}
	reason := s.newFreeze(was, inspection)
	if reason == "" {
		return
	}
	for _, src := range s.before.Reaching(id) {
		if s.shows(src.Name, id) {
			s.hold(src.Name, id, model.Cause(reason), false)
		}
	}
}

// newFreeze returns the reason for which the manifests would make a cluster unusable, or an empty one.
// A cluster that does not answer has none, since it may only be offline.
func (s *strictGatherer) newFreeze(was *remote.Cluster, inspection *inspect.Inspection) api.Reason {
	now := inspection.Cluster
	written := s.applied.registrations[model.Key{Namespace: now.ID.Namespace, Name: now.Credentials.Secret}].Forecast
	switch {
	case routing.Pause(now) != nil && routing.Pause(was) == nil:
		return api.ReasonClusterPaused
	case cache.SameCredentials(now, was) || (written != nil && written.HasUnknownData()):
		return ""
	case now.Credentials.Load == nil:
		if was.Credentials.Load == nil || now.Duplicated {
			return "" // It had no credentials before either, or has rival registrations, which fail as ClusterAmbiguous.
		}
		return api.ReasonClusterNotReady
	}
	// The credentials of a paused cluster are not tried, but they can be parsed.
	if _, err := now.Credentials.Load(); err != nil || (inspection.Problem.Reason == api.ReasonInvalidCredentials && !dependsOnCaller(now)) {
		return api.ReasonInvalidCredentials
	}
	return ""
}

func (s *strictGatherer) hold(name model.Key, id remote.ID, cause model.Cause, already bool) {
	s.facts.held = append(s.facts.held, heldCopy{sourceOnCluster: sourceOnCluster{name.String(), id.String()}, cause: cause, already: already, asked: s.asked(name)})
}

// addWithdrawals adds the sources that the manifests take off a cluster that could not be read in full. The inspection is nil if there was none.
func (s *strictGatherer) addWithdrawals(id remote.ID, inspection *inspect.Inspection) {
	// The plan shows what becomes of each copy that was listed.
	if inspection != nil && inspection.Problem == nil && !s.before.UsesConfigMaps {
		if _, inPart := inspection.SeenInPart(); !inPart {
			return
		}
	}
	isUnseen := func(src *source.Source) bool {
		return inspection == nil || inspection.Problem != nil || inspection.Unlisted(src) != ""
	}
	stranded := sets.New[model.Key]()
	for _, was := range routing.Withdrawn(s.before, s.world, id) {
		switch {
		case stranded.Has(was.Name) || !isUnseen(was):
		case s.world.Clusters[id] == nil && s.sight.Covers(id.Namespace):
			stranded.Insert(was.Name)
			s.hold(was.Name, id, model.CauseDeregistered, false)
		default:
			s.withdraw(was.Name, id)
		}
	}
}

// addRecordedWithdrawals adds the removals and holds that the controller's records show on the clusters that could not be read.
// Comparing the hub with the manifests misses a change that has been applied already, or that follows a faulty one.
func (s *strictGatherer) addRecordedWithdrawals(ctx context.Context, inspections []*inspect.Inspection) {
	var namespaces []string
	unread := slices.DeleteFunc(slices.Clone(inspections), func(inspection *inspect.Inspection) bool { return inspection.Problem == nil })
	for _, inspection := range unread {
		namespaces = append(namespaces, inspection.Cluster.ID.Namespace)
	}
	if len(unread) == 0 {
		return
	}
	stored, err := s.hub.Records(ctx, namespaces...)
	hasManifests := s.before != s.world
	if !hasManifests && (err != nil || (stored.OnlyIn != nil && len(stored.OnlyIn) == 0)) {
		s.output.leftOut("the controller's records cannot be read, so it is not known whether a removal waits on a cluster that could not be read")
	}
	for _, inspection := range unread {
		id := inspection.Cluster.ID
		if stored.ByID[id] == nil {
			continue
		}
		for _, group := range stored.ByID[id].Groups {
			name := model.ParseKey(group.Source)
			isTheSource := func(src *source.Source) bool { return src.Name == name }
			stillWanted := slices.ContainsFunc(s.world.Reaching(id), isTheSource) || slices.ContainsFunc(s.world.Suspended(id), isTheSource)
			switch fate := model.Fate(group.Fate); {
			case group.Holds == api.HoldsNone || !s.shows(name, id):
			case hasManifests:
				if s.asked(name) && s.dropsHeld(id, group) {
					s.withdraw(name, id)
				}
			case fate == model.Held:
				s.hold(name, id, model.Cause(group.Cause), true)
			case fate == model.Pending, fate == "" && !stillWanted && group.Stamp.OnDelete != string(source.Keep):
				s.withdraw(name, id)
			}
		}
	}
}

// dropsHeld reports whether a manifest gives up copies that are held because of a fault in their source.
// It goes by the cluster's record, because the ledger may be unreadable, and does not have the name of a copy.
func (s *strictGatherer) dropsHeld(id remote.ID, group api.TargetGroup) bool {
	if !slices.Contains([]model.Cause{model.CauseSourceInvalid, model.CauseTargetNotFound, model.CauseNoTargets}, model.Cause(group.Cause)) {
		return false
	}
	route := s.world.Routes[model.ParseKey(group.Source)]
	if route == nil {
		return group.Stamp.OnDelete != string(source.Keep)
	}
	spec := &route.Source.Spec
	isDropped := func(namespace string) bool { return !spec.SelectsNamespaces() && !spec.Namespaces.Match(namespace) }
	return route.Source.Active() && spec.OnDelete != source.Keep &&
		(!slices.Contains(route.Clusters, id) || spec.CopyName != group.Name || slices.ContainsFunc(group.Namespaces, isDropped))
}

func (s *strictGatherer) withdraw(name model.Key, id remote.ID) {
	s.facts.withdraw(name, id, s.output.Remarks)
}
