// Package status turns the clusters' states into a SecretDelivery for each source, and into events and metrics.
//
// A new state only marks the sources that it concerns. Each of those is summed up later, over all of its
// clusters. So the load on the hub follows the number of sources, and not that of clusters.
package status

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report"
	"github.com/secret-courier/secret-courier/pkg/internal/report/writer"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

const parallelWrites = 4

// Store is where a Writer keeps the SecretDelivery objects. NewStore returns the one on the hub.
type Store interface {
	Follow(context.Context, writer.Events[model.Key, *api.SecretDelivery])
	Put(context.Context, *api.SecretDelivery) error
	Remove(context.Context, model.Key) error
}

// Options connect a Writer to the rest of the controller.
type Options struct {
	States *report.States
	Store  Store
	Events record.EventRecorder
	// Judged is given each verdict on an edit that waits to be accepted.
	Judged func(*routing.Route, routing.EditVerdict)
}

// Writer publishes how each source stands: in its SecretDelivery, by events and in the log.
type Writer struct {
	options Options
	writer  *writer.Writer[model.Key, *api.SecretDelivery]
	queue   *sourceQueue
	// graceEnds is when the startupGrace ends.
	graceEnds time.Time

	mu       sync.Mutex
	sources  map[model.Key]published
	rollouts map[model.Key]observed
}

// published is what a Writer remembers of a source from one write to the next.
type published struct {
	pacer
	rotations
	// status is the last one, or nil. It is immutable.
	status    *api.SecretDeliveryStatus
	announced map[api.Reason]bool
}

// NewWriter returns a writer that follows options.States. Call it before those are given their first world.
func NewWriter(options Options) *Writer {
	w := &Writer{options: options, graceEnds: time.Now().Add(startupGrace), sources: map[model.Key]published{}, rollouts: map[model.Key]observed{}}
	w.writer = writer.New(writer.Options[model.Key, *api.SecretDelivery]{
		Name: "secretdelivery", Follow: options.Store.Follow, Found: w.resume, Write: w.write, Workers: parallelWrites,
		Keys:           func() []model.Key { return slices.Collect(maps.Keys(options.States.World().Routes)) },
		DelayAfterList: batchDelay, KeyName: "source", Failure: "Cannot write a SecretDelivery; retrying",
	})
	w.queue = newSourceQueue(w.writer)
	options.States.OnWorld(w.queue.worldChanged)
	options.States.OnCluster(w.queue.clusterChanged)
	return w
}

// Run writes until ctx ends. The states must have a world, or every source would look deleted.
func (w *Writer) Run(ctx context.Context) error { return w.writer.Run(ctx) }

// resume goes on from the statuses of an earlier run, so that none of its events is repeated.
func (w *Writer) resume(_ context.Context, stored []*api.SecretDelivery) {
	routes := w.options.States.World().Routes
	for _, delivery := range stored {
		name := model.Key{Namespace: delivery.Namespace, Name: delivery.Name}
		w.mu.Lock()
		if w.sources[name].status == nil {
			w.sources[name] = published{status: new(delivery.Status), announced: reasonsOf(&delivery.Status)}
		}
		w.mu.Unlock()
		// The source may have changed while no controller ran, and somebody may be waiting for that.
		if route := routes[name]; route != nil && Version(&delivery.Status) != route.Version() {
			w.queue.newVersion(name)
		}
	}
}

func (w *Writer) write(ctx context.Context, name model.Key) error {
	w.queue.begin(name)
	now := time.Now()
	sum := w.summarize(name, now)
	if sum == nil {
		w.forget(name)
		return w.options.Store.Remove(ctx, name)
	}
	w.mu.Lock()
	state := w.sources[name]
	w.mu.Unlock()
	due := state.nextWrite(sum, state.status, now)
	if !due.After(now) {
		w.publish(logr.FromContextOrDiscard(ctx).WithValues("source", name.String()), sum, &state, now)
	}
	w.mu.Lock()
	// If the first list had failed, resume may have found a stored status meanwhile.
	if state.status != nil || w.sources[name].status == nil {
		w.sources[name] = state
	}
	w.mu.Unlock()
	if due.After(now) {
		w.queue.postpone(name, due.Sub(now), sum.missingStates())
		return writer.ErrPostponed
	}

	// With an owner, the object is deleted with its source even while the controller is down.
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Secret", Name: name.Name, UID: sum.source.UID}
	err := w.options.Store.Put(ctx, &api.SecretDelivery{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, OwnerReferences: []metav1.OwnerReference{owner}},
		Status:     sum.status,
	})
	if err == nil && sum.delivered() {
		w.queue.settled(name)
	}
	return err
}

// publish completes a summary that is about to be stored, and logs and records what is new in it.
func (w *Writer) publish(log logr.Logger, sum *summary, state *published, now time.Time) {
	events, previous := w.options.Events, state.status
	// This is worked out only now, since most summaries are never stored.
	sum.status.Registrations = registrationsOf(sum.world, sum.route)
	sum.status.Outline = outline.OfSource(sum.world, sum.route)
	isNewVersion := !sum.isVersionOf(previous)
	if previous != nil {
		sum.continueFrom(previous)
	}
	state.announced = announce(log, events, sum, state.announced)
	if state.note(sum, previous, now) {
		announceRotation(log, events, sum)
	}
	if isNewVersion {
		warnOfCertificate(events, sum.route)
	}
	if warning := sum.status.Warning; warning != "" && (previous == nil || previous.Warning != warning) {
		log.Info("Warning about a source", "message", warning)
		reason := string(api.ReasonClusterNotFound)
		if sum.source.AtRisk != "" {
			reason = eventAtRisk
		}
		events.Event(referenceTo(sum.source), corev1.EventTypeWarning, reason, warning)
	}
	state.status, state.lastWrite = new(sum.status), now
}

// summarize adds up the clusters' states for a source. It returns nil if there is no such source.
func (w *Writer) summarize(name model.Key, now time.Time) *summary {
	world := w.options.States.World()
	route := world.Routes[name]
	if route == nil {
		return nil
	}
	states := w.options.States.Of(world, route.Clusters)
	var verdict routing.EditVerdict
	if route.Edit != nil {
		verdict = w.judgeEdit(world, route)
		w.options.Judged(route, verdict)
	}
	sum := newSummary(route, states, w.progressOf(route), verdict, now)
	sum.world = world
	if now.Before(w.graceEnds) && route.Source.Active() && sum.lacksStates() {
		sum.graceEnd = w.graceEnds
	}
	return sum
}

// judgeEdit adds up what the clusters have found about a source's edit. It decides nothing while the source is paused or invalid.
func (w *Writer) judgeEdit(world *routing.World, route *routing.Route) routing.EditVerdict {
	if !route.Source.Active() {
		return routing.EditVerdict{}
	}
	findings := make(map[remote.ID]model.Finding, len(route.Edit.Clusters))
	for i, state := range w.options.States.Of(world, route.Edit.Clusters) {
		if state != nil {
			findings[route.Edit.Clusters[i]] = state.Findings[route.Source.Name]
		}
	}
	return route.Edit.Judge(func(id remote.ID) model.Finding { return findings[id] })
}

func (w *Writer) forget(name model.Key) {
	w.queue.settled(name)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.sources, name)
	delete(w.rollouts, name)
}

// statuses returns the last published status of each source.
func (w *Writer) statuses() map[model.Key]*api.SecretDeliveryStatus {
	w.mu.Lock()
	defer w.mu.Unlock()
	statuses := make(map[model.Key]*api.SecretDeliveryStatus, len(w.sources))
	for name, state := range w.sources {
		if state.status != nil {
			statuses[name] = state.status
		}
	}
	return statuses
}
