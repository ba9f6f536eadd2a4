// Package prune is the command prune: it lists the copies that the controller holds or keeps, and deletes those that it is told to.
package prune

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/command/inspect"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/survey"
	"github.com/secret-courier/secret-courier/pkg/internal/hub"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// Options say what to prune.
type Options struct {
	// Cluster is the only one to look at, as NAME or NAMESPACE/NAME, or is empty for all.
	Cluster string
	// Source, unless nil, is the source whose leftovers are taken, whatever holds or keeps them.
	Source *types.NamespacedName
	// Delete is --yes. Without it, nothing is written.
	Delete bool
	Access cache.Access
	// Progress is survey.Survey.Progress.
	Progress func(read, all int)
}

// Run returns an error unless all that was asked for is known to be done. Its result is never nil, and has what was found until then.
func Run(ctx context.Context, h *lookup.Hub, options Options) (*Result, error) {
	result := NewResult()
	controller, err := h.Controller(ctx)
	if err != nil {
		return result, err
	}
	view, err := h.View(ctx, controller, "")
	if err != nil {
		return result, err
	}
	if err := view.UnknownMeanings(); err != nil {
		return result, err
	}
	world, _ := view.WithInputs(ctx, routing.NewWorld(view.Snapshot, controller.Policy(), controller.Identity(), nil), hub.Drafts{})
	ids := slices.SortedFunc(maps.Keys(world.Clusters), model.CompareIDs)
	if options.Cluster != "" {
		id, err := lookup.ResolveShownCluster(options.Cluster, ids, world.Clusters)
		if err != nil {
			return result, view.ExplainMiss(err)
		}
		ids = []remote.ID{id}
	}
	var first []string
	if options.Source != nil {
		first = []string{options.Source.Namespace}
	}
	clusters := survey.Survey{Access: options.Access, Hub: view.Hub, Search: survey.LikelyNamespaces(controller, world, first...), Thorough: true, Progress: options.Progress}
	inspections, release, err := clusters.Inspect(ctx, world, ids)
	if err != nil {
		return result, err
	}
	defer release()

	options.prune(inspections, len(world.UnknownKinds) > 0, result)
	v := &verdict{Options: options, world: world, result: result, wanted: map[types.UID]bool{}}
	for _, inspection := range inspections {
		v.addCluster(inspection, controller.Removals[inspection.Cluster.ID.String()])
	}
	if options.Cluster == "" || world.UsesConfigMaps {
		// A hub without the CRD has no record of a deregistered cluster.
		stored, err := h.Records(ctx)
		if err != nil && !errors.Is(err, lookup.ErrNoRecordCRD) {
			return result, err
		}
		v.addHiddenConfigMaps(inspections, stored)
		if options.Cluster == "" {
			v.addDeregistered(stored)
		}
	}
	return result, view.ExplainMiss(v.conclude())
}

// prune deletes the candidates that may be deleted, if that was asked for, and adds every candidate to the result.
func (o Options) prune(inspections []*inspect.Inspection, hasUnknownKinds bool, result *Result) {
	reports := make([]reconcile.Report, len(inspections))
	for i, inspection := range inspections {
		reports[i] = inspection.Report
	}
	all := candidates(reports, o.Source, hasUnknownKinds)
	var clusters errgroup.Group
	clusters.SetLimit(survey.Parallel / 8) // Each deletion is also a request to the hub, which confirms it.
	for i, inspection := range inspections {
		clusters.Go(func() error {
			for _, c := range all[i] {
				if o.Delete && c.deletable {
					c.failure = inspection.Delete(c.Leftover, o.Source != nil)
				}
			}
			return nil
		})
	}
	_ = clusters.Wait() // Each candidate carries its own failure.
	for i, inspection := range inspections {
		for _, c := range all[i] {
			result.add(inspection.Cluster.ID, c, o.Delete)
		}
	}
}
