package lookup

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// Overviews keeps a copy of the sources and the SecretDeliveries that the command status shows. It is not safe for concurrent use.
type Overviews struct {
	// parts has one for the namespace that was asked for, or one for each that the controller reads.
	parts []*overviewPart
}

// overviewPart covers one namespace, or all.
type overviewPart struct {
	hub       *Hub
	namespace string
	selection metav1.ListOptions

	deliveries kube.Mirror[*api.SecretDelivery, *api.SecretDelivery]
	// secrets has the metadata of each source. Its Items are nil if Secrets may not be listed.
	secrets kube.Mirror[*metav1.PartialObjectMetadata, *metav1.PartialObjectMetadata]
	// inputs returns the reader of inputs for one Overview.
	inputs func() holdings.Inputs
}

// Overviews lists the sources of a namespace, or of all if that is empty. Unless name is empty, it lists only that source.
// For a caller who may not list the whole hub, all means those that a confined controller reads.
func (h *Hub) Overviews(ctx context.Context, namespace, name string) (*Overviews, error) {
	part, err := h.overviewPart(ctx, namespace, name)
	if !apierrors.IsForbidden(err) || namespace != metav1.NamespaceAll {
		return &Overviews{parts: []*overviewPart{part}}, err
	}
	controller, unknown := h.scope(ctx)
	if unknown != nil || !controller.IsConfined() {
		return nil, err
	}
	all := &Overviews{}
	for _, namespace := range controller.Namespaces() {
		if part, err = h.overviewPart(ctx, namespace, name); err != nil {
			return nil, err
		}
		all.parts = append(all.parts, part)
	}
	return all, nil
}

// Now returns the status of the sources as they were last listed or watched, for a controller with this scope.
func (all *Overviews) Now(scope model.Scope) (overview holdings.Overview) {
	overview.Deliveries = []*api.SecretDelivery{}
	for _, o := range all.parts {
		some := holdings.NewOverview(o.deliveries.Items(), o.secrets.Items(), o.inputs(), scope)
		overview.Deliveries, overview.Assumed = append(overview.Deliveries, some.Deliveries...), overview.Assumed || some.Assumed
		overview.UnreportedSince = model.Earliest(overview.UnreportedSince, some.UnreportedSince)
	}
	return overview
}

// Follow keeps the copy up to date until stop is called. It calls broken, from other goroutines, when a watch of the status fails.
func (all *Overviews) Follow(ctx context.Context, broken func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watches sync.WaitGroup
	for _, o := range all.parts {
		o.follow(ctx, &watches, broken)
	}
	return func() {
		cancel()
		watches.Wait()
	}
}

func (h *Hub) overviewPart(ctx context.Context, namespace, name string) (*overviewPart, error) {
	o := &overviewPart{hub: h, namespace: namespace, inputs: func() holdings.Inputs { return h.Inputs(ctx) }}
	if name != "" {
		o.selection = metav1.SingleObject(metav1.ObjectMeta{Name: name})
	}
	o.deliveries.Reduce = func(delivery *api.SecretDelivery) (*api.SecretDelivery, bool) { return delivery, true }
	o.secrets.Reduce = func(secret *metav1.PartialObjectMetadata) (*metav1.PartialObjectMetadata, bool) {
		return secret, source.IsSource(secret)
	}
	if err := o.deliveries.List(ctx, o.deliveriesFeed()); apierrors.IsNotFound(err) {
		return nil, ErrNoStatusCRD
	} else if err != nil {
		return nil, h.Explain(err)
	}
	if err := o.secrets.List(ctx, h.secretsFeed(namespace, o.selection)); err != nil && !apierrors.IsForbidden(err) {
		return nil, h.Explain(err)
	}
	return o, nil
}

func (o *overviewPart) deliveriesFeed() kube.Feed {
	return kube.NewFeed(o.hub.Deliveries.In(o.namespace), o.selection)
}

func (o *overviewPart) follow(ctx context.Context, watches *sync.WaitGroup, broken func(error)) {
	watches.Go(func() {
		o.deliveries.Follow(ctx, o.deliveriesFeed(), func(err error) {
			if err != nil {
				broken(err)
			}
		})
	})
	if o.secrets.Items() != nil {
		watches.Go(func() { o.secrets.Follow(ctx, o.hub.secretsFeed(o.namespace, o.selection), func(error) {}) })
	}
	// Any Secret may be an input, so watching them is costly. It begins only once a source is seen to have inputs.
	watched := sync.OnceValue(func() holdings.Inputs { return o.hub.watchInputs(ctx, o.namespace, watches) })
	o.inputs = func() holdings.Inputs {
		if !o.hasInputs() {
			return nil
		}
		return watched()
	}
}

func (o *overviewPart) hasInputs() bool {
	for _, secret := range o.secrets.View() {
		if _, composed := secret.Annotations[api.AnnotationFrom]; composed {
			return true
		}
	}
	return false
}
