package records

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/report/writer"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// write updates one cluster's record, and forgets a cluster whose record has gone.
func (w *Writer) write(ctx context.Context, id remote.ID) error {
	if !w.yield(ctx) {
		return ctx.Err()
	}
	err := w.update(ctx, id)
	w.mu.Lock()
	defer w.mu.Unlock()
	e, isSettled := w.clusters[id], err == nil || errors.Is(err, writer.ErrUnavailable)
	if isSettled && w.world.Clusters[id] == nil && e.record == nil && !e.awaited && e.departure == nil {
		delete(w.clusters, id)
		delete(w.withInvalid, id)
	}
	return err
}

// yield pauses a large backlog of writes just after a change on the hub, so that the deliveries get
// the hub and the processor first. It returns false if ctx ends meanwhile.
func (w *Writer) yield(ctx context.Context) bool {
	w.mu.Lock()
	left := time.Until(w.yieldUntil)
	w.mu.Unlock()
	return left <= 0 || w.writer.Backlog() <= backlog || kube.Sleep(ctx, left)
}

func (w *Writer) update(ctx context.Context, id remote.ID) error {
	w.mu.Lock()
	world, e := w.world, w.clusters[id]
	w.mu.Unlock()
	if e.departure != nil {
		e = w.noteDeparture(id, e, world)
	}
	if isRegistered(world, id) {
		if err := w.setAsideFormer(ctx, world.Clusters[id], &e); err != nil {
			return err
		}
	}
	if e.awaited {
		if handled, err := w.awaitCluster(ctx, id, world, e); handled {
			return err
		}
	}
	cluster, next := world.Clusters[id], e.memory
	if cluster == nil {
		// It may have gone while no controller ran.
		e = w.noteDeparture(id, e, world)
		return w.keepDeregistered(ctx, id, e)
	}
	if e.stored != nil {
		next.history = resumed(e.stored, w.options.Stopped)
	}
	w.readRegistration(cluster, &next)
	b := w.build(cluster, e, &next, world)
	var wanted *Record
	// The hub needs no registration, so it counts as a cluster only while it is used as one.
	if id != remote.InCluster || next.record.Targets+next.record.Leftovers > 0 {
		wanted = next.record
	}
	w.save(id, e, next)

	err := w.options.Store.write(ctx, id, wanted)
	if !b.due.IsZero() {
		w.writer.Enqueue(id, time.Until(b.due), writer.Usual)
	}
	if err == nil {
		w.noteRecorded(id, b.recorded)
		w.noteReturn(id, b.state, next.fingerprintsOf(cluster))
	}
	return err
}

// noteRecorded notes for which versions a cluster's stored record is now correct. If
// those have changed, it publishes the cluster's state again.
func (w *Writer) noteRecorded(id remote.ID, now recorded) {
	w.edit(id, func(e *entry) {
		before := e.recorded
		e.recorded = now
		if e.latest != nil && (before.nothingDelivered != now.nothingDelivered || !maps.Equal(before.versions, now.versions)) {
			w.publish(id, *e)
		}
	})
}

// build builds a cluster's record, and puts the new history into next.
func (w *Writer) build(cluster *remote.Cluster, e entry, next *memory, world *routing.World) *builder {
	b := &builder{previous: next.history, stateAt: e.stateAt, now: time.Now(), sources: world.Sources, ignored: !world.Policy.Believes(cluster.Project())}
	if next.record != nil && !isAbout(next.record, cluster) {
		b.previous = history{}
	}
	fingerprints := next.fingerprintsOf(cluster)
	if e.state != nil && e.state.IsAbout(cluster) {
		// A record must not pair a registration with a state from before it, least of all a drain.
		b.state, cluster = e.state, e.state.Cluster
	}
	fresh := describe(cluster, world.Install)
	b.due = next.describeExpiries(&fresh, b.previous.record, cluster, b.now)
	fresh.Fingerprints, fresh.Grants = fingerprints, shownGrants(world.Grants(cluster.ID))
	fresh.Outline = outline.OfCluster(world, cluster)
	b.build(fresh)
	next.history, next.invalid = b.next, b.invalid
	return b
}

// save stores the memory that an update has produced. It keeps whatever else has changed in the entry since the update read it.
func (w *Writer) save(id remote.ID, read entry, next memory) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.clusters[id]
	e.memory = next
	if delete(w.withInvalid, id); len(next.invalid) > 0 {
		lazymap.Put(&w.withInvalid, id, true)
	}
	if hasChanged(next.invalid, w.world) {
		w.writer.Enqueue(id, batchDelay, writer.Usual)
	}
	if e.stored == read.stored {
		e.stored = nil
	}
	w.clusters[id] = e
}
