package hub

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// fetchers is how many sources and credentials are read from the hub at once.
const fetchers = 16

func newFetchQueue() workqueue.TypedRateLimitingInterface[types.NamespacedName] {
	return workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](100*time.Millisecond, 10*time.Second))
}

// startFetchers starts count goroutines that call fetch for the names in the queue, until stop is called.
func startFetchers(count int, queue workqueue.TypedRateLimitingInterface[types.NamespacedName], fetch func(types.NamespacedName) (retry bool)) (stop func()) {
	var tasks sync.WaitGroup
	for range count {
		tasks.Go(func() {
			for name, closed := queue.Get(); !closed; name, closed = queue.Get() {
				if fetch(name) {
					queue.AddRateLimited(name)
				} else {
					queue.Forget(name)
				}
				queue.Done(name)
			}
		})
	}
	return func() {
		queue.ShutDown()
		tasks.Wait()
	}
}

// fetch stores a Secret's data, or the error, in its entry.
func (s *secrets) fetch(ctx context.Context, name types.NamespacedName) error {
	s.mu.Lock()
	e := s.entries[name]
	if e == nil || !e.wanted || e.upToDate() {
		s.mu.Unlock()
		return nil
	}
	before := *e
	s.mu.Unlock()

	secret, err := s.get(ctx, before.meta, before.isSource)
	var parsed *source.Source
	switch {
	case before.isSource && err != nil:
		parsed = source.Failed(before.meta, before.seen, err)
	case before.isSource:
		parsed = source.Parse(secret, before.seen)
	}

	if err == nil {
		strip(&secret.ObjectMeta)
	}

	// If the Secret was deleted meanwhile, e is no longer among the entries, and nobody sees this.
	s.mu.Lock()
	defer s.mu.Unlock()
	e.err = err
	if err == nil {
		e.secret, e.versions = secret, nil
	}
	if e.isSource {
		e.source = parsed
	}
	// After NotFound, the event of the deletion will follow shortly.
	if e.isUsed && err != nil && !apierrors.IsNotFound(err) {
		s.credentialsFailed.Store(true)
	}
	s.changed(e.isUsed)
	return err
}

// get reads a Secret from the hub. If it has begun or ceased to be a source since the last event, or has become a copy, get
// fails with NotFound. Such a change is left to the watch, since only that sees every step, such as the mark of a move.
func (s *secrets) get(ctx context.Context, wanted metadata, isSource bool) (*corev1.Secret, error) {
	if secret := s.takePrefetched(wanted); secret != nil {
		return secret, nil
	}
	name := nameOf(wanted)
	secret, err := s.server.getSecret(ctx, name)
	if err != nil {
		return nil, err
	}
	if source.IsSource(secret) != isSource || source.IsCopy(secret) {
		return nil, apierrors.NewNotFound(secretsResource.GroupResource(), name.Name)
	}
	return secret, nil
}
