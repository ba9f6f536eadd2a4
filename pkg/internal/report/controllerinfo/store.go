package controllerinfo

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/report/writer"
)

// Load returns what an earlier run saved. That is empty if the ConfigMap is missing, forbidden or damaged.
func Load(ctx context.Context, client typedcorev1.ConfigMapsGetter, namespace string) (*Info, error) {
	configMap, err := kube.Call(ctx, client.ConfigMaps(namespace).Get, ConfigMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return &Info{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read ConfigMap %s/%s: %w", namespace, ConfigMapName, err)
	}
	if info, err := Parse(configMap); err == nil {
		return info, nil
	}
	return &Info{}, nil
}

// Store is where a Writer keeps the ConfigMap. NewStore returns the one on the hub.
type Store interface {
	Follow(context.Context, writer.Events[string, *corev1.ConfigMap])
	Put(context.Context, *corev1.ConfigMap) error
}

// NewStore returns the store in the controller's namespace.
func NewStore(client typedcorev1.ConfigMapsGetter, namespace string) Store {
	configMaps := client.ConfigMaps(namespace)
	return writer.NewStore(writer.StoreOptions[string, *corev1.ConfigMap]{
		Kind: "ConfigMap", Without: "plan and prune cannot learn the controller's flags",
		Feeds:   kube.Feeds{namespace: kube.NewFeed(configMaps, metav1.SingleObject(metav1.ObjectMeta{Name: ConfigMapName}))},
		In:      func(string) writer.Client[*corev1.ConfigMap] { return configMaps },
		KeyOf:   func(configMap *corev1.ConfigMap) (string, bool) { return configMap.Name, true },
		Content: func(configMap *corev1.ConfigMap) []byte { return []byte(configMap.Data[infoKey]) },
	})
}
