package cache

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/wiring"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/wiring/argorollouts"
)

// Namespaces and Pods are not checked, because we have no right to get them.
// They are listed again with the rest, whichever resource shows a fault.
var (
	secretsResource    = corev1.SchemeGroupVersion.WithResource("secrets")
	configMapsResource = corev1.SchemeGroupVersion.WithResource("configmaps")
	consumerResources  = map[wiring.Kind]schema.GroupVersionResource{
		wiring.ServiceAccount: corev1.SchemeGroupVersion.WithResource("serviceaccounts"),
		wiring.Deployment:     appsv1.SchemeGroupVersion.WithResource("deployments"),
		wiring.StatefulSet:    appsv1.SchemeGroupVersion.WithResource("statefulsets"),
		wiring.DaemonSet:      appsv1.SchemeGroupVersion.WithResource("daemonsets"),
		wiring.CronJob:        batchv1.SchemeGroupVersion.WithResource("cronjobs"),
		wiring.Rollout:        argorollouts.Resource,
	}
)

// findings has the problem for each fault that a check of a mirror can find. They end the connection like any other fault.
// So the cluster's targets are not
// ready, and every resource is listed again over new connections.
var findings = map[error]*model.Problem{
	kube.ErrWentBack: model.NewProblem(api.ReasonClusterUnreachable,
		"the cluster has gone back in time, as after a restore of its etcd; it is being read again, and its copies will be repaired"),
	kube.ErrStaleLists: model.NewProblem(api.ReasonClusterUnreachable,
		"the cluster's lists disagree with its etcd, as when that is restored under a running API server; restart its API servers"),
	kube.ErrWatchBehind: model.NewProblem(api.ReasonClusterUnreachable,
		"a watch has missed a change, so the cluster is being read again; if this recurs, check any proxy in front of its API server"),
}

func (r *resourceCache[Object, Item]) checkAs(resource schema.GroupVersionResource, version func(Item) string) {
	r.checked, r.objects.Version = resource, version
}

// checkable is false while a list is awaited. A finding about the old content would only cut that list off.
func (r *resource) checkable() bool {
	return !r.checked.Empty() && !r.loading() && r.coverage.Failure == nil && !r.coverage.Unserved
}

// needsCheck reports whether a write or a read has disagreed with a mirror, which only a probe can explain.
func (s *store) needsCheck() bool {
	for r := range s.resources {
		if r.checkable() && r.mirror.NeedsCheck() {
			return true
		}
	}
	return false
}

// distrustsWatches goes by the copies, which are always followed. The other resources share their etcd.
func (s *store) distrustsWatches() bool { return s.copies.objects.DistrustsWatches() }

func (c *Cache) listInterval() time.Duration {
	if c.store.distrustsWatches() {
		return min(c.pool.options.ListInterval, kube.DistrustInterval)
	}
	return c.pool.options.ListInterval
}

// newProbe needs the lock, and returns a request that does not.
//
// A probe checks each mirror against the server, which also shows that the connection is alive. Every
// second one checks the position too, since a watch may be stranded in the future though no object went back.
func (c *Connection) newProbe() func(context.Context, *kube.Client) error {
	var resources []*resource
	for r := range c.store.resources {
		if r.checkable() {
			resources = append(resources, r)
		}
	}
	copies := c.store.copies
	c.probes++
	withPosition := copies.coverage.Watched && c.probes%2 == 0

	return func(ctx context.Context, client *kube.Client) (err error) {
		received := client.BytesReceived()
		for i := 0; i < len(resources) && err == nil; i++ {
			err = c.cache.check(ctx, client, c.store, resources[i])
		}
		if err == nil && withPosition {
			err = c.cache.explainFinding(c.store, &copies.resource, copies.objects.CheckPosition(ctx, client.Metadata.Resource(secretsResource), metav1.NamespaceAll))
		}
		answered := err == nil && client.BytesReceived() > received
		timeout, timedOut := errors.AsType[*kube.TimeoutError](err)
		if answered || isFinding(err) || apierrors.IsTooManyRequests(err) || (timedOut && timeout.Refusal == 0) {
			return err
		}
		// Any other failure may concern just that object, and an empty mirror asks nothing.
		return client.ProbeServing(ctx)
	}
}

func isFinding(err error) bool {
	_, found := errors.AsType[*model.Problem](err)
	return found
}

// check compares one mirror with the server. It is called without the lock.
func (c *Cache) check(ctx context.Context, client *kube.Client, store *store, r *resource) error {
	if r.checked.Empty() {
		return nil
	}
	return c.explainFinding(store, r, r.mirror.Check(ctx, client.Metadata.Resource(r.checked)))
}

// explainFinding turns a finding into a problem, and prepares for the lists that follow. Other errors pass.
func (c *Cache) explainFinding(store *store, r *resource, err error) error {
	if errors.Is(err, kube.ErrWatchBehind) && !r.required {
		// Only some wiring depends on it, so the rest of the cluster goes on.
		c.mu.Lock()
		defer c.mu.Unlock()
		r.close()
		r.markLoading()
		r.coverage.AsOf = time.Time{}
		c.changed()
		return nil
	}
	for finding, problem := range findings {
		if !errors.Is(err, finding) {
			continue
		}
		if errors.Is(err, kube.ErrWentBack) {
			store.copies.objects.DistrustWatches(r.mirror.Position())
		}
		c.mu.Lock()
		r.contradicted = true
		c.mu.Unlock()
		return problem
	}
	return err
}
