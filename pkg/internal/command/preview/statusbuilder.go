package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// statusBuilder fills a StatusPlan with the differences between the worlds before and after a change.
type statusBuilder struct {
	*statusOverlay
	output *StatusPlan
	facts  strictFacts
	// invalid counts the invalid sources among the manifests.
	invalid int
}

// shows reports whether the plan includes what a source does on a cluster.
func (b *statusBuilder) shows(name model.Key, id remote.ID) bool {
	return b.asked.Has(name) || (b.affected.Has(id) && !b.hub.hides(name))
}

func (b *statusBuilder) build() {
	out := b.output
	out.Manifests = b.checked
	for _, name := range slices.SortedFunc(maps.Keys(b.after.Routes), model.CompareKeys) {
		b.addRoute(b.after.Routes[name])
	}
	for _, checked := range b.checked {
		if checked.Result == manifest.Invalid && !b.asked.Has(checked.Source.Name) {
			b.invalid++
			out.Waiting = append(out.Waiting, WaitingTarget{Source: checked.Subject, Reason: api.ReasonInvalid, Message: checked.Message})
		}
	}
	ids := sets.KeySet(b.before.Clusters).Union(sets.KeySet(b.after.Clusters))
	for _, id := range slices.SortedFunc(maps.Keys(ids), model.CompareIDs) {
		b.addCluster(id)
	}
	out.leftOut("no Secret and no cluster was read, so values, inputs, credentials, the clusters' namespaces and conflicts there were not checked")
	sortWaiting(out.Waiting)
	slices.SortStableFunc(out.Changes, func(x, y ClusterChange) int { return cmp.Compare(x.Source, y.Source) })
	out.Summary.Waiting = len(out.Waiting) + len(out.Leftovers)
}

func (b *statusBuilder) wait(name model.Key, cluster string, target model.Key, problem *model.Problem) {
	b.output.Waiting = append(b.output.Waiting, newWaiting(name, cluster, target, problem))
}

// addRoute adds what a source waits for before it gets to any cluster.
func (b *statusBuilder) addRoute(route *routing.Route) {
	src := route.Source
	asked := b.asked.Has(src.Name)
	if problem := routing.Inactive(src); problem != nil {
		if asked {
			b.wait(src.Name, "", model.Key{}, problem)
			if problem.Reason == api.ReasonInvalid {
				b.invalid++
			}
		}
		return
	}
	for _, refusal := range route.Refusals {
		mayExist := refusal.Problem.Reason == api.ReasonClusterNotFound && b.mayMeanUnknown(src, refusal.Cluster)
		if !mayExist && (asked || mayBeAmong(b.affected, refusal.Cluster)) {
			b.wait(src.Name, refusal.Cluster.String(), model.Key{}, refusal.Problem)
		}
	}
	b.checkWithheld(route)
	if !asked {
		return
	}
	b.output.Waves = append(b.output.Waves, wavesOf(route)...)
	if route.Warning != "" {
		b.output.warn(src.Name.String(), route.Warning)
	}
	if route.Unsure != nil {
		b.output.undecided(src.Name.String(), route.Unsure.Message)
	}
	switch {
	case route.Incomplete != nil && src.Spec.ClusterSelector != nil:
		b.wait(src.Name, "", model.Key{}, route.Incomplete)
	case len(route.Refusals)+len(route.Clusters) == 0 && !b.mayReachUnknown(src.Name):
		b.wait(src.Name, "", model.Key{}, status.NoTargets(route))
	}
	b.remarkOnNamespaces(route)
}

// remarkOnNamespaces lists what a change to a source does that only the clusters' namespaces can tell.
func (b *statusBuilder) remarkOnNamespaces(route *routing.Route) {
	src, was := route.Source, cmp.Or(b.before.Routes[route.Source.Name], &routing.Route{Source: &source.Source{}})
	now, before := src.Spec.Targeting(), was.Source.Spec.Targeting()
	sameTargets := src.Spec.CopyName == was.Source.Spec.CopyName && now.NamespaceSelector == before.NamespaceSelector &&
		slices.Equal(now.Namespaces, before.Namespaces) && slices.Equal(now.ExcludeNamespaces, before.ExcludeNamespaces)
	if sameTargets && slices.Equal(route.Clusters, was.Clusters) {
		return
	}
	remark := func(message string) { b.output.notChecked(src.Name.String(), message) }
	switch {
	case !sameTargets && len(was.Clusters) > 0:
		remark("its copies get other namespaces or another name, and only the clusters can tell which are made, deleted, or held for a typo")
	case src.Spec.SelectsNamespaces():
		remark("only the clusters can tell which of their namespaces it selects")
	}
	var limited []string
	for _, id := range route.Clusters {
		record := b.hub.records[id]
		if (id == remote.InCluster && !b.after.Policy.Trusts(src.Name.Namespace)) || (id != remote.InCluster && record != nil && record.Outline.Limited) {
			limited = append(limited, id.String())
		}
	}
	if len(limited) > 0 {
		remark("only some namespaces are open to it on " + words.FirstOf(limited, 5) + ", and the status objects do not say which")
	}
}

// addCluster adds the sources that a cluster gains and loses, and what becomes of its copies.
func (b *statusBuilder) addCluster(id remote.ID) {
	record := cmp.Or(b.hub.records[id], &records.Record{Cluster: id.String(), Listed: true})
	had, has := b.shownOn(b.before, id), b.shownOn(b.after, id)
	holding := sets.New[model.Key]()
	for _, group := range record.Groups {
		if name := model.ParseKey(group.Source); group.Holds != api.HoldsNone && b.shows(name, id) {
			holding.Insert(name)
		}
	}
	isShown := len(had)+len(has)+len(holding) > 0
	if record.Omitted > 0 && (isShown || b.mayHoldUnlisted(id)) {
		b.output.undecided(id.String(), holdings.RecordGap(record)+", so it is not known which copies would be held; "+useFullPlan)
	}
	if !isShown {
		return
	}
	b.addTargets(id, record)
	fates := b.addFates(id, record)
	for _, name := range slices.SortedFunc(maps.Keys(had.Union(has).Union(holding)), model.CompareKeys) {
		was, is := b.before.Routes[name], b.after.Routes[name]
		isHeld := holding.Has(name) && isFaulty(was)
		change := ClusterChange{Source: name.String(), Cluster: id.String()}
		switch {
		case has.Has(name) && !had.Has(name) && !isHeld:
			change.Action, change.Description = Gain, "to be delivered"
			b.output.Summary.Gains++
		case !has.Has(name) && (had.Has(name) || isHeld) && (is == nil || is.Source.Err == nil):
			change.Action, change.Fate, change.Cause = Lose, fates[name].Fate, fates[name].Cause
			change.Description = describeFate(fates[name])
			b.output.Summary.Losses++
		default:
			continue
		}
		b.output.Changes = append(b.output.Changes, change)
	}
}

// isFaulty reports whether a source is invalid, or may have a typo. It then reaches fewer clusters than it has copies on. The route may be nil.
func isFaulty(route *routing.Route) bool {
	return route != nil && (route.Source.Err != nil || route.Edit != nil)
}

// mayHoldUnlisted reports whether the plan would show copies on a cluster that no source in it reaches, were they in its record.
// Not every record that is cut short counts, or one tenant's large cluster would fail all the others' plans.
func (b *statusBuilder) mayHoldUnlisted(id remote.ID) bool {
	return b.affected.Has(id) || slices.ContainsFunc(b.asked.UnsortedList(), func(name model.Key) bool {
		return isFaulty(b.before.Routes[name]) && (id == remote.InCluster || (b.dependsOn(name, id.Namespace) && b.before.Permits(name.Namespace, id)))
	})
}

func describeFate(leftover model.Leftover) string {
	switch leftover.Fate {
	case "":
		return "none to delete"
	case model.Pending:
		return "to be deleted"
	}
	return fmt.Sprintf("%s as %s", leftover.Fate, leftover.Cause)
}

// shownOn returns the sources in the plan that reach a cluster, or would were they not paused.
func (b *statusBuilder) shownOn(world *routing.World, id remote.ID) sets.Set[model.Key] {
	names := sets.New[model.Key]()
	for _, src := range slices.Concat(world.Reaching(id), world.Suspended(id)) {
		if b.shows(src.Name, id) && !world.IsDrained(id) {
			names.Insert(src.Name)
		}
	}
	return names
}

// problemOf says why nothing would be written on a cluster, or returns nil.
func problemOf(cluster *remote.Cluster, record *records.Record) *model.Problem {
	recorded := &model.Problem{Reason: record.Reason, Message: record.Message}
	switch gate := routing.Gate(cluster); {
	case gate != nil && gate.Reason != record.Reason:
		return gate
	case gate != nil || !ptr.Deref(record.Reachable, true) || (record.Reason == api.ReasonClusterNotReady && record.Reachable == nil):
		return recorded
	}
	return nil
}

// addTargets adds what the sources that reach a cluster wait for there.
func (b *statusBuilder) addTargets(id remote.ID, record *records.Record) {
	for _, src := range b.after.Reaching(id) {
		if !b.shows(src.Name, id) {
			continue
		}
		cluster := b.after.Clusters[id]
		if problem := problemOf(cluster, record); problem != nil {
			b.wait(src.Name, id.String(), model.Key{}, problem)
			continue
		}
		for _, namespace := range src.Spec.Namespaces.Names {
			if problem := b.after.OutOfReach(src, cluster, namespace); problem != nil {
				b.wait(src.Name, id.String(), model.Key{Namespace: namespace, Name: src.Spec.CopyName}, problem)
			}
		}
	}
}
