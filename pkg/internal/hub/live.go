package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// ErrStale means that the hub is no longer as a snapshot says.
var ErrStale = errors.New("the hub has changed since the plan was made")

// Confirm is called before a copy is deleted. It reads the copy's source and its cluster's registrations from the server,
// and fails unless they are as in the snapshot. It also fails if the hub has been restored from a backup, since that may
// be why the copy looks unwanted. name is the source's, and is zero if the deletion does not depend on a source.
func (h *Hub) Confirm(ctx context.Context, snapshot *routing.Snapshot, name types.NamespacedName, cluster *remote.Cluster) error {
	live, err := h.getSecret(ctx, name)
	if err != nil {
		return err
	}
	if known := snapshot.Sources[name]; known != nil {
		if live == nil || live.ResourceVersion != known.ResourceVersion {
			return ErrStale
		}
	} else if live != nil && (source.IsSource(live) || (source.IsMoving(live) && !snapshot.Moved[name])) {
		return ErrStale
	}
	for _, known := range cluster.Registrations {
		live, err := h.get(ctx, known.Resource, types.NamespacedName{Namespace: known.Namespace, Name: known.Name})
		if err != nil {
			return err
		}
		if live == nil || !known.Equal(remote.NewRegistration(known.Resource, known.Kind, live)) {
			return ErrStale
		}
	}
	return h.ConfirmHistory(ctx)
}

// ConfirmGone is called before a copy loses an optional input. It fails unless the server, too, lacks that object.
func (h *Hub) ConfirmGone(ctx context.Context, input types.NamespacedName) error {
	resource := secretsResource
	kind, object := model.ObjectAt(input)
	if kind == source.ConfigMap {
		resource = configMapsResource
	}
	live, err := h.get(ctx, resource, object)
	if err != nil {
		return err
	}
	if live != nil {
		return ErrStale
	}
	return h.ConfirmHistory(ctx)
}

// ConfirmHistory asks the server whether the hub has been restored from a backup. It fails if so, or if it gets no answer for now.
func (h *Hub) ConfirmHistory(ctx context.Context) error {
	position := h.secrets.position()
	switch err := h.secrets.checkHistory(ctx); {
	case errors.Is(err, kube.ErrWentBack):
		h.secrets.wentBack(position)
	case err != nil && !isPermanent(err):
		return fmt.Errorf("ask the hub whether it has gone back in time: %w", err)
	}
	switch {
	case h.secrets.staleLists.Load():
		return kube.ErrStaleLists
	case h.secrets.restored() != nil:
		return kube.ErrWentBack
	}
	return nil
}

// mayBeInput reports whether the annotation from of any source could name a Secret. Unlike
// inputs.has, it also covers sources that are paused or invalid, whose inputs are not fetched.
func (s *secrets) mayBeInput(name types.NamespacedName) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, e := range s.entries {
		if e.isSource && at.Namespace == name.Namespace && source.MayUse(e.meta, name.Name) {
			return true
		}
	}
	return false
}

// Protects reports whether a Secret found on some cluster is in fact one of this hub's sources, inputs or registrations, and
// so must not be overwritten or deleted. That can happen on any cluster, since any registration may point at the hub itself.
func (h *Hub) Protects(ctx context.Context, secret *corev1.Secret) (bool, error) {
	if source.KindOf(secret.Name) == source.ConfigMap {
		return h.protectsConfigMap(ctx, secret)
	}
	isCredential, whyUnknown := h.isCredential(secret)
	candidate := source.NewCandidate(secret, isCredential || whyUnknown != "")
	isInput := candidate.Consents || secret.Type == api.SecretTypeVersion || h.inputs.has(nameOf(secret)) || h.secrets.mayBeInput(nameOf(secret))
	if candidate.IsCopy || (!source.IsSource(secret) && !candidate.IsCredential && !isInput) {
		return false, nil
	}
	live, err := h.getSecret(ctx, nameOf(secret))
	if apierrors.IsForbidden(err) {
		return true, nil // It looks like one, and is in a namespace where nothing can show that it is none.
	}
	return live != nil && live.UID == secret.UID, err
}

// protectsConfigMap takes one in the form of a Secret. Besides inputs, it protects those that any controller keeps for itself, such as a ledger.
func (h *Hub) protectsConfigMap(ctx context.Context, configMap *corev1.Secret) (bool, error) {
	// No copy has such a label, since those of its stamp have another prefix.
	if slices.ContainsFunc(slices.Collect(maps.Keys(configMap.Labels)), func(key string) bool { return strings.HasPrefix(key, api.Prefix) }) {
		return true, nil
	}
	candidate, name := source.NewCandidate(configMap, false), nameOf(configMap)
	if candidate.IsCopy || (!candidate.Consents && !h.inputs.has(name) && !h.secrets.mayBeInput(name)) {
		return false, nil
	}
	_, object := model.ObjectAt(name)
	live, err := h.get(ctx, configMapsResource, object)
	if apierrors.IsForbidden(err) {
		return true, nil // It looks like an input, and nothing can show that it is none.
	}
	return live != nil && live.UID == configMap.UID, err
}

// RememberMoved tells the Hub, before Run or Load, of sources that an earlier run saw clusterctl take to another hub.
func (h *Hub) RememberMoved(moved []types.NamespacedName) {
	for _, name := range moved {
		h.secrets.noteMove(name)
	}
}

// getSecret reads a Secret's metadata from the server. It returns nil and no error if there is no such Secret.
func (h *Hub) getSecret(ctx context.Context, name types.NamespacedName) (metadata, error) {
	if name.Namespace == "" || name.Name == "" {
		return nil, nil // There is no source, or a damaged stamp names it.
	}
	return h.get(ctx, secretsResource, name)
}

// get reads an object's metadata from the server, and returns nil and no error
// if there is no such object. The namespace is empty for a cluster-scoped one.
func (h *Hub) get(ctx context.Context, resource schema.GroupVersionResource, name types.NamespacedName) (metadata, error) {
	live, err := h.server.getMetadata(ctx, resource, name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read %s %s from the hub: %w", resource.Resource, name, err)
	}
	return live, nil
}
