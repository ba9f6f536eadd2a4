package inspect

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/pkg/internal/clustererror"
	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
	"github.com/secret-courier/secret-courier/remote"
	"github.com/secret-courier/secret-courier/remote/conn"
)

// TargetState says what one target holds.
type TargetState int

// The states of a target.
const (
	Missing TargetState = iota
	NotCurrent
	Current
)

// Target reads one target live, with no right but get.
// It asks only about the content: not about wiring, grants, pauses, or which install wrote the copy.
func Target(ctx context.Context, client *conn.Client, cluster *remote.Cluster, src *source.Source, namespace string) (TargetState, error) {
	live, err := conn.Call(ctx, client.Core.Secrets(namespace).Get, src.Spec.CopyName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Missing, nil
	}
	if err != nil {
		return Missing, clustererror.Explain(cluster, namespace, err)
	}
	if plan.NewSecret(live).IsCurrentCopyOf(src) {
		return Current, nil
	}
	return NotCurrent, nil
}
