package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
	"github.com/secret-courier/secret-courier/remote/conn"
)

// site is what is known of one cluster's Secrets and namespaces.
type site struct {
	hub        Hub
	copies     view[*corev1.Secret, *plan.Secret]
	namespaces view[*corev1.Namespace, plan.Namespace]
	// ignoresNamespaces is set while every target namespace is named and exists.
	// That saves a watch: should one go, its copy goes, and the next write tells.
	ignoresNamespaces bool
	// seen is set once the cluster has been listed.
	seen bool
	// inhabited has the namespaces that had copies when they could last be listed.
	inhabited map[string]bool

	mu sync.Mutex
	// occupants are the Secrets found at targets that the watch on copies does not cover.
	occupants map[plan.Key]occupant
}

type occupant struct {
	secret *plan.Secret
	read   time.Time
}

func newSite(hub Hub, changed func()) *site {
	s := &site{hub: hub, occupants: map[plan.Key]occupant{}, inhabited: map[string]bool{}}
	s.copies.feed = func(client *conn.Client, namespace string) conn.Feed {
		return conn.NewFeed(client.Core.Secrets(namespace), metav1.ListOptions{LabelSelector: api.LabelManaged + "=true"})
	}
	s.copies.Reduce = func(secret *corev1.Secret) (*plan.Secret, bool) {
		reduced := plan.NewSecret(secret)
		return reduced, reduced.Stamp != nil && reduced.Labelled
	}
	s.namespaces.feed = func(client *conn.Client, _ string) conn.Feed {
		return conn.NewFeed(client.Core.Namespaces(), metav1.ListOptions{})
	}
	s.namespaces.Reduce = func(namespace *corev1.Namespace) (plan.Namespace, bool) { return plan.NewNamespace(namespace), true }
	s.namespaces.Same = plan.Namespace.Equal
	s.copies.Changed = func(plan.Key) { changed() }
	s.namespaces.Changed = s.copies.Changed
	return s
}

// refresh brings both views up to date, in one round trip where rights allow.
func (s *site) refresh(ctx context.Context, l look, sources []*source.Source) error {
	var namespaces errgroup.Group
	if s.namespaces.reap(l.interval); s.namespaces.watch == nil && !s.ignoresNamespaces {
		namespaces.Go(func() error { return s.namespaces.refresh(ctx, l, nil) })
	}
	err := s.copies.refresh(ctx, l, func() []string {
		_ = namespaces.Wait() // Its error is returned below.
		return s.placesOf(sources)
	})
	if other := namespaces.Wait(); err == nil {
		err = other
	}
	s.seen = s.seen || err == nil
	if err == nil && s.copies.narrow {
		maps.DeleteFunc(s.inhabited, func(namespace string, _ bool) bool { return s.copies.sees(namespace) })
	} else if err == nil {
		clear(s.inhabited)
	}
	return err
}

// complete reports whether the last look covered every copy that we know of. A
// right that is missing, perhaps for a moment, must not make one look gone.
func (s *site) complete() bool {
	return s.seen && (!s.copies.narrow || (len(s.inhabited) == 0 && slices.Contains(slices.Collect(maps.Values(s.copies.visible)), true)))
}

// followNamespaces reports whether they have to be listed before the next plan.
func (s *site) followNamespaces(follow bool) bool {
	begins := follow && s.ignoresNamespaces
	if s.ignoresNamespaces = !follow; !follow {
		s.namespaces.close()
	}
	return begins
}

// placesOf returns the namespaces in which copies are or may be wanted.
func (s *site) placesOf(sources []*source.Source) (places []string) {
	for key := range s.copies.Items() {
		s.inhabited[key.Namespace] = true
	}
	places = slices.Collect(maps.Keys(s.inhabited))
	existing := s.namespaces.Items()
	for _, src := range sources {
		places = append(places, src.Spec.Namespaces.Names...)
		for key, namespace := range existing {
			if selector := src.Spec.NamespaceSelector; src.Spec.Namespaces.Match(key.Name) || (selector != nil && selector.Matches(namespace.Labels)) {
				places = append(places, key.Name)
			}
		}
	}
	return places
}

// observed returns the parts of a plan's input that come from the cluster.
func (s *site) observed() plan.Input {
	// Locked first, so that a Secret on its way from one map to the other is in at least one.
	s.mu.Lock()
	defer s.mu.Unlock()
	input := plan.Input{Secrets: s.copies.Items()}
	if !s.namespaces.narrow && !s.ignoresNamespaces {
		input.Namespaces = s.namespaces.Items()
	}
	for key, found := range s.occupants {
		if input.Secrets[key] != nil {
			delete(s.occupants, key)
		} else {
			input.Secrets[key] = found.secret
		}
	}
	return input
}

// inspect reads a target live, after it has turned out not to be as the action expected.
func (s *site) inspect(ctx context.Context, client *conn.Client, key plan.Key, expected *plan.Secret) (found bool, err error) {
	live, err := conn.Call(ctx, client.Core.Secrets(key.Namespace).Get, key.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		s.gone(key, expected)
		return false, nil
	}
	if err != nil {
		return false, err
	}
	secret := plan.NewSecret(live)
	if secret.Stamp != nil && secret.Labelled {
		s.written(live)
		return true, nil
	}
	if secret.Protected, err = s.hub.Protects(ctx, live); err != nil {
		return true, plan.NewProblem(api.ReasonPending, "Secret %s is in the way, and the hub cannot say whether it is one of its own; check the hub", key)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.copies.Forget(key, func(known *plan.Secret) bool { return known == expected })
	s.occupants[key] = occupant{secret: secret, read: time.Now()}
	return true, nil
}

func (s *site) written(secret *corev1.Secret) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.occupants, plan.Key{Namespace: secret.Namespace, Name: secret.Name})
	s.copies.Put(secret)
}

func (s *site) gone(key plan.Key, secret *plan.Secret) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.occupants, key)
	s.copies.Forget(key, func(known *plan.Secret) bool { return secret != nil && known.UID == secret.UID })
}

// pruneOccupants forgets those that no longer matter, and returns the rest.
func (s *site) pruneOccupants(matters func(plan.Key, *plan.Secret) bool) map[plan.Key]occupant {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.occupants, func(key plan.Key, found occupant) bool { return !matters(key, found.secret) })
	return maps.Clone(s.occupants)
}

func (s *site) close() {
	s.copies.close()
	s.namespaces.close()
	s.ignoresNamespaces = false // Each link begins with a list, so that it makes no write in vain.
}
