// Package survey inspects many clusters at once, for the commands plan and prune, and says which could not be seen in full.
package survey

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/secret-courier/secret-courier/pkg/internal/cluster/apply"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/command/inspect"
	"github.com/secret-courier/secret-courier/pkg/internal/command/register"
	"github.com/secret-courier/secret-courier/pkg/internal/ledger"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/report/metrics"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// Parallel is how many clusters are inspected at once. It is large, because a dead cluster holds its place for a whole request timeout.
const Parallel = 128

// Survey says how to inspect clusters.
type Survey struct {
	Access cache.Access
	// Hub confirms each deletion that is asked of an inspection.
	Hub apply.Hub
	// Sight says what the caller could not read on the hub.
	Sight inspect.Sight
	// Search names the namespaces to try on a cluster that may not be listed in full. See LikelyNamespaces.
	Search func(remote.ID) []string
	// Thorough is reconcile.Input.Thorough.
	Thorough bool
	// Progress, unless nil, is told how many of the clusters have been read. It is never called twice at once.
	Progress func(read, all int)
}

// LikelyNamespaces returns where to look for copies on a cluster that may not be listed in full, the likeliest namespace first.
// The given namespaces come right after those to which the cluster's account is confined.
func LikelyNamespaces(controller *controllerinfo.Info, world *routing.World, first ...string) func(remote.ID) []string {
	used := inspect.UsedNamespaces(world)
	return func(id remote.ID) []string {
		likely := slices.Concat(register.ConfinedTo(world.Clusters[id]), first)
		for _, removal := range controller.Removals[id.String()] {
			likely = append(likely, removal.Namespaces...)
			for _, name := range removal.Sources {
				likely = append(likely, model.ParseKey(name).Namespace)
			}
		}
		return slices.Concat(likely, []string{id.Namespace}, used)
	}
}

// Inspect returns an inspection for each cluster, in their order. The caller must call release, which closes the connections.
func (s Survey) Inspect(ctx context.Context, world *routing.World, ids []remote.ID) (_ []*inspect.Inspection, release func(), _ error) {
	inspections, release, err := s.inspectOnce(ctx, world, ids)
	if err != nil {
		return nil, nil, err
	}
	// One cluster may show that a new namespace in a source is no typo. The controller would then
	// stop holding that source's copies on all the others, so those have to be inspected again.
	sound := inspect.SoundEdits(world, inspections)
	if len(sound) == 0 {
		return inspections, release, nil
	}
	release()
	snapshot := world.Snapshot
	snapshot.Ledger = ledger.Accept(snapshot.Ledger, sound...)
	return s.inspectOnce(ctx, routing.NewWorld(snapshot, world.Policy, world.Install, world), ids)
}

func (s Survey) inspectOnce(ctx context.Context, world *routing.World, ids []remote.ID) (_ []*inspect.Inspection, release func(), _ error) {
	// Only so many stay connected, or a large fleet would run us out of sockets.
	pool, err := cache.NewPool(cache.Options{Access: s.Access, ListInterval: time.Hour, ClientCacheSize: Parallel}, metrics.NewActivity(nil))
	if err != nil {
		return nil, nil, err
	}
	inspections, caches := make([]*inspect.Inspection, len(ids)), make([]*cache.Cache, len(ids))
	oneRead := s.count(len(ids))
	var group errgroup.Group
	group.SetLimit(Parallel)
	for i, id := range ids {
		group.Go(func() error {
			defer oneRead()
			changed := make(chan struct{}, 1)
			caches[i] = pool.NewCache(ctx, world.Clusters[id], world.Policy, cache.Signal(changed))
			inspector := &inspect.Inspector{Cache: caches[i], Applier: apply.New(s.Hub), Changed: changed, Sight: s.Sight, Thorough: s.Thorough}
			inspector.Search = func() []string { return s.Search(id) }
			inspections[i] = inspector.Inspect(ctx, func() *routing.World { return world })
			if len(inspections[i].Leftovers) == 0 || inspections[i].Problem != nil {
				caches[i].Close() // There is nothing to delete, so the connection is not needed again.
			}
			caches[i].Idle()
			return nil
		})
	}
	_ = group.Wait() // An inspection carries its own problem.
	return inspections, func() {
		for _, open := range caches {
			open.Close()
		}
	}, nil
}

// count reports that no cluster has been read yet, and returns the function that reports each one.
func (s Survey) count(all int) (oneRead func()) {
	if s.Progress == nil {
		return func() {}
	}
	var mu sync.Mutex
	read := 0
	s.Progress(read, all)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		read++
		s.Progress(read, all)
	}
}
