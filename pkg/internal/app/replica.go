package app

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	exported "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/ha/lease"
	"github.com/secret-courier/secret-courier/pkg/internal/hub"
	"github.com/secret-courier/secret-courier/pkg/internal/ledger"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/metrics"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
)

// replica does the work of a process that holds the controller's Lease, or needs none.
type replica struct {
	client  *kube.Client
	install model.Install
	options Options
	leases  typedcoordinationv1.LeaseInterface
	// election is nil without leader election.
	election *election
	// stopped is the last time at which the previous controller is known to have run, or zero.
	stopped time.Time

	scopes   *scopeKeeper
	activity *metrics.Activity
	// restore is set once the hub has gone back in time.
	restore *hub.Restore
}

// run runs the pipeline until ctx ends. It builds a new one after each restore of the hub's etcd, so
// that nothing stays cached under a resourceVersion that may be used again. It also does so when the scope changes.
func (r *replica) run(ctx context.Context) error {
	r.activity = metrics.NewActivity(exported.Registry)
	r.options.Fleet.Access.Client.OnRequest = func(method string, code int) {
		r.activity.Requests.WithLabelValues(method, strconv.Itoa(code)).Inc()
	}
	log := logr.FromContextOrDiscard(ctx)
	r.scopes = newScopeKeeper(r.client, &r.options)
	if err := r.scopes.begin(ctx); err != nil {
		return err
	}
	for failures := 1; ctx.Err() == nil; failures++ {
		switch err := r.runPipeline(ctx); {
		case ctx.Err() != nil:
		case errors.Is(err, errScopeChanged):
			failures, r.stopped = 0, time.Now()
			log.Info("The watched namespaces have changed; reading the hub again", "namespaces", r.scopes.scope.Namespaces())
		case err == nil:
			failures = 0
			log.Info("The hub has gone back in time, as after a restore of its etcd; reading it again. Copies that are newer than it are held")
		case r.restore == nil:
			return err
		default:
			// Ending the process would forget which sources are lost.
			log.Error(err, "Cannot start again after the hub's restore; retrying")
			kube.Sleep(ctx, kube.Backoff(failures))
		}
	}
	return nil
}

// newHub returns a view of the hub that already knows which sources have moved to another hub, or were lost in a restore.
func (r *replica) newHub(ctx context.Context, scope model.Scope, remembered routing.Ledger) (*hub.Hub, error) {
	view, err := NewHub(r.client, scope, corev1.NamespaceAll, r.options.Kinds)
	if err != nil {
		return nil, err
	}
	view.TrustProjects(r.options.Policy.ArgoCDProjects)
	view.RememberMoved(ledger.Ended(remembered, routing.Moved))
	view.RememberLost(ledger.Ended(remembered, routing.Lost))
	if r.restore != nil {
		view.Resume(r.restore)
	}
	if r.election != nil {
		view.SetRestoreCheck(r.election.history.RestoreCheck(ctx, leaseName))
	}
	return view, nil
}

// gaps returns the times in which, as far as the hub knows, nobody renewed the controller's Lease. It must come after newHub,
// which reads the Lease. Without leader election they are what the Lease says, as in a dry run beside the real controller.
func (r *replica) gaps(ctx context.Context) ([]model.Gap, error) {
	if r.election != nil {
		return r.election.history.Gaps(), nil
	}
	now := time.Now()
	current, err := kube.Call(ctx, r.leases.Get, leaseName, metav1.GetOptions{})
	switch {
	case err == nil:
		return lease.GapsOf(current, now), nil
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
		return nil, nil
	}
	return nil, fmt.Errorf("read the controller's Lease: %w", err)
}
