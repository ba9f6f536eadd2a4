package app

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/remote"
)

// A provider follows one namespace or all. This file makes one provider of several, for a controller that watches some.

// joined implements remote.Watcher. Its clusters are unknown while those of any part are.
type joined[Part remote.Watcher] []Part

// inEach makes a part for each namespace. There must be at least one.
func inEach[Part remote.Watcher](namespaces []string, newPart func(namespace string) (Part, error)) (parts joined[Part], _ error) {
	for _, namespace := range namespaces {
		part, err := newPart(namespace)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// gather joins an answer of each part. It asks them all, since a question may start a fetch.
func gather[Part remote.Watcher, Item any](parts joined[Part], ask func(Part) ([]Item, error)) (all []Item, failure error) {
	for _, part := range parts {
		some, err := ask(part)
		if all = append(all, some...); failure == nil || (err != nil && errors.Is(failure, remote.ErrLoading)) {
			failure = err
		}
	}
	if failure != nil {
		return nil, failure
	}
	return all, nil
}

func (j joined[Part]) Uses(secret metav1.Object) bool { return j[0].Uses(secret) }

func (j joined[Part]) Clusters(secrets remote.Secrets) ([]remote.Cluster, error) {
	return gather(j, func(part Part) ([]remote.Cluster, error) { return part.Clusters(secrets) })
}

func (j joined[Part]) Watch(ctx context.Context, changed func()) {
	var watches sync.WaitGroup
	for _, part := range j {
		watches.Go(func() { part.Watch(ctx, changed) })
	}
	watches.Wait()
}

// joinedInventory implements remote.Inventory.
type joinedInventory struct{ joined[remote.Inventory] }

func (j joinedInventory) Name() string                       { return j.joined[0].Name() }
func (j joinedInventory) HasDisplayNames() bool              { return j.joined[0].HasDisplayNames() }
func (j joinedInventory) MayName(secret *corev1.Secret) bool { return j.joined[0].MayName(secret) }

func (j joinedInventory) Named() ([]types.NamespacedName, error) {
	return gather(j.joined, remote.Inventory.Named)
}

func (j joinedInventory) List(ctx context.Context) ([]remote.Cluster, error) {
	return gather(j.joined, func(part remote.Inventory) ([]remote.Cluster, error) { return part.List(ctx) })
}
