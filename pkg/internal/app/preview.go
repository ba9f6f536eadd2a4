package app

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/hub"
	"github.com/secret-courier/secret-courier/remote"
	"github.com/secret-courier/secret-courier/remote/provider/argocd"
	"github.com/secret-courier/secret-courier/remote/provider/capi"
	"github.com/secret-courier/secret-courier/remote/provider/kubeconfig"
)

// ClusterDraft is what a manifest can say of a Cluster API Cluster.
type ClusterDraft = capi.Draft

// ListClusterDrafts reads the Clusters of one namespace of the hub.
func ListClusterDrafts(ctx context.Context, client *kube.Client, namespace string) ([]ClusterDraft, error) {
	return capi.ListDrafts(ctx, client, namespace)
}

// MayRegister reports, from metadata alone, whether a Secret may register a cluster or hold a Cluster's credentials.
func MayRegister(secret metav1.Object) bool {
	return slices.ContainsFunc(providers(capi.Inferred{}), func(provider remote.Provider) bool { return provider.Uses(secret) })
}

// PreviewClusters returns the clusters that a loaded hub would have if these Secrets and Clusters were stored.
func PreviewClusters(ctx context.Context, loaded *hub.Hub, secrets []*corev1.Secret, drafts []ClusterDraft) (map[remote.ID]*remote.Cluster, error) {
	return loaded.Preview(ctx, secrets, func(provider remote.Provider) remote.Provider {
		if clusterAPI, ok := provider.(joined[*capi.Provider]); ok {
			return capi.WithDrafts(clusterAPI, drafts)
		}
		return provider
	})
}

// ClustersOf returns the clusters that some Secrets and Clusters register, one for each registration, with no regard to the hub.
func ClustersOf(secrets []*corev1.Secret, drafts []ClusterDraft) (clusters []remote.Cluster) {
	for _, provider := range []remote.Provider{kubeconfig.Provider{}, new(capi.Provider).With(drafts), argocd.Provider{}} {
		found, _ := provider.Clusters(secretList(secrets)) // Only reading the hub can fail.
		clusters = append(clusters, found...)
	}
	return clusters
}

// secretList implements remote.Secrets for Secrets that register clusters themselves.
type secretList []*corev1.Secret

func (secretList) Get(_, _ string) (*corev1.Secret, error) { return nil, nil }

func (l secretList) Matching(test func(metav1.Object) bool) ([]*corev1.Secret, error) {
	return slices.DeleteFunc(slices.Clone(l), func(secret *corev1.Secret) bool { return !test(secret) }), nil
}
