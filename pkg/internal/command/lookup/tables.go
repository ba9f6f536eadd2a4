package lookup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

const (
	// recordsLag is how long the clusters' records may take to catch up with a source's status, as just after a wait.
	recordsLag = 3 * time.Second
	// recordsRetry is how often they are read again meanwhile.
	recordsRetry = 250 * time.Millisecond
	// fewSources is how many sources of one namespace are read one by one.
	fewSources = 30
)

// SourceTable reads what each cluster holds of one source.
func (h *Hub) SourceTable(ctx context.Context, name types.NamespacedName) (holdings.SourceTable, error) {
	src, err := h.Source(ctx, name)
	if err != nil {
		return holdings.SourceTable{}, err
	}
	likely := []string{name.Namespace}
	for _, row := range src.Status.ByCluster {
		likely = append(likely, cmp.Or(remote.ParseID(row.Cluster).Namespace, name.Namespace))
	}
	stored, err := h.recordsOf(ctx, []*holdings.Source{src}, likely...)
	return holdings.OfSource(name, src, stored), err
}

// CompleteSourceTable is SourceTable with a short wait for records that are behind, and with notes on whatever is still missing.
func (h *Hub) CompleteSourceTable(ctx context.Context, name types.NamespacedName) (holdings.SourceTable, error) {
	liveness := h.Liveness(ctx)
	for deadline := time.Now().Add(recordsLag); ; {
		table, err := h.SourceTable(ctx, name)
		if err != nil {
			return table, err
		}
		lagging := table.Missing() > 0 && table.Records.OnlyIn == nil && liveness.Down == ""
		if !lagging || time.Now().After(deadline) || !kube.Sleep(ctx, recordsRetry) {
			table.Notes = append(table.Notes, words.NonEmpty(table.Records.Limitation(), table.WhyIncomplete(), liveness.Warning(table.Source.UnreportedSince()))...)
			return table, nil
		}
	}
}

// ClusterTable reads what one cluster holds. It takes the cluster as NAME or NAMESPACE/NAME, and the namespace to prefer for a bare name.
func (h *Hub) ClusterTable(ctx context.Context, cluster, namespace string) (holdings.Table, error) {
	record, err := h.findRecord(ctx, cluster, namespace)
	if err != nil {
		return holdings.Table{}, err
	}
	sources, hidden, err := h.sourcesOf(ctx, record)
	if err != nil {
		return holdings.Table{}, err
	}
	// A status says which version a record stands for only if the record is at least as new, so the record is read again.
	record, err = h.findRecord(ctx, record.Cluster, namespace)
	if err != nil {
		return holdings.Table{}, err
	}
	table := holdings.OfCluster(record, sources)
	if note := h.addSharing(ctx, &table, sources); note != "" {
		table.Notes = append(table.Notes, "it is not known how many other clusters have the same values: "+note)
	}
	var unreportedSince time.Time
	for _, src := range sources {
		unreportedSince = model.Earliest(unreportedSince, src.UnreportedSince())
	}
	if len(hidden) > 0 {
		table.Notes = append(table.Notes, fmt.Sprintf("you may not see the sources in %s, so their rows are as the controller last recorded them", words.FirstOf(hidden, 5)))
	}
	table.Notes = append(table.Notes, words.NonEmpty(holdings.RecordGap(record), h.Liveness(ctx).Warning(unreportedSince))...)
	return table, nil
}

// addSharing says in a cluster's table how many other clusters have each value. If it cannot for some, it returns why.
// It reads the data of sources only if that differs by cluster.
func (h *Hub) addSharing(ctx context.Context, table *holdings.Table, sources map[string]*holdings.Source) (why string) {
	stored, err := h.recordsOf(ctx, slices.Collect(maps.Values(sources)))
	switch {
	case err != nil:
		return err.Error()
	case stored.OnlyIn != nil:
		return "you may not list clusterdeliveries in every namespace"
	}
	world := &routing.World{}
	if varying := table.Varying(sources); len(varying) > 0 {
		if read, err := h.WorldOf(ctx, h.ControllerOrGuess(ctx, varying[0].Namespace), varying...); err != nil {
			why = fmt.Sprintf("the data of %s differs by cluster, and cannot be read: %v", varying[0], err)
		} else {
			world = read
		}
	}
	table.AddSharing(stored, sources, func(name model.Key, cluster remote.ID) *content.Template {
		if route := world.Routes[name]; route != nil {
			return route.Present(cluster).Template
		}
		return nil
	})
	return why
}

// sourcesOf reads the sources that a record names. It leaves out those in the hidden namespaces, which could not be listed. One that does not exist is Gone.
func (h *Hub) sourcesOf(ctx context.Context, record *records.Record) (sources map[string]*holdings.Source, hidden []string, _ error) {
	byNamespace := map[string]sets.Set[string]{}
	for _, group := range record.Groups {
		name := model.ParseKey(group.Source)
		if byNamespace[name.Namespace] == nil {
			byNamespace[name.Namespace] = sets.New[string]()
		}
		byNamespace[name.Namespace].Insert(name.Name)
	}
	sources = map[string]*holdings.Source{}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		found, err := h.sourcesNamed(ctx, namespace, byNamespace[namespace])
		switch {
		case apierrors.IsForbidden(err):
			hidden = append(hidden, namespace)
			continue
		case err != nil:
			return nil, nil, err
		}
		for name := range byNamespace[namespace] {
			key := model.Key{Namespace: namespace, Name: name}.String()
			sources[key] = cmp.Or(found[key], &holdings.Source{})
		}
	}
	return sources, hidden, nil
}

// sourcesNamed returns at least these sources of a namespace, as far as they exist. It lists the whole namespace only if they are many.
func (h *Hub) sourcesNamed(ctx context.Context, namespace string, names sets.Set[string]) (map[string]*holdings.Source, error) {
	found := map[string]*holdings.Source{}
	// A name may come from a stamp, which anybody on the cluster can write. One that no Secret can have must not fail the command.
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return found, nil
	}
	if len(names) > fewSources {
		return h.sources(ctx, namespace, metav1.ListOptions{})
	}
	for name := range names {
		if len(validation.IsDNS1123Subdomain(name)) == 0 {
			some, err := h.sources(ctx, namespace, metav1.SingleObject(metav1.ObjectMeta{Name: name}))
			if err != nil {
				return nil, err
			}
			maps.Copy(found, some)
		}
	}
	return found, nil
}

// Rollouts lists the SecretDeliveries that have a rollout, in every namespace or, if that is forbidden, in the fallback.
func (h *Hub) Rollouts(ctx context.Context, fallback string) (deliveries []*api.SecretDelivery, _ error) {
	list := func(namespace string) error {
		_, err := kube.Each(ctx, kube.NewFeed(h.Deliveries.In(namespace), metav1.ListOptions{}), func(delivery *api.SecretDelivery) {
			if delivery.Status.Rollout != nil {
				deliveries = append(deliveries, delivery)
			}
		})
		return err
	}
	err := list(metav1.NamespaceAll)
	if !apierrors.IsForbidden(err) {
		return deliveries, err
	}
	if controller, err := h.scope(ctx); err == nil && controller.IsConfined() {
		for _, namespace := range slices.DeleteFunc(controller.Namespaces(), func(namespace string) bool { return namespace == fallback }) {
			_ = list(namespace) // The caller may lack the right there too.
		}
	}
	err = list(fallback)
	return deliveries, err
}
