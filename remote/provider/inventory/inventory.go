package inventory

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/remote"
	"github.com/secret-courier/secret-courier/remote/conn"
	"github.com/secret-courier/secret-courier/remote/internal/follow"
)

// New returns the inventory of one namespace of the hub, or of all if it is empty.
func New(hub *conn.Client, namespace string, kind Kind) (remote.Inventory, error) {
	r, err := newReader(kind)
	if err != nil {
		return nil, fmt.Errorf("kind %s: %w", kind.Name, err)
	}
	client, err := hub.Dynamic()
	if err != nil {
		return nil, err
	}
	listed := namespace
	if kind.IsClusterScoped() {
		listed = metav1.NamespaceNone
	}
	return follow.New(follow.Options{
		Name: kind.Name, Resource: kind.resource().GroupResource(), Namespace: namespace, Describe: r.describe, MayName: kind.mayName,
		Feed: kube.NewFeed(client.Resource(kind.resource()).Namespace(listed), metav1.ListOptions{}), HasDisplayNames: len(kind.DisplayName) > 0,
	}), nil
}

// mayName reports whether a Secret could be the credentials of some object of this kind, by its name and by what it holds.
func (k *Kind) mayName(secret *corev1.Secret) bool {
	if !slices.ContainsFunc(k.Secret.Name, func(name string) bool { return name == secret.Name || strings.Contains(name, "{") }) {
		return false
	}
	if k.Token != nil {
		return len(secret.Data[k.Token.Key]) > 0
	}
	return follow.HasKubeconfig(secret)
}
