// Package status turns the workers' reports into SecretDelivery objects, events,
// metrics and the controller's ConfigMap.
//
// Reports only change a Board in memory. Writers look at it in their own time,
// so the load on the hub follows the number of sources, not of clusters.
package status

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/remote"
)

// Board holds the latest report of every cluster.
type Board struct {
	sourcesChanged  chan struct{}
	removalsChanged chan struct{}

	mu       sync.Mutex
	world    *plan.World
	clusters map[remote.ID]*clusterState
	// removals start from what an earlier run published, since a cluster may stay out of sight.
	removals map[remote.ID][]Removal
	dirty    map[types.NamespacedName]bool
	// latest has each source's status as it was last made known.
	latest map[types.NamespacedName]*api.SecretDeliveryStatus
	// firstWorld is when the hub had been read.
	firstWorld time.Time
}

type clusterState struct {
	problem *plan.Problem
	tallies map[types.NamespacedName]tally
}

// NewBoard returns an empty board.
func NewBoard() *Board {
	return &Board{
		sourcesChanged: make(chan struct{}, 1), removalsChanged: make(chan struct{}, 1),
		clusters: map[remote.ID]*clusterState{}, removals: map[remote.ID][]Removal{},
		dirty: map[types.NamespacedName]bool{}, latest: map[types.NamespacedName]*api.SecretDeliveryStatus{},
	}
}

// SetWorld must be called with a world before any report about it.
func (b *Board) SetWorld(world *plan.World) {
	b.mu.Lock()
	defer b.mu.Unlock()
	previous := b.world
	if b.world = world; previous == nil {
		previous, b.firstWorld = &plan.World{}, time.Now()
	}
	for name := range previous.Routes {
		if world.Routes[name] == nil {
			b.dirty[name] = true
		}
	}
	for name, route := range world.Routes {
		if previous.Routes[name] != route {
			b.dirty[name] = true
		}
	}
	if previous.ClustersVersion != world.ClustersVersion {
		maps.DeleteFunc(b.clusters, func(id remote.ID, _ *clusterState) bool { return world.Clusters[id] == nil })
		maps.DeleteFunc(b.removals, func(id remote.ID, _ []Removal) bool { return world.Clusters[id] == nil })
	}
	signal(b.sourcesChanged)
	signal(b.removalsChanged)
}

// Report records how a cluster stands. It is safe for concurrent use, and does not block.
func (b *Board) Report(report plan.Report) {
	id, state := report.Cluster.ID, &clusterState{problem: report.Problem, tallies: tallies(report)}
	removals := Removals(report.Leftovers)

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.world.Clusters[id] == nil {
		return
	}
	before := b.clusters[id]
	b.clusters[id] = state
	for _, src := range b.world.Reaching(id) {
		if before == nil || !sameProblem(before.problem, state.problem) || !before.tallies[src.Name].equal(state.tallies[src.Name]) {
			b.dirty[src.Name] = true
			signal(b.sourcesChanged)
		}
	}
	if report.Seen && !slices.EqualFunc(removals, b.removals[id], Removal.equal) {
		if b.removals[id] = removals; len(removals) == 0 {
			delete(b.removals, id)
		}
		signal(b.removalsChanged)
	}
}

func (b *Board) touch(names ...types.NamespacedName) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range names {
		b.dirty[name] = true
	}
	signal(b.sourcesChanged)
}

// takeDirty returns nothing before the first world: until then, every source would look gone.
func (b *Board) takeDirty() map[types.NamespacedName]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.world == nil {
		return nil
	}
	dirty := b.dirty
	b.dirty = map[types.NamespacedName]bool{}
	return dirty
}

func sameProblem(a, b *plan.Problem) bool { return a == b || (a != nil && b != nil && *a == *b) }

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// known returns the sources whose status has been made.
func (b *Board) known() []types.NamespacedName {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.latest))
}

func (b *Board) setLatest(name types.NamespacedName, status *api.SecretDeliveryStatus) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest[name] = status; status == nil {
		delete(b.latest, name)
	}
}
