package hub

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	metadataclient "k8s.io/client-go/metadata"

	"github.com/secret-courier/secret-courier/internal/kube"
)

var secretsResource = corev1.SchemeGroupVersion.WithResource("secrets")

type metadata = *metav1.PartialObjectMetadata

// server is every request that this package makes of the hub's API server.
type server interface {
	secretsMetadata() metadataclient.Getter
	// metadataFeed has the metadata of a resource in one namespace, or in all if that is empty.
	metadataFeed(resource schema.GroupVersionResource, namespace string) kube.Feed
	// dataFeed has the whole Secrets of one namespace.
	dataFeed(namespace string) kube.Feed
	getSecret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error)
	getConfigMap(ctx context.Context, name types.NamespacedName) (*corev1.ConfigMap, error)
	getMetadata(ctx context.Context, resource schema.GroupVersionResource, name types.NamespacedName) (metadata, error)
	Probe(ctx context.Context) error
	Disconnect()
}

// feedsOf returns the feeds of a resource's metadata in some namespaces, or in all if there are none.
func feedsOf(s server, resource schema.GroupVersionResource, namespaces []string) kube.Feeds {
	return kube.FeedsIn(namespaces, func(namespace string) kube.Feed { return s.metadataFeed(resource, namespace) })
}

// apiServer implements server.
type apiServer struct{ *kube.Client }

func (s apiServer) metadataFeed(resource schema.GroupVersionResource, namespace string) kube.Feed {
	return kube.NewFeed(s.Metadata.Resource(resource).Namespace(namespace), metav1.ListOptions{})
}

func (s apiServer) dataFeed(namespace string) kube.Feed {
	return kube.NewFeed(s.Core.Secrets(namespace), metav1.ListOptions{})
}

func (s apiServer) secretsMetadata() metadataclient.Getter {
	return s.Metadata.Resource(secretsResource)
}

func (s apiServer) getSecret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	return kube.Call(ctx, s.Core.Secrets(name.Namespace).Get, name.Name, metav1.GetOptions{})
}

func (s apiServer) getConfigMap(ctx context.Context, name types.NamespacedName) (*corev1.ConfigMap, error) {
	return kube.Call(ctx, s.Core.ConfigMaps(name.Namespace).Get, name.Name, metav1.GetOptions{})
}

func (s apiServer) getMetadata(ctx context.Context, resource schema.GroupVersionResource, name types.NamespacedName) (metadata, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	return s.Metadata.Resource(resource).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
}
