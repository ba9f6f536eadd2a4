package remote

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterLabel makes a Secret with a kubeconfig a registration, and has the cluster's name.
const ClusterLabel = "secret-courier.io/cluster"

// ErrLoading means that data is still being read. The caller is notified when it should ask again.
var ErrLoading = errors.New("still loading")

// Provider describes the clusters of one kind of registration.
type Provider interface {
	// Uses reports, from metadata alone, whether Clusters may ask for this Secret.
	Uses(secret metav1.Object) bool
	// Clusters describes every cluster of this kind without blocking. An error
	// means "unknown", never "none".
	Clusters(secrets Secrets) ([]Cluster, error)
}

// Watcher is a Provider whose registrations are not Secrets, so that it has to
// follow them itself.
type Watcher interface {
	Provider
	// Watch runs until ctx ends, and calls changed whenever Clusters may have a new answer.
	Watch(ctx context.Context, changed func())
}

// Secrets gives providers the hub Secrets that they use. The results are shared
// and must not be changed.
type Secrets interface {
	// Get returns nil and no error if there is no such Secret.
	Get(namespace, name string) (*corev1.Secret, error)
	// Matching returns the Secrets whose metadata passes the test.
	Matching(test func(metav1.Object) bool) ([]*corev1.Secret, error)
}

// FromSecret describes a cluster whose registration is a Secret with
// credentials. The caller supplies Credentials.Load. Since that could read any
// part of the Secret, Credentials.Version changes with every edit until the
// caller replaces it by a CredentialsVersion.
func FromSecret(name string, secret *corev1.Secret) Cluster {
	registration := NewRegistration(corev1.SchemeGroupVersion.WithResource("secrets"), "Secret", secret)
	registration.Project = ArgoCDProject(secret)
	return Cluster{
		ID:            ID{Namespace: secret.Namespace, Name: strings.ToLower(strings.TrimSpace(name))},
		Labels:        secret.Labels,
		Registrations: []Registration{registration},
		Credentials:   Credentials{Secret: secret.Name, Version: secret.ResourceVersion},
	}
}

// Merge combines the answers of providers, given in order of precedence. The
// first registration of an ID supplies the credentials. If a later one has a
// Lifecycle, the cluster also gets that, its labels and its Registrations.
// An inventory always adds its Registrations, but only labels that the cluster lacks.
// A cluster with a Project ranks below every other, so it cannot take or dispute their IDs.
func Merge(ranked ...[]Cluster) map[ID]*Cluster {
	merged := map[ID]*Cluster{}
	ranks := map[ID]int{}
	for rank, clusters := range projectsLast(ranked) {
		for _, cluster := range clusters {
			first, taken := merged[cluster.ID]
			switch {
			case cluster.ID.Name == InCluster.Name && cluster.ID != InCluster:
				// The name is reserved.
			case !taken:
				merged[cluster.ID], ranks[cluster.ID] = &cluster, rank
			case ranks[cluster.ID] == rank:
				first.Duplicated = true
				first.Registrations = slices.Concat(first.Registrations, cluster.Registrations)
			case cluster.Inventory() != "":
				first.addInventory(&cluster)
			case cluster.Lifecycle != nil && first.Lifecycle == nil:
				labels := map[string]string{}
				maps.Copy(labels, first.Labels)
				maps.Copy(labels, cluster.Labels)
				first.Labels, first.Lifecycle = labels, cluster.Lifecycle
				first.Registrations = slices.Concat(first.Registrations, cluster.Registrations)
			}
		}
	}
	return merged
}

func projectsLast(ranked [][]Cluster) [][]Cluster {
	reordered := make([][]Cluster, 2*len(ranked))
	for rank, clusters := range ranked {
		for _, cluster := range clusters {
			at := rank
			if cluster.Project() != "" {
				at += len(ranked)
			}
			reordered[at] = append(reordered[at], cluster)
		}
	}
	return reordered
}
