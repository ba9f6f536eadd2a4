package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// parallelLists bounds the requests of a caller who has to list namespace by namespace.
const parallelLists = 16

// recordedHub is the hub as its status objects describe it.
type recordedHub struct {
	controller *controllerinfo.Info
	sources    map[model.Key]*api.SourceOutline
	records    map[remote.ID]*records.Record
	// namespaces has the hub's Namespaces in which the manifests may register clusters, or grant their use.
	namespaces map[string]*corev1.Namespace
	// sourceGaps and clusterGaps say why the sources, or the clusters, of a namespace are not known.
	sourceGaps, clusterGaps gaps
	// fullSources and fullClusters have the objects with no room for an outline. They are not in sources and records.
	fullSources  sets.Set[model.Key]
	fullClusters map[remote.ID]*records.Record
}

// readRecorded reads the controller's ConfigMap, and then the status objects that the caller may list.
func readRecorded(ctx context.Context, h *lookup.Hub, change manifest.Change, namespaces []string, r *Remarks) (*recordedHub, error) {
	controller, err := runningController(ctx, h, r)
	if err != nil {
		return nil, err
	}
	hub := &recordedHub{controller: controller, namespaces: map[string]*corev1.Namespace{}}
	census := cmp.Or(controller.Census, &outline.Census{})
	// The list of all records, which a large hub takes longest over, need not wait for that of the sources.
	var allRecords holdings.Records
	var listing errgroup.Group
	listing.Go(func() (err error) {
		allRecords, err = h.RecordsIn(ctx, metav1.NamespaceAll)
		return err
	})
	hub.sources, hub.sourceGaps, err = listWherePermitted("secretdeliveries", census.Sources, namespaces,
		func(namespace string) (map[model.Key]*api.SourceOutline, error) { return h.Outlines(ctx, namespace) })
	recordsErr := listing.Wait()
	if err != nil {
		return nil, err
	}
	// The record of the hub itself is in the controller's namespace.
	namespaces = slices.Concat(namespaces, words.NonEmpty(controller.Namespace), clusterNamespaces(change, hub.sources))
	hub.records, hub.clusterGaps, err = listWherePermitted("clusterdeliveries", census.Clusters, namespaces,
		func(namespace string) (map[remote.ID]*records.Record, error) {
			if namespace == metav1.NamespaceAll {
				return allRecords.ByID, recordsErr
			}
			stored, err := h.RecordsIn(ctx, namespace)
			return stored.ByID, err
		})
	if err != nil {
		return nil, err
	}
	for _, m := range change.After {
		if name := m.Secret.Namespace; m.IsNamed() && hub.namespaces[name] == nil && (m.Kind == manifest.KindNamespace || mayRegister(m)) {
			if hub.namespaces[name], err = liveNamespace(ctx, h, name); err != nil {
				return nil, h.Explain(err)
			}
		}
	}
	hub.compareWithCensus()
	return hub, nil
}

// runningController returns an error if the status objects are known to be unattended, and remarks if that cannot be told.
func runningController(ctx context.Context, h *lookup.Hub, r *Remarks) (*controllerinfo.Info, error) {
	const subject, fix = "the controller", "pass --controller-namespace, and get the role view there, or the Role in config/samples/pull-request-gate.yaml"
	controller, liveness, err := h.ControllerAndLiveness(ctx)
	switch {
	case apierrors.IsForbidden(err):
		r.lacksRights(subject, "you may not read its ConfigMap, so its flags are taken to be the defaults, and the status objects may be incomplete or out of date; "+fix)
		return defaultController(h.ControllerNamespace, model.Install{UID: "unknown"}), nil
	case err != nil:
		return nil, err
	case liveness.Outage() != "":
		return nil, fmt.Errorf("--status-only needs status objects that are up to date, but %s", liveness.Warning(time.Time{}))
	case controller.Census == nil:
		return nil, errors.New("--status-only needs status that this controller's release does not write; upgrade the controller and its CRDs")
	case !liveness.IsConfirmed() && controller.LeaderElect:
		r.lacksRights(subject, "you may not get its Lease, so it may have stopped, and the status objects be out of date; "+fix)
	case !liveness.IsConfirmed():
		r.undecided(subject, "it holds no Lease, so it may have stopped, and the status objects be out of date; run it with --leader-elect")
	}
	for _, note := range words.UnknownKinds("the controller", controller.UnknownKinds) {
		r.leftOut("%s", note)
	}
	return controller, nil
}

// clusterNamespaces returns the hub namespaces that the sources name, on the hub and in the manifests.
func clusterNamespaces(change manifest.Change, sources map[model.Key]*api.SourceOutline) (namespaces []string) {
	add := func(spec source.Spec) {
		namespaces = append(namespaces, spec.ClusterNamespaces.Names...)
		for _, name := range spec.Clusters {
			namespaces = append(namespaces, words.NonEmpty(remote.ParseID(name).Namespace)...)
		}
	}
	for _, o := range sources {
		if o != nil && o.Targeting != nil {
			add((*source.Targeting)(o.Targeting).Spec())
		}
	}
	for _, m := range change.After {
		if src := m.Forecast(nil, false).Check(false).Source; src != nil {
			add(src.Spec)
		}
	}
	return namespaces
}

// listWherePermitted lists a resource in all namespaces. If that is forbidden, it lists it in those that the census has, and in some more.
func listWherePermitted[Key comparable, Value any](resource string, counted outline.Digests, more []string,
	list func(namespace string) (map[Key]Value, error)) (map[Key]Value, gaps, error) {
	all, err := list(metav1.NamespaceAll)
	missing := gaps{counted: counted, byKey: map[string]error{}}
	if !apierrors.IsForbidden(err) {
		return all, missing, err
	}
	all = map[Key]Value{}
	if _, hasOthers := counted[outline.Others]; hasOthers {
		missing.byKey[outline.Others] = fmt.Errorf("%w %s in all namespaces, which a hub with so many needs; get the role view there", errForbidden, resource)
	}
	var mu sync.Mutex
	var lists errgroup.Group
	lists.SetLimit(parallelLists)
	for namespace := range sets.KeySet(counted).Insert(more...).Delete(outline.Others) {
		lists.Go(func() error {
			some, err := list(namespace)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(all, some)
			if !apierrors.IsForbidden(err) {
				return err
			}
			// A namespace that the census lacks has nothing to read.
			if _, hasAny := counted[namespace]; hasAny || counted == nil {
				missing.byKey[namespace] = fmt.Errorf("%w %s in namespace %s; get the role view there, or with --watch-namespaces the Role secret-courier-view", errForbidden, resource, namespace)
			}
			return nil
		})
	}
	err = lists.Wait()
	return all, missing, err
}
