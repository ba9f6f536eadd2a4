package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// ErrNoStatusCRD says that the hub cannot store the status of sources.
var ErrNoStatusCRD = poll.Final(errors.New("the hub has no SecretDelivery CRD, so there is no status; apply config/crd, or use secret-courier plan"))

// Delivery reads a source's SecretDelivery. It returns nil with any error.
func (h *Hub) Delivery(ctx context.Context, name types.NamespacedName) (*api.SecretDelivery, error) {
	delivery, err := kube.Call(ctx, h.Deliveries.In(name.Namespace).Get, name.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return delivery, nil
}

// HasStatusCRD tells a SecretDelivery that is not written yet from a hub that can have none.
func (h *Hub) HasStatusCRD(ctx context.Context, namespace string) bool {
	return !apierrors.IsNotFound(kube.Do(ctx, func(ctx context.Context) error {
		_, err := h.Deliveries.In(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		return err
	}))
}

// SecretMetadata reads a Secret without its data.
func (h *Hub) SecretMetadata(ctx context.Context, name types.NamespacedName) (secret *metav1.PartialObjectMetadata, err error) {
	err = kube.Do(ctx, func(ctx context.Context) error {
		secret, err = h.Client.Metadata.Resource(SecretsResource).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		return err
	})
	return secret, err
}

// secretsFeed lists and watches Secrets without their data.
func (h *Hub) secretsFeed(namespace string, selection metav1.ListOptions) kube.Feed {
	return kube.NewFeed(h.Client.Metadata.Resource(SecretsResource).Namespace(namespace), selection)
}

// CheckSource takes the result of reading a Secret, and returns an error unless that is a source.
// The error is final unless the read may succeed another time.
func (h *Hub) CheckSource(name types.NamespacedName, secret metav1.Object, err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return poll.Final(fmt.Errorf("there is no Secret %s; check the name and -n", name))
	case err != nil:
		return poll.FinalIfRefused(h.Explain(err))
	case !source.IsSource(secret):
		return poll.Final(fmt.Errorf("%s %s", name, source.WhyNoSource(secret)))
	}
	return nil
}

// Source reads one source and its status. If there is no such source, the result is Gone.
func (h *Hub) Source(ctx context.Context, name types.NamespacedName) (*holdings.Source, error) {
	sources, err := h.sources(ctx, name.Namespace, metav1.SingleObject(metav1.ObjectMeta{Name: name.Name}))
	return cmp.Or(sources[name.String()], &holdings.Source{}), err
}

// sources returns sources by namespace/name. If Secrets may not be listed, it returns one that is Assumed for each status.
func (h *Hub) sources(ctx context.Context, namespace string, selection metav1.ListOptions) (map[string]*holdings.Source, error) {
	deliveries := map[string]*api.SecretDelivery{}
	_, err := kube.Each(ctx, kube.NewFeed(h.Deliveries.In(namespace), selection), func(delivery *api.SecretDelivery) {
		deliveries[delivery.Namespace+"/"+delivery.Name] = delivery
	})
	if apierrors.IsNotFound(err) {
		return nil, ErrNoStatusCRD
	} else if err != nil {
		return nil, h.Explain(err)
	}
	sources, inputs := map[string]*holdings.Source{}, h.Inputs(ctx)
	_, err = kube.Each(ctx, h.secretsFeed(namespace, selection), func(secret *metav1.PartialObjectMetadata) {
		if name := secret.Namespace + "/" + secret.Name; source.IsSource(secret) {
			sources[name] = holdings.NewSource(secret, deliveries[name], inputs)
		}
	})
	if apierrors.IsForbidden(err) {
		for name, delivery := range deliveries {
			sources[name] = holdings.AssumedSource(delivery)
		}
	} else if err != nil {
		return nil, h.Explain(err)
	}
	return sources, nil
}

// Outlines returns the outline in each SecretDelivery of one namespace, or of all. It is nil if the object has none.
func (h *Hub) Outlines(ctx context.Context, namespace string) (map[types.NamespacedName]*api.SourceOutline, error) {
	outlines := map[types.NamespacedName]*api.SourceOutline{}
	_, err := kube.Each(ctx, kube.NewFeed(h.Deliveries.In(namespace), metav1.ListOptions{}), func(delivery *api.SecretDelivery) {
		outlines[types.NamespacedName{Namespace: delivery.Namespace, Name: delivery.Name}] = delivery.Status.Outline
	})
	if apierrors.IsNotFound(err) {
		return nil, ErrNoStatusCRD
	} else if err != nil {
		return nil, h.Explain(err)
	}
	return outlines, nil
}
