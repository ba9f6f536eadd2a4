package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/ha/shard"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
)

// ErrNoController says that no controller has published its ConfigMap on the hub.
var ErrNoController = errors.New("found no controller's ConfigMap on this hub; check --context and --controller-namespace, or start the controller")

// Controller reads the ConfigMap in which the controller describes itself.
func (h *Hub) Controller(ctx context.Context) (*controllerinfo.Info, error) {
	var found []*corev1.ConfigMap
	var err error
	if namespace := h.ControllerNamespace; namespace != "" {
		var configMap *corev1.ConfigMap
		configMap, err = kube.Call(ctx, h.Client.Core.ConfigMaps(namespace).Get, controllerinfo.ConfigMapName, metav1.GetOptions{})
		if err == nil {
			found = append(found, configMap)
		}
	} else {
		feed := kube.NewFeed(h.Client.Core.ConfigMaps(metav1.NamespaceAll), metav1.ListOptions{LabelSelector: api.LabelController})
		_, err = kube.Each(ctx, feed, func(configMap *corev1.ConfigMap) { found = append(found, configMap) })
	}
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("may not look for the controller's ConfigMap; pass --controller-namespace, and get the right to read it there: %w", err)
	case err != nil && !apierrors.IsNotFound(err):
		return nil, h.Explain(err)
	case len(found) == 0:
		return nil, ErrNoController
	case len(found) > 1:
		var namespaces []string
		for _, configMap := range found {
			namespaces = append(namespaces, configMap.Namespace)
		}
		return nil, ambiguous("there are controllers in %s; choose one with --controller-namespace", strings.Join(namespaces, " and "))
	}
	return controllerinfo.Parse(found[0])
}

// RecordedKinds guesses the controller's --cluster-kinds, for a caller who cannot read its ConfigMap.
// It returns the built-in kinds among the records of all namespaces or, if those may not be listed, of the given ones.
func (h *Hub) RecordedKinds(ctx context.Context, namespaces ...string) controllerinfo.Kinds {
	stored, _ := h.Records(ctx, namespaces...) // Without them, only the standard kinds are known.
	recorded := map[string]bool{}
	for _, record := range stored.ByID {
		recorded[record.Kind] = true
	}
	return controllerinfo.Kinds{Builtin: slices.DeleteFunc(app.BuiltinKinds(), func(name string) bool { return !recorded[name] })}
}

// ControllerOrGuess is Controller for a command that can do without. Its guess has only the RecordedKinds, and so trusts no namespace.
func (h *Hub) ControllerOrGuess(ctx context.Context, namespace string) *controllerinfo.Info {
	if controller, err := h.Controller(ctx); err == nil {
		return controller
	}
	return &controllerinfo.Info{Kinds: h.RecordedKinds(ctx, namespace)}
}

// scope returns what the controller says of the namespaces that it reads. For a caller who cannot read that, it reads the whole hub.
func (h *Hub) scope(ctx context.Context) (*controllerinfo.Info, error) {
	controller, err := h.Controller(ctx)
	if errors.Is(err, ErrNoController) || IsAmbiguous(err) || apierrors.IsForbidden(err) {
		return &controllerinfo.Info{}, nil
	}
	return controller, err
}

// CheckWatched returns an error if the controller is known not to read a namespace.
func (h *Hub) CheckWatched(ctx context.Context, namespace string) error {
	if controller, err := h.scope(ctx); err == nil && !controller.Reads(namespace) {
		return poll.Final(errors.New(controller.WhyUnread(namespace)))
	}
	return nil
}

// Liveness tells whether a controller is running.
func (h *Hub) Liveness(ctx context.Context) holdings.Liveness {
	_, liveness, _ := h.ControllerAndLiveness(ctx) // Liveness allows for a ConfigMap that cannot be read.
	return liveness
}

// ControllerAndLiveness is Controller and Liveness with one read of the ConfigMap. The Liveness is valid also after an error.
func (h *Hub) ControllerAndLiveness(ctx context.Context) (*controllerinfo.Info, holdings.Liveness, error) {
	info, err := h.Controller(ctx)
	switch {
	case errors.Is(err, ErrNoController):
		return nil, holdings.Liveness{Down: err.Error()}, err
	case err != nil:
		return nil, holdings.Liveness{}, err
	}
	var leases holdings.Leases
	if own, err := h.lease(ctx, info.Namespace, controllerinfo.LeaseName); err == nil || apierrors.IsNotFound(err) {
		leases.Controller = own
	}
	if info.Shards > 1 {
		if writers, err := h.lease(ctx, info.Namespace, shard.StatusLease); err == nil {
			leases.Status = writers
		}
	}
	return info, holdings.NewLiveness(info, leases, time.Now()), nil
}

// lease returns an empty Lease with any error.
func (h *Hub) lease(ctx context.Context, namespace, name string) (*coordinationv1.Lease, error) {
	current := &coordinationv1.Lease{}
	client, err := h.Client.Custom(coordinationv1.SchemeGroupVersion, coordinationv1.AddToScheme)
	if err != nil {
		return current, err
	}
	return current, kube.Do(ctx, func(ctx context.Context) error {
		return client.Get().Namespace(namespace).Resource("leases").Name(name).Do(ctx).Into(current)
	})
}
