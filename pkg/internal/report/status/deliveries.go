package status

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/writer"
)

// Deliveries is a typed client for SecretDelivery objects.
type Deliveries struct{ rest rest.Interface }

// NewDeliveries returns a client for the hub's SecretDelivery objects.
func NewDeliveries(hub *kube.Client) (Deliveries, error) {
	client, err := hub.Custom(api.GroupVersion, api.AddToScheme)
	return Deliveries{rest: client}, err
}

// In returns the client for one namespace, or for all if that is empty.
func (d Deliveries) In(namespace string) *gentype.ClientWithList[*api.SecretDelivery, *api.SecretDeliveryList] {
	return gentype.NewClientWithList("secretdeliveries", d.rest, metav1.ParameterCodec, namespace,
		func() *api.SecretDelivery { return &api.SecretDelivery{} },
		func() *api.SecretDeliveryList { return &api.SecretDeliveryList{} })
}

// Feeds selects the objects of some namespaces, or of all if there are none.
func (d Deliveries) Feeds(namespaces []string, selection metav1.ListOptions) kube.Feeds {
	return kube.FeedsIn(namespaces, func(namespace string) kube.Feed { return kube.NewFeed(d.In(namespace), selection) })
}

// NewStore returns the store on the hub.
func NewStore(deliveries Deliveries, scope model.Scope, dryRun bool) Store {
	return writer.NewStore(writer.StoreOptions[model.Key, *api.SecretDelivery]{
		Kind: "SecretDelivery", Without: "Secrets are delivered without status", DryRun: dryRun,
		Feeds: deliveries.Feeds(scope.Namespaces(), metav1.ListOptions{}),
		In:    func(namespace string) writer.Client[*api.SecretDelivery] { return deliveries.In(namespace) },
		KeyOf: func(delivery *api.SecretDelivery) (model.Key, bool) {
			return model.Key{Namespace: delivery.Namespace, Name: delivery.Name}, true
		},
		Content: func(delivery *api.SecretDelivery) []byte {
			encoded, _ := json.Marshal(delivery.Status) // Strings, numbers and times always encode.
			return encoded
		},
	})
}

// RecordedVersions returns the recordedResourceVersion of each source's stored status. It is empty if the objects cannot be listed.
func (d Deliveries) RecordedVersions(ctx context.Context, scope model.Scope) map[model.Key]string {
	versions := map[model.Key]string{}
	err := kube.EachIn(ctx, d.Feeds(scope.Namespaces(), metav1.ListOptions{}), func(delivery *api.SecretDelivery) {
		versions[model.Key{Namespace: delivery.Namespace, Name: delivery.Name}] = delivery.Status.RecordedResourceVersion
	})
	if err != nil {
		return nil
	}
	return versions
}
