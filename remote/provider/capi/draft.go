package capi

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Deprecated, but all that older hubs serve.
	"sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/remote"
	"github.com/secret-courier/secret-courier/remote/conn"
)

// Draft is a Cluster as a manifest describes it, reduced to what a delivery depends on. It is the same in both API versions.
type Draft struct {
	metav1.ObjectMeta
	// Paused is spec.paused.
	Paused bool
}

// ListDrafts returns the stored Clusters of one namespace as drafts. A hub without the CRD has none.
func ListDrafts(ctx context.Context, hub *conn.Client, namespace string) (drafts []Draft, err error) {
	feed, err := newFeed(hub, namespace)
	if err != nil {
		return nil, err
	}
	_, err = kube.Each(ctx, feed, func(object metav1.Object) {
		switch cluster := object.(type) {
		case *v1beta2.Cluster:
			drafts = append(drafts, Draft{ObjectMeta: cluster.ObjectMeta, Paused: ptr.Deref(cluster.Spec.Paused, false)})
		case *v1beta1.Cluster:
			drafts = append(drafts, Draft{ObjectMeta: cluster.ObjectMeta, Paused: cluster.Spec.Paused})
		}
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return drafts, err
}

// With returns a provider that answers as p would if the drafts were stored.
// A Cluster that exists keeps its status, and a new one has none.
func (p *Provider) With(drafts []Draft) remote.Provider {
	return WithDrafts(p, drafts)
}

// WithDrafts is With for a provider that joins the Providers of several namespaces.
func WithDrafts(stored remote.Provider, drafts []Draft) remote.Provider {
	return drafted{stored: stored, drafts: drafts}
}

// drafted is a provider whose Clusters are the stored ones, with some drafts applied.
type drafted struct {
	stored remote.Provider
	drafts []Draft
}

func (d drafted) Uses(secret metav1.Object) bool { return d.stored.Uses(secret) }

func (d drafted) Clusters(secrets remote.Secrets) ([]remote.Cluster, error) {
	stored, err := d.stored.Clusters(secrets)
	if err != nil {
		return nil, err
	}
	clusters := map[remote.ID]remote.Cluster{}
	for _, cluster := range stored {
		clusters[cluster.ID] = cluster
	}
	for _, draft := range d.drafts {
		cluster, _ := describe(&v1beta2.Cluster{ObjectMeta: draft.ObjectMeta, Spec: v1beta2.ClusterSpec{Paused: &draft.Paused}})
		if before, exists := clusters[cluster.ID]; exists {
			cluster.Lifecycle.Initialized = before.Lifecycle.Initialized
			cluster.Lifecycle.Conditions = before.Lifecycle.Conditions
			cluster.Lifecycle.Created = before.Lifecycle.Created
			cluster.Unusable = before.Unusable
			cluster.Registrations[0].Resource = before.Registrations[0].Resource
		}
		clusters[cluster.ID] = withCredentials(secrets, *cluster)
	}
	return slices.Collect(maps.Values(clusters)), nil
}
