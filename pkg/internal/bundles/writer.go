package bundles

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/overlap"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
)

const (
	// orphanDelay is how long a memory outlasts its source, since a tool may be about to create that again.
	orphanDelay = 10 * time.Minute
	// longestSleep bounds the wait for the end of an overlap, since a timer does not follow a change of the clock.
	longestSleep = time.Hour
	// patientTries is how often a Secret that is in the way is taken for a memory that the watch has yet to bring.
	patientTries = 6
)

// writer brings the memories up to date during one call of Write. Only its queue is shared.
type writer struct {
	*Keeper
	queue workqueue.TypedRateLimitingInterface[model.Key]
	// last has each memory as it was last seen, so that one which somebody deletes or damages is put back.
	last map[model.Key]*overlap.Memory
	// orphaned has when each source with a memory was found to have gone.
	orphaned map[model.Key]time.Time
}

// Write keeps the stored memories up to date until ctx ends.
func (k *Keeper) Write(ctx context.Context) {
	w := &writer{
		Keeper: k, last: map[model.Key]*overlap.Memory{}, orphaned: map[model.Key]time.Time{},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[model.Key](50*time.Millisecond, 30*time.Second)),
	}
	k.setWriter(w)
	defer k.setWriter(nil)
	context.AfterFunc(ctx, w.queue.ShutDown)
	for name, closed := w.queue.Get(); !closed && ctx.Err() == nil; name, closed = w.queue.Get() {
		err := w.update(ctx, name)
		switch {
		case err == nil:
			w.queue.Forget(name)
			k.setProblem(name, nil)
		case apierrors.IsConflict(err) || (apierrors.IsAlreadyExists(err) && w.queue.NumRequeues(name) < patientTries):
			// The watch is about to bring what another replica has written.
			w.queue.AddRateLimited(name)
		default:
			w.queue.AddRateLimited(name)
			k.setProblem(name, k.store.explain(err))
		}
		w.queue.Done(name)
	}
}

func (k *Keeper) setWriter(w *writer) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.writer = w
	clear(k.problems)
	k.enqueue(&routing.World{})
}

func (w *writer) update(ctx context.Context, name model.Key) error {
	w.mu.Lock()
	world := w.world
	w.mu.Unlock()
	if !world.Scope.Reads(name.Namespace) {
		return nil // The source may still exist, and its copies keep their certificates.
	}
	before, exists := w.store.mirror.Get(w.store.key(name))
	w.last[name] = cmp.Or(before.memory, w.last[name])
	route, now := world.Routes[name], time.Now()
	if route == nil {
		w.orphaned[name] = cmp.Or(w.orphaned[name], now)
	} else {
		delete(w.orphaned, name)
	}

	switch {
	case route == nil && exists && now.Sub(w.orphaned[name]) < orphanDelay:
		w.queue.AddAfter(name, orphanDelay-now.Sub(w.orphaned[name]))
		return nil
	case route == nil || (route.Source.Active() && route.Certificates == nil):
		delete(w.last, name)
		delete(w.orphaned, name)
		if !exists {
			return nil
		}
		return w.store.remove(ctx, before)
	case route.Certificates == nil || route.IsReadingInputs():
		// The copies of a source that is paused or invalid stay as they are, and so does its memory.
		if before.memory != nil || w.last[name] == nil {
			return nil
		}
		return w.store.write(ctx, name, before, w.last[name], world.Policy.Trusts(name.Namespace))
	}
	present := *route.Certificates
	present.Rolling = route.IsRolling()
	present.Stable, present.RolledBack = route.Rollout.Standing()
	present.RolledBack = present.RolledBack && route.AllCanReturn(now)
	next := w.last[name].Follow(&present, now)
	if end := next.NextEnd(present.Length()); !end.IsZero() {
		w.queue.AddAfter(name, min(end.Sub(now), longestSleep))
	}
	return w.store.write(ctx, name, before, next, world.Policy.Trusts(name.Namespace))
}
