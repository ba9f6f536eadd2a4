package wait

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// errUndescribed says that a kind is in the controller's --cluster-kinds-file, which the caller may not read.
var errUndescribed = errors.New("this kind of cluster is not known")

// registrationChecker compares statuses with the clusters' registrations as those are now. It reads no Secret's
// data. It lists each namespace once, so it serves one round of checks. It is safe for concurrent use.
type registrationChecker struct {
	hub *lookup.Hub

	mu     sync.Mutex
	listed map[registrationList]listedRegistrations
}

// registrationList names the registrations of one kind in one namespace, or in all.
type registrationList struct{ kind, namespace string }

type listedRegistrations struct {
	found routing.Registrations
	err   error
}

func newRegistrationChecker(hub *lookup.Hub) *registrationChecker {
	return &registrationChecker{hub: hub, listed: map[registrationList]listedRegistrations{}}
}

// changed reports whether a registration has changed since a status was written. It ignores a kind that the caller may not list,
// so that a tenant can wait too. Whoever has just changed a registration can usually list it.
func (c *registrationChecker) changed(ctx context.Context, covered *api.RegistrationsStatus) (bool, error) {
	for kind, digest := range covered.Digests {
		switch now, err := c.listAll(ctx, kind, covered.Namespaces); {
		case apierrors.IsForbidden(err) || errors.Is(err, errUndescribed):
		case apierrors.IsNotFound(err):
			// An inventory's CRD has been removed, and the controller keeps its clusters as they were last seen.
		case err != nil:
			return false, c.hub.Explain(err)
		case status.DigestOf(covered, now) != digest:
			return true, nil
		}
	}
	return false, nil
}

func (c *registrationChecker) listAll(ctx context.Context, kind string, namespaces []string) (routing.Registrations, error) {
	if kind == routing.KindNamespace || len(source.NewGlobs(strings.Join(namespaces, ",")).Patterns) > 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	all := routing.Registrations{}
	for _, namespace := range namespaces {
		which := registrationList{kind: kind, namespace: namespace}
		listed, tried := c.listed[which]
		if !tried {
			listed.found = routing.Registrations{}
			listed.err = c.list(ctx, which, listed.found)
			c.listed[which] = listed
		}
		if listed.err != nil {
			return nil, listed.err
		}
		maps.Copy(all, listed.found)
	}
	return all, nil
}

func (c *registrationChecker) list(ctx context.Context, which registrationList, into routing.Registrations) error {
	feed := func(resource schema.GroupVersionResource, selector string) kube.Feed {
		return kube.NewFeed(c.hub.Client.Metadata.Resource(resource).Namespace(which.namespace), metav1.ListOptions{LabelSelector: selector})
	}
	add := func(feed kube.Feed) error {
		_, err := kube.Each(ctx, feed, func(object *metav1.PartialObjectMetadata) {
			into[object.UID] = remote.NewRegistration(schema.GroupVersionResource{}, which.kind, object)
		})
		return err
	}
	switch which.kind {
	case routing.KindSecret:
		// A label with an empty value registers nothing.
		if err := add(feed(lookup.SecretsResource, remote.ClusterLabel+","+remote.ClusterLabel+"!=")); err != nil {
			return err
		}
		return add(feed(lookup.SecretsResource, remote.ArgoCDTypeLabel+"=cluster"))
	case routing.KindCluster:
		clusters := schema.GroupResource{Group: "cluster.x-k8s.io", Resource: "clusters"}
		err := add(kube.FirstServed(feed(clusters.WithVersion("v1beta2"), ""), feed(clusters.WithVersion("v1beta1"), "")))
		if apierrors.IsNotFound(err) {
			return nil // A hub without Cluster API has no Clusters.
		}
		return err
	case routing.KindNamespace:
		_, err := kube.Each(ctx, feed(corev1.SchemeGroupVersion.WithResource("namespaces"), ""), func(namespace *metav1.PartialObjectMetadata) {
			into.AddNamespace(namespace.Name, source.NewHubNamespace(namespace))
		})
		return err
	}
	return c.listInventory(ctx, which, into)
}

// listInventory asks the same provider as the controller does, since only that knows to which namespace an object belongs.
func (c *registrationChecker) listInventory(ctx context.Context, which registrationList, into routing.Registrations) error {
	inventories, err := app.NewInventories(c.hub.Client, []string{which.namespace}, c.hub.ControllerOrGuess(ctx, which.namespace).Kinds)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(inventories, func(inventory remote.Inventory) bool { return inventory.Name() == which.kind })
	if at < 0 {
		return errUndescribed
	}
	clusters, err := inventories[at].List(ctx)
	into.AddClusters(clusters)
	return err
}
