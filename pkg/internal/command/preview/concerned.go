package preview

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/inspect"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// A plan connects only to the clusters that it is about. A source may have a copy on a cluster that it
// no longer selects, but a running controller names each such cluster in its ConfigMap. That takes
// a moment, in which --strict must not pass, so it goes by the clusters' records too.

// concernedClusters returns the clusters on which a plan may have something to show. It returns nil if that could be any.
func concernedClusters(ctx context.Context, b *builder, applied *overlay, hasManifests bool, options Options) sets.Set[remote.ID] {
	concerned, hub := applied.affected.Clone(), applied.hub
	switch {
	case hasManifests && len(applied.sources) == 0:
		return concerned
	case (options.AllNamespaces && !hasManifests) || !hub.liveness.IsConfirmed() || hub.liveness.Outage() != "" || hub.controller.UnlistedClusters > 0:
		return nil
	}
	present := hub.view.Snapshot
	present.Sources = maps.Clone(present.Sources)
	maps.DeleteFunc(present.Sources, func(name model.Key, _ *source.Source) bool { return !b.asked(name) })
	for _, world := range []*routing.World{b.world, routing.NewWorld(present, b.world.Policy, b.world.Install, nil)} {
		for name, route := range world.Routes {
			if b.asked(name) {
				concerned.Insert(route.Concerned()...)
			}
		}
	}
	for id, removals := range hub.controller.RemovalsByCluster() {
		if slices.ContainsFunc(removals, func(removal model.Removal) bool { return removal.MayBeOf(b.asked) }) {
			concerned.Insert(id)
		}
	}
	if !options.Strict {
		return concerned
	}
	stored, err := hub.Records(ctx)
	if err != nil || stored.OnlyIn != nil {
		return nil
	}
	for id, record := range stored.ByID {
		if record.Omitted > 0 || slices.ContainsFunc(record.Groups, func(group api.TargetGroup) bool { return b.asked(model.ParseKey(group.Source)) }) {
			concerned.Insert(id)
		}
	}
	return concerned
}

// chooseClusters returns the clusters to connect to. For those that matter but must not be connected to, it returns inspections that say why.
func chooseClusters(b *builder, applied *overlay, concerned sets.Set[remote.ID]) (ids []remote.ID, unusable []*inspect.Inspection) {
	for _, id := range slices.SortedFunc(maps.Keys(b.world.Clusters), model.CompareIDs) {
		switch problem := applied.unusable[id]; {
		case concerned != nil && !concerned.Has(id):
		case problem == nil:
			ids = append(ids, id)
		case applied.affected.Has(id) || slices.ContainsFunc(b.world.Reaching(id), b.isAsked):
			unusable = append(unusable, &inspect.Inspection{Report: reconcile.Report{Cluster: b.world.Clusters[id], Problem: problem}})
		}
	}
	return ids, unusable
}
