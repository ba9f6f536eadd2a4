package app

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/tools/record"
	exported "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/secret-courier/secret-courier/pkg/internal/bundles"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/fleet"
	"github.com/secret-courier/secret-courier/pkg/internal/hub"
	"github.com/secret-courier/secret-courier/pkg/internal/ledger"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/pkg/internal/rollout"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// pipeline turns the hub into worlds, and hands each to the two jobs that a replica can have:
// delivering to a share of the clusters (delivery.go), and writing the outputs about all of them (outputs.go).
//
// Without shards a replica has both jobs for good, and its one share is every cluster. With shards they come and go with their Leases.
type pipeline struct {
	*replica
	scope    model.Scope
	view     *hub.Hub
	ledger   *ledger.Keeper
	rollouts *rollout.Runner
	bundles  *bundles.Keeper
	events   record.EventRecorder
	limits   fleet.Limits
	statuses status.Deliveries
	records  records.Client
	// recordWrites limits the writes of ClusterDelivery objects, over all of this replica's shares.
	recordWrites *semaphore.Weighted
	// earlier is what the controller's ConfigMap said when the pipeline began. gaps are the periods
	// in which nobody is known to have renewed the controller's Lease.
	earlier *controllerinfo.Info
	gaps    []model.Gap

	world atomic.Pointer[routing.World]
	// outputs is nil while another replica writes them.
	outputs atomic.Pointer[outputs]

	// mu is held while a world is handed out, so that a job which begins meanwhile gets each world once, and in order.
	mu         sync.Mutex
	deliveries []*delivery
}

var errScopeChanged = errors.New("the scope has changed")

// runPipeline builds a pipeline and runs it. It returns when ctx ends, a job fails, the scope changes, or the hub's etcd is found to have been restored.
func (r *replica) runPipeline(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	p, err := r.newPipeline(ctx)
	if err != nil {
		return err
	}
	defer p.startEvents(ctx).Shutdown()
	collector := status.Collector{
		Fleet: p.fleetMetrics, Credentials: p.credentials, HubRead: func() bool { return p.world.Load() != nil },
		HubReachable: p.view.Reachable, Scope: p.scope,
	}
	if err := exported.Registry.Register(collector); err != nil {
		return err
	}
	defer exported.Registry.Unregister(collector)

	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		if !r.scopes.awaitChange(ctx) {
			return nil
		}
		// A restore may be what has changed the rights. The view then ends with what the next one has to know.
		_ = p.view.ConfirmHistory(ctx)
		return errScopeChanged
	})
	tasks.Go(func() error { return p.awaitForgotten(ctx) })
	restore := p.view.Run(ctx, func(snapshot routing.Snapshot) {
		isFirst := p.world.Load() == nil
		p.setWorld(p.newWorld(snapshot))
		if isFirst {
			logr.FromContextOrDiscard(ctx).Info("Read the hub", "sources", len(snapshot.Sources), "clusters", len(snapshot.Clusters)-1)
			tasks.Go(func() error { p.rollouts.Run(ctx); return nil })
			tasks.Go(func() error { p.ledger.Follow(ctx); return nil })
			tasks.Go(func() error { p.bundles.Follow(ctx); return nil })
			tasks.Go(func() error { return p.runJobs(ctx) })
		}
	})
	stop()
	err = tasks.Wait()
	// The jobs read this, so it changes only once they have stopped.
	if errors.Is(err, errScopeChanged) && p.world.Load() != nil {
		r.restore = nil // The ledger has what an earlier restore has lost. A source that has been deleted since must not count as lost.
	}
	r.restore = cmp.Or(restore, r.restore)
	return err
}

// newPipeline reads what earlier runs have left on the hub. It starts nothing.
func (r *replica) newPipeline(ctx context.Context) (_ *pipeline, err error) {
	p := &pipeline{replica: r, scope: r.scopes.scope, recordWrites: records.NewTurns()}
	if p.statuses, err = status.NewDeliveries(r.client); err != nil {
		return nil, err
	}
	if p.records, err = records.NewClient(r.client); err != nil {
		return nil, err
	}
	if p.limits, err = fleet.NewLimits(r.options.Fleet, r.activity); err != nil {
		return nil, err
	}
	if p.earlier, err = controllerinfo.Load(ctx, r.client.Core, r.options.Namespace); err != nil {
		return nil, err
	}
	isShared := r.options.Shards > 1
	p.ledger, err = ledger.Open(ctx, ledger.Options{
		Client: r.client.Core, Namespace: r.options.Namespace, Earlier: p.earlier, Shared: isShared,
		Recorded: p.recordedSources, Changed: func() { p.view.Republish() },
	})
	if err != nil {
		return nil, err
	}
	if p.scope.HidingClusters, err = p.hidingClusters(ctx); err != nil {
		return nil, err
	}
	if p.view, err = r.newHub(ctx, p.scope, p.ledger.Contents().Ledger); err != nil {
		return nil, err
	}
	if p.gaps, err = r.gaps(ctx); err != nil {
		return nil, err
	}
	if p.bundles, err = bundles.Open(ctx, r.client, r.options.Namespace, p.view.Republish); err != nil {
		return nil, err
	}
	p.rollouts = rollout.NewRunner(rollout.Options{
		Store: rollout.NewStore(r.client, r.options.Namespace), DryRun: r.options.Fleet.DryRun, Shared: isShared,
		ConfirmGone: p.view.ConfirmGone, Changed: p.view.Republish,
		Announce: func(src *source.Source, step rollout.Event) {
			r.activity.RolloutSteps.WithLabelValues(step.Reason).Inc()
			status.AnnounceStep(logr.FromContextOrDiscard(ctx), p.events, src, step)
		},
	})
	return p, p.rollouts.Load(ctx)
}

// runJobs runs this replica's jobs, and returns once ctx has ended and they have stopped. The pipeline must have a world.
func (p *pipeline) runJobs(ctx context.Context) error {
	if p.options.Shards > 1 {
		p.runShards(ctx)
		return nil
	}
	out := p.newOutputs(ctx, p.earlier)
	p.setOutputs(out)
	jobs, ctx := errgroup.WithContext(ctx)
	jobs.Go(func() error { return p.writeOutputs(ctx, out) })
	jobs.Go(func() error {
		return p.deliver(ctx, share{
			earlier: p.earlier, stopped: p.stopped, deletions: p.ledger.Contents().Deletions, mayWrite: p.options.Fleet.Access.Client.MayWrite,
			publish: func(id remote.ID, state *model.ClusterState) {
				out.states.Set(id, state)
				if state != nil {
					// The breaker must go on counting the recent deletions after a restart. With shards, the shard's report stores them. Here the ledger does.
					p.ledger.SetDeletions(id, state.Deletions)
				}
			},
		})
	})
	return jobs.Wait()
}

// newWorld adds to a snapshot what the controller itself has stored, and routes its sources.
func (p *pipeline) newWorld(snapshot routing.Snapshot) *routing.World {
	snapshot.Rollouts, snapshot.LastListed, snapshot.Gaps = p.rollouts.Rollouts(), p.earlier.Inventories, p.gaps
	snapshot.Overlaps, snapshot.PreviewOverlaps = p.bundles.Overlaps(), p.options.Fleet.DryRun
	snapshot.KeepUnlistedPauses()
	p.ledger.Complete(&snapshot)
	return routing.NewWorld(snapshot, p.options.Policy, p.install, p.world.Load())
}

// setWorld is the only place from which a world is handed out. The view of the hub, the ledger, the rollouts and the bundles may each ask for a new snapshot in response.
// The deliveries come last, since only their workers make states, and a state must not arrive before the world that it is about.
func (p *pipeline) setWorld(world *routing.World) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.view.WantInputs(world.WantedInputs())
	p.ledger.SetWorld(world)
	p.rollouts.SetWorld(world)
	p.bundles.SetWorld(world)
	if out := p.outputs.Load(); out != nil {
		out.states.SetWorld(world)
	}
	for _, d := range p.deliveries {
		d.setWorld(world)
	}
	p.world.Store(world)
}

// setOutputs gives the outputs the current world, and has each later one handed to them. Call it with nil once another replica may write them.
func (p *pipeline) setOutputs(out *outputs) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if out != nil {
		out.states.SetWorld(p.world.Load())
	}
	p.outputs.Store(out)
}

func (p *pipeline) addDelivery(d *delivery) {
	p.mu.Lock()
	defer p.mu.Unlock()
	d.setWorld(p.world.Load())
	p.deliveries = append(p.deliveries, d)
}

func (p *pipeline) removeDelivery(d *delivery) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deliveries = slices.DeleteFunc(p.deliveries, func(other *delivery) bool { return other == d })
}
