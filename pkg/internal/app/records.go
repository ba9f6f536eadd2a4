package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/remote"
)

// This file answers the ledger's questions from the records of the whole fleet. It asks seldom, so they are listed each time.

func (p *pipeline) readRecords(ctx context.Context) (map[remote.ID]*records.Record, error) {
	return p.records.Read(ctx, p.scope.Namespaces(), "")
}

// hidingClusters returns the forbidden namespaces that had clusters, sorted. The ledger names those that the last pipeline knew, and the others have records by now.
func (p *pipeline) hidingClusters(ctx context.Context) ([]string, error) {
	if len(p.scope.Forbidden) == 0 {
		return nil, nil
	}
	stored, err := p.records.Read(ctx, []string{p.options.Namespace}, "")
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list the ClusterDelivery objects: %w", err)
	}
	hiding := sets.New[string]()
	for id := range sets.KeySet(stored).Union(sets.KeySet(p.ledger.Unseen())) {
		if p.scope.Forbidden[id.Namespace] != "" {
			hiding.Insert(id.Namespace)
		}
	}
	return sets.List(hiding), nil
}

// awaitForgotten returns errScopeChanged once somebody has forgotten every cluster of a forbidden namespace, so that rollouts stop waiting for those.
func (p *pipeline) awaitForgotten(ctx context.Context) error {
	// A dry run stores no ledger, so its next pipeline would find the same clusters again.
	for !p.options.Fleet.DryRun && len(p.scope.HidingClusters) > 0 && kube.Sleep(ctx, scopeInterval) {
		if hiding, err := p.hidingClusters(ctx); err == nil && len(hiding) < len(p.scope.HidingClusters) {
			return errScopeChanged
		}
	}
	return nil
}

// recordedSources returns the sources that the ClusterDelivery objects mention, apart from those of another
// install. It returns none if their CRD is missing, or they may not be listed.
func (p *pipeline) recordedSources(ctx context.Context) ([]model.Key, error) {
	stored, err := p.readRecords(ctx)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("list the ClusterDelivery objects: %w", err)
	}
	names := map[model.Key]bool{}
	for _, record := range stored {
		for _, group := range record.Groups {
			if group.Cause != string(model.CauseOtherInstall) {
				names[model.ParseKey(group.Source)] = true
			}
		}
	}
	return slices.Collect(maps.Keys(names)), nil
}

// readHoldings returns a function that says whether any cluster may hold a copy of a source. It fails if
// a registered cluster has no record, since that cluster may hold anything.
func (p *pipeline) readHoldings(ctx context.Context) (func(model.Key) bool, error) {
	stored, err := p.readRecords(ctx)
	if err != nil {
		return nil, err
	}
	world := p.world.Load()
	if world == nil || len(world.UnknownKinds) > 0 {
		return nil, errors.New("not every cluster is known")
	}
	for id := range world.Clusters {
		if id != remote.InCluster && stored[id] == nil {
			return nil, fmt.Errorf("cluster %s has no record", id)
		}
	}
	return records.MayHold(slices.Collect(maps.Values(stored))...), nil
}

// readStranded returns a function that says whether a cluster that is no longer registered may hold a copy of a
// source. It counts such a cluster even if its record does not say Deregistered yet.
func (p *pipeline) readStranded(ctx context.Context) (func(model.Key) bool, error) {
	stored, err := p.readRecords(ctx)
	if err != nil {
		return nil, err
	}
	registered := p.world.Load().Clusters
	maps.DeleteFunc(stored, func(id remote.ID, _ *records.Record) bool { return registered[id] != nil })
	return records.MayHold(slices.Collect(maps.Values(stored))...), nil
}
