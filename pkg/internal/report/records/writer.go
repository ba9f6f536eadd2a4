package records

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/record"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/writer"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/certificate"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

const (
	parallelWrites = 2
	// batchDelay is how long a record waits to be built, so that the states that follow one change can arrive, and most deliveries can end.
	batchDelay = 500 * time.Millisecond
	// newTargetsDelay replaces batchDelay for a record that gains targets. It is shorter, since a
	// copy that a crash leaves unrecorded could be missed by a removal.
	newTargetsDelay = 100 * time.Millisecond
	// firstStateDelay is how long a new cluster's record waits for the first state. That saves a write if the cluster answers promptly.
	firstStateDelay = 2 * time.Second
	// While more than backlog records are due, a change on the hub stops their writes for yieldTime, though for at most half of the time.
	backlog   = 50
	yieldTime = 2 * time.Second
	// flushTimeout is how long a shutdown waits for the records that are behind.
	flushTimeout = 3 * time.Second
)

// Options connect a Writer to the rest of the controller.
type Options struct {
	Store Store
	// Has reports whether a cluster's record is this writer's.
	Has    func(remote.ID) bool
	Events record.EventRecorder
	Log    logr.Logger
	// RecordedVersions returns the recordedResourceVersion of each stored SecretDelivery.
	RecordedVersions func(context.Context) map[model.Key]string
	// Stopped is the last time at which the previous run is known to have lasted, or zero.
	Stopped time.Time
	// Unseen returns the clusters that were registered when the previous run ended, and have not been since. It may be nil.
	Unseen func() map[remote.ID]api.RegistrationReference
	// WasRegistered reports whether the previous run knew a cluster. It may be nil.
	WasRegistered func(remote.ID) bool
	// Recall gives a cluster's worker what the previous run saw there. A new state must follow.
	Recall func(remote.ID, model.RecordedCopies)
	// Publish is given each state with its Recorded filled in, and is given it again when Recorded changes.
	// It is given nil for a cluster that has gone. It is called under the writer's lock, so that they come in order.
	Publish func(remote.ID, *model.ClusterState)
}

// Writer keeps the records up to date, and passes the states on. Its inputs only change memory, so no worker ever waits for the hub.
type Writer struct {
	options Options
	writer  *writer.Writer[remote.ID, *api.ClusterDelivery]

	// mu guards the rest, and the entries.
	mu         sync.Mutex
	yieldUntil time.Time
	world      *routing.World
	clusters   map[remote.ID]entry
	// withInvalid has the clusters whose record keeps the targets of an invalid source.
	withInvalid map[remote.ID]bool
}

// entry is what a Writer knows about one cluster. What it points to is immutable.
type entry struct {
	// state is the one to build the record from. It is nil until there is one that is whole, and that knows what was recalled.
	state   *model.ClusterState
	stateAt time.Time
	// latest is the last state, even a partial one. recorded has the versions for which the
	// stored record is correct. Publish is given the two together.
	latest   *model.ClusterState
	recorded recorded
	// stored is the record of the previous run, until a build has taken it.
	stored *Record
	// awaited is set while stored waits for its cluster: for its kind to be listed, or for it to be registered again.
	awaited bool
	// onHub is set once stored, the record of a deregistered cluster, is known to have been written.
	onHub bool
	// departure is set from when the cluster's registration goes until an update has dealt with that.
	departure *departure
	memory
}

// memory passes from one update of a cluster's record to the next.
type memory struct {
	history
	credentialsVersion string
	byToken            bool
	certificates       []certificate.Expiry
	token              tokenLife
	fingerprints       []string
	// invalid has the resourceVersion of each invalid source whose targets the record has kept. No state follows when one of them changes.
	invalid map[model.Key]string
	// warnings are the warnings about the registrations of checked, which is the cluster as it was last examined.
	checked  *remote.Cluster
	warnings []string
}

// NewWriter returns a writer that knows no cluster.
func NewWriter(options Options) *Writer {
	w := &Writer{options: options, clusters: map[remote.ID]entry{}}
	w.writer = writer.New(writer.Options[remote.ID, *api.ClusterDelivery]{
		Name: "clusterdelivery", Follow: options.Store.follow, Found: w.resume, Keys: w.knownClusters, DelayAfterList: firstStateDelay,
		Write: w.write, Workers: parallelWrites, Failure: "Cannot write a ClusterDelivery; retrying", KeyName: "cluster", Flush: flushTimeout,
	})
	return w
}

// SetWorld schedules an update of the record of each cluster whose registrations have changed, come or gone.
func (w *Writer) SetWorld(world *routing.World) {
	w.mu.Lock()
	defer w.mu.Unlock()
	previous := w.world
	w.world = world
	if now := time.Now(); previous != nil && now.After(w.yieldUntil.Add(yieldTime)) {
		w.yieldUntil = now.Add(yieldTime)
	}
	for id := range w.withInvalid {
		if hasChanged(w.clusters[id].invalid, world) {
			w.writer.Enqueue(id, batchDelay, writer.Usual)
		}
	}
	if previous != nil && previous.ClustersVersion == world.ClustersVersion {
		return
	}
	for id := range w.clusters {
		if world.Clusters[id] == nil {
			w.writer.Enqueue(id, batchDelay, writer.Urgent)
		}
	}
	for id := range cmp.Or(previous, world).Clusters {
		if e := w.clusters[id]; world.Clusters[id] == nil && w.options.Has(id) {
			// The cluster may be back before the next update, with a new worker that knows nothing of it.
			e.departure, e.state = cmp.Or(e.departure, newDeparture(previous, id, e.state)), nil
			e.latest, e.recorded = nil, recorded{}
			w.options.Publish(id, nil)
			w.clusters[id] = e
			w.writer.Enqueue(id, batchDelay, writer.Urgent)
		}
	}
	for id, cluster := range world.Clusters {
		if (previous == nil || !cluster.Equal(previous.Clusters[id]) || previous.AccessDigest(id) != world.AccessDigest(id)) && w.options.Has(id) {
			w.writer.Enqueue(id, firstStateDelay, writer.Usual)
		}
	}
}

// Set takes a worker's state of its cluster. It is safe for concurrent use, and needs a world.
func (w *Writer) Set(state *model.ClusterState) {
	id := state.Cluster.ID
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.clusters[id]
	if state.IsAbout(w.world.Clusters[id]) {
		e.latest = state
		w.publish(id, e)
	}
	if !state.Partial {
		// When the whole fleet changes at once, what somebody on call needs is written first.
		delay, priority := batchDelay, writer.Usual
		if needsAttention(state) || (e.state != nil && needsAttention(e.state)) {
			priority = writer.Urgent
		}
		switch {
		case e.record == nil:
			delay = newTargetsDelay
		case countTargets(state) > e.record.Targets:
			delay, priority = newTargetsDelay, writer.Urgent
		case deliversTheSame(e.state, state):
			delay = unchangedDelay
		}
		e.state, e.stateAt = state, time.Now()
		w.writer.Enqueue(id, delay, priority)
	}
	w.clusters[id] = e
}

// publish passes the entry's latest state to options.Publish, with Recorded filled in. The caller must hold mu.
func (w *Writer) publish(id remote.ID, e entry) {
	state := *e.latest
	state.Recorded = e.recorded.versionsIn(&state)
	w.options.Publish(id, &state)
}

func needsAttention(state *model.ClusterState) bool {
	for _, src := range state.Sources {
		if !src.Planned {
			return true
		}
	}
	return state.Problem != nil || len(state.Leftovers) > 0
}

func countTargets(state *model.ClusterState) (count int) {
	for _, src := range state.Sources {
		count += src.Count
	}
	return count
}

// Credentials returns when the credentials of each cluster end.
func (w *Writer) Credentials() map[remote.ID]certificate.Credentials {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := make(map[remote.ID]certificate.Credentials, len(w.clusters))
	for id, e := range w.clusters {
		all[id] = certificate.Credentials{Expiries: e.expiries(e.record), TokenDue: e.token.due(e.record != nil && e.record.TokenRenewed)}
	}
	return all
}

// Run writes the records until ctx ends. SetWorld must have been called, and the workers must be ready for options.Recall.
func (w *Writer) Run(ctx context.Context) error { return w.writer.Run(ctx) }

// resume goes on from the records of an earlier run.
func (w *Writer) resume(ctx context.Context, objects []*api.ClusterDelivery) {
	records, versions := join(objects), w.options.RecordedVersions(ctx)
	w.replaceLost(records)
	w.presumeLost(records, versions)
	for id, stored := range records {
		w.mu.Lock()
		world, e := w.world, w.clusters[id]
		cluster := world.Clusters[id]
		// What a cluster held when it was deregistered stays true, whichever install saw that.
		isDeregistered := stored.Reason == api.ReasonDeregistered
		replaced := isRegistered(world, id) && isReplaced(stored, e.fingerprintsOf(cluster))
		ours := cluster == nil || isDeregistered || replaced || (stored.Install == world.Install.UID && isAbout(stored, cluster))
		if ours {
			// Any state that has arrived so far knows less than the record, so it is dropped.
			if e.stored = stored; !replaced {
				e.state = nil
			}
			e.awaited = (isDeregistered && !isRegistered(world, id)) || (cluster == nil && world.UnknownKinds[stored.Kind] != "")
			e.onHub = e.awaited && isDeregistered
		}
		w.clusters[id] = e
		w.mu.Unlock()
		if ours && cluster != nil && !e.awaited && !replaced {
			w.options.Recall(id, recall(stored, world, versions))
		}
	}
}

// presumeLost tells the worker of each cluster that has lost its record which copies may be there.
func (w *Writer) presumeLost(found map[remote.ID]*Record, versions map[model.Key]string) {
	world := w.currentWorld()
	if w.options.WasRegistered == nil {
		return
	}
	for id, cluster := range world.Clusters {
		if found[id] != nil || !w.options.Has(id) || cluster.Lifecycle.IsNew() || !w.options.WasRegistered(id) {
			continue
		}
		if lost := recallLost(id, world, versions); len(lost.Copies) > 0 {
			w.edit(id, func(e *entry) { e.state = nil })
			w.options.Recall(id, lost)
		}
	}
}

func (w *Writer) currentWorld() *routing.World {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.world
}

func (w *Writer) knownClusters() []remote.ID {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.clusters))
}

func (w *Writer) edit(id remote.ID, change func(*entry)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.clusters[id]
	change(&e)
	w.clusters[id] = e
}
