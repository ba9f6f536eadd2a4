package app

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
)

// With --watch-namespaces, a namespace may lack its Role, or not exist. It must hold up no other, so a pipeline reads only those that
// could be read when it began. When that changes, the replica builds a new pipeline, as it would if the flag had changed.

const (
	// The rights are tried at this interval, or at a longer one that gives each namespace its own time.
	scopeInterval     = 5 * time.Second
	scopePerNamespace = 500 * time.Millisecond
	parallelProbes    = 8
	// A new pipeline connects to every cluster again. So a namespace that has lately been lost before waits
	// before it is read again, twice as long each time. Its owner cannot keep the others' deliveries from running.
	firstPenalty   = time.Minute
	longestPenalty = time.Hour
)

// watchedResources must all be listed for a namespace to be read. The hub refuses a request before it looks whether it serves the resource.
var watchedResources = []schema.GroupVersionResource{
	corev1.SchemeGroupVersion.WithResource("secrets"),
	{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: "clusters"},
	api.GroupVersion.WithResource("secretdeliveries"),
	api.GroupVersion.WithResource("clusterdeliveries"),
}

// scopeKeeper finds out which of the watched namespaces can be read.
type scopeKeeper struct {
	client *kube.Client
	own    string
	scope  model.Scope
	// losses has an entry for each namespace that could be read, and then could not.
	losses map[string]loss
}

type loss struct {
	// until is when the namespace may be read again, and penalty is how long it waits after its next loss.
	until   time.Time
	penalty time.Duration
}

func newScopeKeeper(client *kube.Client, options *Options) *scopeKeeper {
	return &scopeKeeper{client: client, own: options.Namespace, scope: options.scope(), losses: map[string]loss{}}
}

// begin sets the first scope. It fails if the hub does not answer, or the controller may not read its own namespace.
func (k *scopeKeeper) begin(ctx context.Context) (err error) {
	if k.scope.Forbidden, err = k.probe(ctx); err != nil {
		return UnreachableHub(k.client, err)
	}
	if why := k.scope.WhyUnread(k.own); why != "" {
		return errors.New(why)
	}
	k.logForbidden(ctx, model.Scope{})
	return nil
}

// awaitChange returns true once the scope has changed, or false once ctx has ended.
func (k *scopeKeeper) awaitChange(ctx context.Context) bool {
	for k.scope.IsConfined() && kube.Sleep(ctx, max(scopeInterval, time.Duration(len(k.scope.Watched))*scopePerNamespace)) {
		// While the hub is away, what was last found stands.
		if forbidden, err := k.probe(ctx); err == nil {
			if before := k.scope; k.update(forbidden, time.Now()) {
				k.logForbidden(ctx, before)
				return true
			}
		}
	}
	<-ctx.Done()
	return false
}

// update takes the result of a probe, and reports whether other namespaces are to be read than before.
func (k *scopeKeeper) update(forbidden map[string]string, now time.Time) bool {
	next := model.Scope{Watched: k.scope.Watched, Forbidden: map[string]string{}}
	for _, namespace := range k.scope.Watched {
		switch lost, lacked := k.losses[namespace], k.scope.Forbidden[namespace]; {
		case namespace == k.own:
			// The ledger and the Lease are there too, so no pipeline could do without it.
		case forbidden[namespace] != "" && lacked == "":
			next.Forbidden[namespace] = forbidden[namespace]
			if now.Sub(lost.until) > 2*longestPenalty {
				lost = loss{}
			}
			k.losses[namespace] = loss{until: now.Add(lost.penalty), penalty: min(max(2*lost.penalty, firstPenalty), longestPenalty)}
		case forbidden[namespace] != "" || (lacked != "" && now.Before(lost.until)):
			next.Forbidden[namespace] = lacked
		}
	}
	isChanged := !maps.Equal(next.Forbidden, k.scope.Forbidden)
	k.scope = next
	return isChanged
}

func (k *scopeKeeper) logForbidden(ctx context.Context, before model.Scope) {
	for _, namespace := range k.scope.Watched {
		if why := k.scope.WhyUnread(namespace); why != "" && before.Reads(namespace) {
			logr.FromContextOrDiscard(ctx).Error(errors.New(why), "Cannot read a namespace, so the copies of its sources are held", "namespace", namespace)
		}
	}
}

// probe returns a right that is missing in each namespace that lacks one.
func (k *scopeKeeper) probe(ctx context.Context) (map[string]string, error) {
	lacking := make([]string, len(k.scope.Watched))
	var probes errgroup.Group
	probes.SetLimit(parallelProbes)
	for i, namespace := range k.scope.Watched {
		probes.Go(func() (err error) {
			lacking[i], err = k.missingRight(ctx, namespace)
			return err
		})
	}
	err, forbidden := probes.Wait(), map[string]string{}
	for i, right := range lacking {
		if right != "" {
			forbidden[k.scope.Watched[i]] = right
		}
	}
	return forbidden, err
}

// missingRight tries the requests themselves, since an authorizer need not be able to list its rules. It returns "" if none is forbidden.
func (k *scopeKeeper) missingRight(ctx context.Context, namespace string) (string, error) {
	type request struct {
		right string
		try   func(context.Context) error
	}
	get := func(objects metadata.ResourceInterface, name string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := objects.Get(ctx, name, metav1.GetOptions{})
			return err
		}
	}
	var requests []request
	for _, resource := range watchedResources {
		requests = append(requests, request{"list " + resource.Resource, func(ctx context.Context) error {
			_, err := k.client.Metadata.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 1})
			return err
		}})
	}
	requests = append(requests,
		request{"get secrets", get(k.client.Metadata.Resource(watchedResources[0]).Namespace(namespace), controllerinfo.ConfigMapName)},
		request{"get the Namespace", get(k.client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")), namespace)})
	isUnclear := false
	for _, asked := range requests {
		err := kube.Do(ctx, asked.try)
		if apierrors.IsForbidden(err) {
			return asked.right, nil
		}
		if _, isAnswer := errors.AsType[*apierrors.StatusError](err); err != nil && !isAnswer {
			return "", err
		}
		isUnclear = isUnclear || (err != nil && !apierrors.IsNotFound(err))
	}
	if isUnclear {
		// The answer may be a proxy's, or an overloaded server's.
		return k.scope.Forbidden[namespace], nil
	}
	return "", nil
}
