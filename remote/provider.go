package remote

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterLabel registers a cluster.
//   - On a hub Secret with a kubeconfig: The name under which it registers the cluster.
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
