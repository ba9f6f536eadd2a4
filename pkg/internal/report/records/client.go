package records

import (
	"cmp"
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/remote"
)

// labelLeftovers says whether a record has any leftovers. An earlier release's record lacks it.
const labelLeftovers = api.Prefix + "has-leftovers"

// Client is a typed client for ClusterDelivery objects.
type Client struct{ rest rest.Interface }

// NewClient returns a client for the hub's ClusterDelivery objects.
func NewClient(hub *kube.Client) (Client, error) {
	client, err := hub.Custom(api.GroupVersion, api.AddToScheme)
	return Client{rest: client}, err
}

// In returns the client for one namespace, or for all if that is empty.
func (c Client) In(namespace string) *gentype.ClientWithList[*api.ClusterDelivery, *api.ClusterDeliveryList] {
	return gentype.NewClientWithList("clusterdeliveries", c.rest, metav1.ParameterCodec, namespace,
		func() *api.ClusterDelivery { return &api.ClusterDelivery{} },
		func() *api.ClusterDeliveryList { return &api.ClusterDeliveryList{} })
}

// Read returns the records in some namespaces, or in all if there are none. With a name, it reads only the clusters that have it.
func (c Client) Read(ctx context.Context, namespaces []string, name string) (map[remote.ID]*Record, error) {
	selection := metav1.ListOptions{}
	if name != "" {
		selection = metav1.SingleObject(metav1.ObjectMeta{Name: objectName(name, 0)})
	}
	var objects []*api.ClusterDelivery
	feeds := kube.FeedsIn(namespaces, func(namespace string) kube.Feed { return kube.NewFeed(c.In(namespace), selection) })
	err := kube.EachIn(ctx, feeds, func(object *api.ClusterDelivery) { objects = append(objects, object) })
	if err != nil || name == "" {
		return join(objects), err
	}
	for _, first := range objects {
		for index := 1; index < min(partOf(&first.Status).Count, maxParts); index++ {
			part, err := kube.Call(ctx, c.In(first.Namespace).Get, objectName(name, index), metav1.GetOptions{})
			if err == nil {
				objects = append(objects, part)
			} else if !apierrors.IsNotFound(err) {
				return nil, err
			}
		}
	}
	return join(objects), nil
}

// ReadWithLeftovers returns the records in all namespaces that may have leftovers. Like Find, it may be a moment behind.
func (c Client) ReadWithLeftovers(ctx context.Context) (map[remote.ID]*Record, error) {
	return c.search(ctx, metav1.ListOptions{LabelSelector: labelLeftovers + "!=false"})
}

// Find returns the clusters in all namespaces that have a name.
func (c Client) Find(ctx context.Context, name string) ([]remote.ID, error) {
	found, err := c.search(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: objectName(name, 0)}))
	return slices.Collect(maps.Keys(found)), err
}

// search asks the server's cache, which may be a moment behind. Its etcd would have to decode every record to find a few.
func (c Client) search(ctx context.Context, selection metav1.ListOptions) (map[remote.ID]*Record, error) {
	selection.ResourceVersion = "0"
	var objects []*api.ClusterDelivery
	err := kube.Do(ctx, func(ctx context.Context) error {
		list, err := c.In(metav1.NamespaceAll).List(ctx, selection)
		for i := 0; err == nil && i < len(list.Items); i++ {
			objects = append(objects, &list.Items[i])
		}
		return err
	})
	return join(objects), err
}

// Forget deletes the record of a cluster that is Deregistered. The controller then forgets the cluster, and does not write the record again.
// In a namespace that is outside the scope, the record counts as Deregistered whatever it says.
func (c Client) Forget(ctx context.Context, id remote.ID, scope model.Scope) error {
	var objects []*api.ClusterDelivery
	collect := func(object *api.ClusterDelivery) {
		if of, inPlace := clusterOf(object); inPlace && of == id && (object.Status.Reason == api.ReasonDeregistered || !scope.Reads(id.Namespace)) {
			objects = append(objects, object)
		}
	}
	_, err := kube.Each(ctx, kube.NewFeed(c.In(metav1.NamespaceAll), metav1.ListOptions{}), collect)
	if apierrors.IsForbidden(err) && scope.IsConfined() {
		err = kube.EachIn(ctx, kube.FeedsIn(scope.Namespaces(), func(namespace string) kube.Feed { return kube.NewFeed(c.In(namespace), metav1.ListOptions{}) }), collect)
	}
	if apierrors.IsForbidden(err) {
		_, err = kube.Each(ctx, kube.NewFeed(c.In(id.Namespace), metav1.ListOptions{}), collect)
	}
	if err != nil {
		return err
	}
	// The first part is deleted first, because the controller restores the other parts for as long as that one exists.
	slices.SortFunc(objects, func(a, b *api.ClusterDelivery) int {
		return cmp.Compare(partOf(&a.Status).Index, partOf(&b.Status).Index)
	})
	for _, object := range objects {
		// The cluster may have been registered again meanwhile.
		options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &object.ResourceVersion}}
		err := kube.Do(ctx, func(ctx context.Context) error { return c.In(object.Namespace).Delete(ctx, object.Name, options) })
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
