package preview

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/inspect"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/survey"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// builder fills a Plan with the part of the inspections that was asked about.
type builder struct {
	output *Plan
	world  *routing.World
	// before is the hub without the manifests. It is nil unless there are some, and the hub has had copies that are ConfigMaps.
	before *routing.World
	sight  inspect.Sight
	// asked selects the sources that the plan is about. They are shown on every cluster.
	asked func(types.NamespacedName) bool
	// affected has the clusters that the manifests may change. Every source is shown on those.
	affected sets.Set[remote.ID]
	// forecasts has the sources that come from manifests, or use an input that does.
	forecasts map[types.NamespacedName]*manifest.Forecast

	listing   inspect.Listing
	hasTarget sets.Set[types.NamespacedName]
	// invalid has the sources that are invalid on some cluster, so that each is counted once.
	invalid sets.Set[types.NamespacedName]
	// undecided has, for each source, the clusters where its outcome depends on a Cluster that the caller may not read.
	undecided map[types.NamespacedName][]string
	// listed has the leftovers that the plan shows under each cluster.
	listed map[remote.ID][]model.Leftover
	// hubIsOutOfSight is set if the hub, when inspected as the cluster in-cluster, has refused the caller.
	hubIsOutOfSight bool
}

func (b *builder) isAsked(src *source.Source) bool { return b.asked(src.Name) }

// shows reports whether the plan includes what a source does on a cluster.
func (b *builder) shows(name types.NamespacedName, cluster remote.ID) bool {
	return b.sight.Covers(name.Namespace) && (b.asked(name) || b.affected.Has(cluster))
}

func (b *builder) build(inspections []*inspect.Inspection) {
	b.hasTarget, b.undecided = sets.New[types.NamespacedName](), map[types.NamespacedName][]string{}
	b.invalid, b.listed = sets.New[types.NamespacedName](), map[remote.ID][]model.Leftover{}
	reports := make([]reconcile.Report, len(inspections))
	for i, inspection := range inspections {
		reports[i] = inspection.Report
	}
	b.listing = inspect.NewListing(reports)
	for _, inspection := range inspections {
		b.addCluster(inspection)
	}
	for _, name := range slices.SortedFunc(maps.Keys(b.world.Routes), model.CompareKeys) {
		b.addRoute(b.world.Routes[name])
	}
	// An invalid manifest of which too little is known was left out of the world, so no route has reported it.
	for _, checked := range b.output.Manifests {
		if checked.Result == manifest.Invalid && b.forecasts[checked.Source.Name] == nil {
			b.output.invalid++
			b.output.Waiting = append(b.output.Waiting, WaitingTarget{Source: checked.Subject, Reason: api.ReasonInvalid, Message: checked.Message})
		}
	}
	b.output.finish()
}

func (b *builder) addCluster(inspection *inspect.Inspection) {
	id := inspection.Cluster.ID
	for _, name := range inspection.Undecided {
		if b.shows(name, id) {
			b.undecided[name] = append(b.undecided[name], id.String())
		}
	}
	shown := func(name types.NamespacedName) bool {
		return b.shows(name, id) && !slices.Contains(inspection.Undecided, name)
	}

	problem, outcomes := inspection.Problem, inspection.Outcomes
	if problem != nil {
		for _, src := range b.world.Reaching(id) {
			if shown(src.Name) {
				outcomes = append(outcomes, plan.Blocked(src, problem)...)
			}
		}
	}
	for _, outcome := range outcomes {
		if !shown(outcome.Source.Name) {
			continue
		}
		b.hasTarget.Insert(outcome.Source.Name)
		if lacksOwnRights(id, outcome.Problem) {
			problem = hubOutOfSight
		} else {
			b.addOutcome(id, outcome)
		}
	}
	problem = cmp.Or(problem, b.hiddenWithdrawal(inspection))
	if lacksOwnRights(id, problem) {
		problem = hubOutOfSight
	}
	b.hubIsOutOfSight = b.hubIsOutOfSight || problem == hubOutOfSight
	if problem != nil {
		b.output.AddUnseen(id, problem)
	} else if listed, inPart := inspection.SeenInPart(); inPart {
		b.output.AddPart(id, listed)
	}

	for _, step := range inspection.Steps {
		if at := slices.IndexFunc(step.Sources, shown); at >= 0 {
			b.output.Changes = append(b.output.Changes, newChange(step, step.Sources[at], id, b.forecasts[step.Sources[at]]))
		}
	}
	for _, leftover := range inspection.Staying {
		// To a caller who may not read the hub's Namespaces, every grant seems to be lost.
		seemsUngranted := problem == hubOutOfSight && (leftover.Cause == model.CauseForbidden || leftover.Cause == model.CauseNamespaceUnknown)
		if shown(leftover.Stamp.Source) && !seemsUngranted && b.listing.Has(id, leftover) {
			b.output.Leftovers = append(b.output.Leftovers, survey.NewLeftover(id, leftover))
			b.listed[id] = append(b.listed[id], leftover)
		}
	}
}

// hiddenWithdrawal returns a problem if the manifests take ConfigMaps off a cluster where those may not be listed, so that no deletion is shown.
func (b *builder) hiddenWithdrawal(inspection *inspect.Inspection) *model.Problem {
	if b.before == nil {
		return nil
	}
	for _, was := range routing.Withdrawn(b.before, b.world, inspection.Cluster.ID) {
		if namespace := inspection.Unlisted(was); namespace != "" && was.Spec.Kind() == source.ConfigMap {
			return model.Forbidden(inspection.Cluster, "list "+source.ConfigMap.Resource(), namespace)
		}
	}
	return nil
}

var hubOutOfSight = model.NewProblem(reasonOutOfSight,
	"the hub is read with your own rights, and they do not cover its Namespaces or every target there; see secret-courier status")

// lacksOwnRights reports whether a problem is only that the hub has refused the caller. The controller has other rights, and may not have it.
func lacksOwnRights(cluster remote.ID, problem *model.Problem) bool {
	return cluster == remote.InCluster && problem != nil &&
		(strings.HasSuffix(problem.Message, model.InClusterFix) || strings.HasSuffix(problem.Message, model.InClusterConfigMapsFix))
}

func (b *builder) addOutcome(cluster remote.ID, outcome plan.Outcome) {
	f := b.forecasts[outcome.Source.Name]
	switch problem := outcome.Problem; {
	case problem == nil && f != nil && f.HasUnknownData():
		b.output.Summary.NotCompared++
	case problem == nil:
		b.output.Summary.UpToDate++
	case problem != model.InFlight && problem.Reason != reasonOutOfSight:
		b.addWaiting(outcome.Source.Name, cluster.String(), outcome.Key(), problem)
		if problem.Reason == api.ReasonInvalid && b.isAsked(outcome.Source) && !b.invalid.Has(outcome.Source.Name) {
			b.invalid.Insert(outcome.Source.Name)
			b.output.invalid++
		}
	}
}

// addRoute adds what a source waits for before it gets to any cluster.
func (b *builder) addRoute(route *routing.Route) {
	src := route.Source
	looksBeyond := b.sight.LooksBeyond(src, b.world.Policy)
	if clusters := b.undecided[src.Name]; len(clusters) > 0 {
		b.output.Uncertain = true
		b.output.lacksRights(src.Name.String(), "what it does on "+words.FirstOf(clusters, 10)+" depends on the labels or conditions of Clusters, which you may not list")
	}
	if looksBeyond && src.Spec.ClusterSelector != nil && b.isAsked(src) {
		b.output.Uncertain = true
		b.output.lacksRights(src.Name.String(), "its selector also looks in namespaces that you may not read")
	}

	if b.isAsked(src) {
		b.output.Waves = append(b.output.Waves, wavesOf(route)...)
		b.output.addOverrides(route)
	}
	if route.Warning != "" && b.isAsked(src) {
		b.output.warn(src.Name.String(), route.Warning)
	}
	if problem := routing.Inactive(src); problem != nil {
		if b.isAsked(src) {
			b.addWaiting(src.Name, "", model.Key{}, problem)
			if problem.Reason == api.ReasonInvalid {
				b.output.invalid++
			}
		}
		return
	}
	for _, refusal := range route.Refusals {
		switch {
		case !b.isAsked(src) && !mayBeAmong(b.affected, refusal.Cluster):
		case looksBeyond && refusal.Cluster.Namespace == "":
			// The bare name may be that of a cluster in a namespace that was not read.
			b.addUnseenName(refusal.Cluster)
		default:
			b.addWaiting(src.Name, refusal.Cluster.String(), model.Key{}, refusal.Problem)
		}
	}
	mayHaveTarget := b.hasTarget.Has(src.Name) || len(b.undecided[src.Name]) > 0 || (looksBeyond && src.Spec.ClusterSelector != nil)
	switch {
	case !b.isAsked(src):
	case route.Incomplete != nil && src.Spec.ClusterSelector != nil:
		b.addWaiting(src.Name, "", model.Key{}, route.Incomplete)
	case len(route.Refusals) == 0 && !mayHaveTarget:
		b.addWaiting(src.Name, "", model.Key{}, status.NoTargets(route))
	}
}

// mayBeAmong reports whether a name, as a source writes it, may stand for one of some clusters.
func mayBeAmong(clusters sets.Set[remote.ID], asked remote.ID) bool {
	for id := range clusters {
		if id.Name == asked.Name && id.Namespace == cmp.Or(asked.Namespace, id.Namespace) {
			return true
		}
	}
	return false
}

// addUnseenName records, once, a name that may be that of a cluster which the caller cannot see.
func (b *builder) addUnseenName(name remote.ID) {
	if !slices.ContainsFunc(b.output.Unseen, func(unseen survey.UnseenCluster) bool { return unseen.Cluster == name.String() }) {
		b.output.AddUnseen(name, model.NewProblem(reasonOutOfSight,
			"it is not in namespace %s, and may be in one that you may not read; see secret-courier status", b.sight.Namespace))
		b.output.lacksRights(name.String(), "you may not read all the namespaces that may have a cluster of this name")
	}
}

func (b *builder) addWaiting(name types.NamespacedName, cluster string, target model.Key, problem *model.Problem) {
	b.output.Waiting = append(b.output.Waiting, newWaiting(name, cluster, target, problem))
}

func newWaiting(name types.NamespacedName, cluster string, target model.Key, problem *model.Problem) WaitingTarget {
	return WaitingTarget{Source: name.String(), Cluster: cluster, Namespace: target.Namespace, Name: target.Name, Reason: problem.Reason, Message: problem.Message}
}
