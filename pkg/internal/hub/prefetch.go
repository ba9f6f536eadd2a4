package hub

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
)

// A request costs far more than a small Secret does. So at the start, a namespace that has little
// else than sources and credentials is listed with its data, and the fetches take their Secrets from that.

const (
	// leastPrefetched is the number of Secrets below which single requests are quick enough.
	leastPrefetched = 100
	// prefetchTimeout bounds how long one namespace's large Secrets can keep all the others waiting.
	prefetchTimeout = 3 * time.Second
)

// prefetch lists those of a feed's namespaces that are worth it. It does nothing once the Secrets have been listed before.
func (s *secrets) prefetch(ctx context.Context, feedNamespace string) {
	s.mu.Lock()
	isFirst := s.unlisted != nil
	s.mu.Unlock()
	if !isFirst {
		return
	}
	known, ours, others := s.mirror.Items(feedNamespace), map[string]int{}, map[string]int{}
	for name, secret := range known {
		if secret.meta != nil {
			ours[name.Namespace]++
		} else {
			others[name.Namespace]++
		}
	}
	ctx, cancel := context.WithTimeout(ctx, prefetchTimeout)
	defer cancel()
	for namespace, count := range ours {
		if count < leastPrefetched || others[namespace] > count/2 {
			continue
		}
		// After an error, each Secret is fetched on its own, which reports it.
		_, _ = kube.Each(ctx, s.server.dataFeed(namespace), func(secret *corev1.Secret) {
			if known[nameOf(secret)].meta != nil {
				s.mu.Lock()
				defer s.mu.Unlock()
				lazymap.Put(&s.prefetched, nameOf(secret), secret)
			}
		})
	}
}

// takePrefetched returns a Secret if the list had this very version of it, and otherwise nil.
func (s *secrets) takePrefetched(wanted metadata) *corev1.Secret {
	s.mu.Lock()
	defer s.mu.Unlock()
	secret := s.prefetched[nameOf(wanted)]
	delete(s.prefetched, nameOf(wanted))
	if secret == nil || secret.ResourceVersion != wanted.ResourceVersion {
		return nil
	}
	return secret
}

// endPrefetch drops the Secrets that nobody has asked for.
func (s *secrets) endPrefetch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prefetched = nil
}
