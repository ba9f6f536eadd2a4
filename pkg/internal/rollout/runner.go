package rollout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
	"github.com/secret-courier/secret-courier/remote"
	"github.com/secret-courier/secret-courier/remote/conn"
)

const (
	parallelSources = 4
	// batchDelay lets the reports of a wave arrive before they are counted.
	batchDelay = 20 * time.Millisecond
)

// Options connect a Runner.
type Options struct {
	Store *Store
	// DryRun previews each rollout's next step, and stores nothing.
	DryRun bool
	// ConfirmGone asks the hub about an optional input that a new version would lack.
	ConfirmGone func(context.Context, types.NamespacedName) error

	// Changed says that Rollouts has, so that a new world is needed.
	Changed func()
	// Observed is given the progress of a rollout as it stands in that world.
	Observed func(plan.Key, *plan.Rollout, Progress)
	Announce func(*source.Source, Event)
}

// Runner is the controller of all rollouts.
type Runner struct {
	Options
	queue workqueue.TypedDelayingInterface[plan.Key]

	mu      sync.Mutex
	world   *plan.World
	reports map[remote.ID]report
	// batched has the sources that are due within batchDelay.
	batched map[plan.Key]bool
	sources map[plan.Key]*memory
	// published is replaced, and never changed.
	published map[plan.Key]*plan.Rollout
}

// report is what a rollout needs of a cluster's.
type report struct {
	problem *plan.Problem
	health  map[plan.Key]plan.Health
	// unknown has the sources of which it keeps a version that the hub has lost.
	unknown map[plan.Key]bool
}

// NewRunner returns one that does nothing before Run.
func NewRunner(options Options) *Runner {
	return &Runner{
		Options: options, queue: workqueue.NewTypedDelayingQueue[plan.Key](),
		reports: map[remote.ID]report{}, batched: map[plan.Key]bool{}, sources: map[plan.Key]*memory{},
	}
}

// Rollouts is for the next snapshot.
func (r *Runner) Rollouts() map[plan.Key]*plan.Rollout {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.published
}

// SetWorld must be called with a world before any report about it.
func (r *Runner) SetWorld(world *plan.World) {
	r.mu.Lock()
	defer r.mu.Unlock()
	previous := cmp.Or(r.world, &plan.World{})
	r.world = world
	for name, route := range world.Routes {
		if route != previous.Routes[name] && (route.Waves != nil || route.Staged != nil || r.sources[name] != nil) {
			r.queue.Add(name)
		}
	}
	for name := range r.sources {
		if world.Routes[name] == nil {
			r.queue.Add(name)
		}
	}
	if previous.ClustersVersion != world.ClustersVersion {
		maps.DeleteFunc(r.reports, func(id remote.ID, _ report) bool {
			now, before := world.Clusters[id], previous.Clusters[id]
			return now == nil || before == nil || plan.LifecycleUID(now) != plan.LifecycleUID(before)
		})
	}
}

// Report records how a cluster stands. It is safe for concurrent use.
func (r *Runner) Report(from plan.Report) {
	now := report{problem: from.Problem, health: from.Health}
	for _, outcome := range from.Outcomes {
		if outcome.Problem == plan.UnknownVersion {
			lazymap.Put(&now.unknown, outcome.Source.Name, true)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reports[from.Cluster.ID] = now
	for _, src := range r.world.Reaching(from.Cluster.ID) {
		if src.Pin.Trial() != "" && !r.batched[src.Name] {
			r.batched[src.Name] = true
			r.queue.AddAfter(src.Name, batchDelay)
		}
	}
}

// observe copies what the clusters have said about a source.
func (r *Runner) observe(name plan.Key, clusters []remote.ID) (health map[remote.ID]plan.Health, holdsUnknown bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	health = make(map[remote.ID]plan.Health, len(clusters))
	for _, id := range clusters {
		said := r.reports[id]
		health[id], holdsUnknown = said.health[name], holdsUnknown || said.unknown[name]
		// A problem that is only pending is ours, and no reason to go on without the cluster.
		if said.problem != nil && said.problem.Reason != api.ReasonPending {
			health[id] = plan.Health{Verdict: plan.Skipped, Why: said.problem}
		}
	}
	return health, holdsUnknown
}

// Run works until ctx ends. It must come after the first SetWorld.
func (r *Runner) Run(ctx context.Context) {
	log := logr.FromContextOrDiscard(ctx).WithValues("resource", "stored versions")
	var workers sync.WaitGroup
	defer workers.Wait()
	defer r.queue.ShutDown()
	// Before the first list, every version would look lost.
	start := sync.OnceFunc(func() {
		for range parallelSources {
			workers.Go(func() { r.work(ctx) })
		}
	})
	r.Store.mirror.Changed = r.versionChanged
	failing := false
	r.Store.mirror.Follow(logr.NewContext(ctx, log), r.Store.feed(), func(err error) {
		if err == nil {
			start()
		} else if !failing && !errors.Is(err, conn.ErrWatchFailed) {
			log.Error(err, "Cannot list the stored versions of rollouts; retrying")
		}
		failing = err != nil
	})
}

// versionChanged enqueues every source if it cannot tell whose the version is, as after a list.
func (r *Runner) versionChanged(name types.NamespacedName) {
	if of, known := r.Store.index.source(name); known {
		r.queue.Add(of)
		return
	}
	for _, v := range r.Store.mirror.Items() {
		r.queue.Add(v.source)
	}
	for name := range r.Rollouts() {
		r.queue.Add(name)
	}
}

func (r *Runner) work(ctx context.Context) {
	for name, closed := r.queue.Get(); !closed && ctx.Err() == nil; name, closed = r.queue.Get() {
		r.mu.Lock()
		delete(r.batched, name)
		if r.sources[name] == nil {
			r.sources[name] = &memory{}
		}
		s := &step{Runner: r, memory: r.sources[name], name: name, world: r.world, now: time.Now()}
		r.mu.Unlock()
		if at := s.run(ctx); !at.IsZero() {
			r.queue.AddAfter(name, time.Until(at))
		}
		r.queue.Done(name)
	}
}

// publish takes nil to forget the source.
func (r *Runner) publish(name plan.Key, rollout *plan.Rollout) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if rollout == nil {
		delete(r.sources, name)
	}
	if r.published[name] == rollout {
		return
	}
	all := make(map[plan.Key]*plan.Rollout, len(r.published)+1)
	maps.Copy(all, r.published)
	all[name] = rollout
	if rollout == nil {
		delete(all, name)
	}
	r.published = all
	r.Changed()
}
