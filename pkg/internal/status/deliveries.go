package status

import (
	"context"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/remote/conn"
)

// Deliveries is a typed client for SecretDelivery objects.
type Deliveries struct{ rest rest.Interface }

// NewDeliveries returns a client for the hub's SecretDelivery objects.
func NewDeliveries(hub *conn.Client) (Deliveries, error) {
	client, err := hub.Custom(api.GroupVersion, api.AddToScheme)
	return Deliveries{rest: client}, err
}

// In returns the client for one namespace, or for all if that is empty.
func (d Deliveries) In(namespace string) *gentype.ClientWithList[*api.SecretDelivery, *api.SecretDeliveryList] {
	return gentype.NewClientWithList("secretdeliveries", d.rest, metav1.ParameterCodec, namespace,
		func() *api.SecretDelivery { return &api.SecretDelivery{} },
		func() *api.SecretDeliveryList { return &api.SecretDeliveryList{} })
}

// store mirrors the SecretDelivery objects, so that only differences are written.
type store struct {
	client Deliveries
	mirror conn.Mirror[*api.SecretDelivery, *api.SecretDelivery]
	// answered is closed after the first list, whatever its result.
	answered chan struct{}
	usable   atomic.Bool
}

func newStore(client Deliveries, changed func(types.NamespacedName)) *store {
	s := &store{client: client, answered: make(chan struct{})}
	s.mirror.Changed = changed
	s.mirror.Reduce = func(delivery *api.SecretDelivery) (*api.SecretDelivery, bool) {
		delivery.ManagedFields = nil
		return delivery, true
	}
	return s
}

func (s *store) follow(ctx context.Context) {
	log := logr.FromContextOrDiscard(ctx)
	first, complained := true, false
	s.mirror.Follow(ctx, conn.NewFeed(s.client.In(metav1.NamespaceAll), metav1.ListOptions{}), func(err error) {
		s.usable.Store(err == nil)
		switch {
		case err == nil && complained:
			log.Info("Writing SecretDelivery objects from now on")
			complained = false
		case complained:
		case apierrors.IsNotFound(err):
			log.Info("The SecretDelivery CRD is not installed, so Secrets are delivered without status; apply config/crd to get it")
			complained = true
		case apierrors.IsForbidden(err):
			log.Error(err, "Secrets are delivered without status; grant the rights in config/default")
			complained = true
		}
		if first {
			close(s.answered)
			first = false
		}
	})
}

// write makes the stored object say what the summary does, or removes it if that is nil.
func (s *store) write(ctx context.Context, name types.NamespacedName, sum *summary) error {
	if !s.usable.Load() {
		return nil // The next list brings every source back.
	}
	client := s.client.In(name.Namespace)
	stored, exists := s.mirror.Get(name)
	if sum == nil {
		if !exists {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, conn.RequestTimeout)
		defer cancel()
		err := client.Delete(ctx, name.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &stored.UID}})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}

	wanted := &api.SecretDelivery{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
	if exists {
		wanted = stored.DeepCopy()
	}
	// With an owner, the object goes with its source even while we are down.
	wanted.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: name.Name, UID: sum.source.UID}}
	wanted.Status = sum.status
	var err error
	switch {
	case !exists:
		wanted, err = conn.Call(ctx, client.Create, wanted, metav1.CreateOptions{})
	case equality.Semantic.DeepEqual(stored, wanted):
		return nil
	default:
		wanted, err = conn.Call(ctx, client.Update, wanted, metav1.UpdateOptions{})
	}
	if err == nil {
		s.mirror.Put(wanted)
	}
	return err
}
