// Package apply carries out one operation on one cluster, and records what it
// learns in that cluster's cache.
//
// Every write is conditional. A Create fails if something is in the way, and an
// Update, Patch or Delete names the resourceVersion that the plan saw.
package apply

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/cache"
	"github.com/secret-courier/secret-courier/pkg/internal/cluster/failure"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// errStalePlan means that nothing was written, because the object is no longer as the plan saw it.
var errStalePlan = errors.New("it has changed since it was read")

// Hub answers, by live reads, the questions that a snapshot must not be trusted with.
type Hub interface {
	Confirm(ctx context.Context, snapshot *routing.Snapshot, source types.NamespacedName, cluster *remote.Cluster) error
	ConfirmGone(ctx context.Context, input types.NamespacedName) error
	Protects(ctx context.Context, secret *corev1.Secret) (bool, error)
}

// Failure is why an operation was not done.
type Failure struct {
	*model.Problem
	// StalePlan is set if the cache now knows better, so that a new plan may well succeed.
	StalePlan bool
	// RetryAfter is the least time before another try is worth making.
	RetryAfter time.Duration
}

// Applier applies the operations of one cluster. It is safe for concurrent use.
type Applier struct {
	hub           Hub
	confirmations confirmations
	altered       alteredWrites
}

// New returns an applier for one cluster.
func New(hub Hub) *Applier { return &Applier{hub: hub} }

// performer is the reconcile.Performer that carries out one operation on a real cluster.
type performer struct {
	*Applier
	connection *cache.Connection
	client     *kube.Client
}

// Apply carries out an operation on the connection whose snapshot it was planned from.
func (a *Applier) Apply(connection *cache.Connection, operation *reconcile.Operation) (applied reconcile.Applied, _ *Failure) {
	err := connection.Use(func(ctx context.Context, client *kube.Client) (err error) {
		applied, err = operation.Request.Perform(ctx, performer{Applier: a, connection: connection, client: client})
		return err
	})
	return applied, explain(connection.Cluster(), operation, err)
}

// unconfirmed marks the change of a request whose outcome is not known.
func unconfirmed(change *reconcile.Change) *reconcile.Change {
	change.Unconfirmed = true
	return change
}

func explain(cluster *remote.Cluster, operation *reconcile.Operation, err error) *Failure {
	subject := operation.Subject
	switch {
	case err == nil:
		return nil
	case !operation.Request.Traits().ReadOnly && apierrors.IsTimeout(err) && !apierrors.IsUnexpectedServerError(err):
		// The API server's own time-out, and not a gateway's.
		return &Failure{Problem: failure.SlowAdmission}
	case errors.Is(err, errStalePlan):
		problem := model.NewProblem(api.ReasonConflict, "%s keeps changing as we write it; %s", subject, model.FindWriter(subject.Kind, subject.Key))
		return &Failure{Problem: problem, StalePlan: true}
	}
	if altered, ok := errors.AsType[alteredError](err); ok {
		return &Failure{Problem: altered.problem, RetryAfter: alteredInterval}
	}
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return &Failure{Problem: failure.Explain(cluster, subject.Key.Namespace, err), RetryAfter: time.Duration(seconds) * time.Second}
}
