package clustertest

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/remote"
)

// Hub is an apply.Hub that protects no Secret. It answers each confirmation by calling itself, and agrees if it is nil.
type Hub func(context.Context) error

// Confirm calls the function.
func (h Hub) Confirm(ctx context.Context, _ *plan.Snapshot, _ types.NamespacedName, _ *remote.Cluster) error {
	if h == nil {
		return nil
	}
	return h(ctx)
}

// Protects says no.
func (Hub) Protects(context.Context, *corev1.Secret) (bool, error) { return false, nil }

// ConfirmGone calls the function.
func (h Hub) ConfirmGone(ctx context.Context, input types.NamespacedName) error {
	return h.Confirm(ctx, nil, input, nil)
}
