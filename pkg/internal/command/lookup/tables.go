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
	// fewSources is how many sources are read one by one.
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
	stored, err := h.Records(ctx, likely...)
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

// sourcesOf reads the sources that a record names. If it names many, or has no room for all, it reads every source, whose statuses may name the cluster.
// It leaves out those in the hidden namespaces, which could not be listed. One that does not exist is Gone.
func (h *Hub) sourcesOf(ctx context.Context, record *records.Record) (sources map[string]*holdings.Source, hidden []string, err error) {
	names, namespaces := sets.New[model.Key](), sets.New[string]()
	for _, group := range record.Groups {
		name := model.ParseKey(group.Source)
		names.Insert(name)
		namespaces.Insert(name.Namespace)
	}
	sources = map[string]*holdings.Source{}
	add := func(namespace string, selection metav1.ListOptions) error {
		some, err := h.sources(ctx, namespace, selection)
		maps.Copy(sources, some)
		if apierrors.IsForbidden(err) {
			hidden, err = append(hidden, namespace), nil
		}
		return err
	}
	// A name may come from a stamp, which anybody on the cluster can write. One that no Secret can have must not fail the command.
	isNamespace := func(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
	if len(names) <= fewSources && record.Omitted == 0 {
		for name := range names {
			if err == nil && isNamespace(name.Namespace) && len(validation.IsDNS1123Subdomain(name.Name)) == 0 {
				err = add(name.Namespace, metav1.SingleObject(metav1.ObjectMeta{Name: name.Name}))
			}
		}
	} else if err = add(metav1.NamespaceAll, metav1.ListOptions{}); len(hidden) > 0 {
		hidden = nil
		for namespace := range namespaces {
			if err == nil && isNamespace(namespace) {
				err = add(namespace, metav1.ListOptions{})
			}
		}
	}
	for name := range names {
		if sources[name.String()] == nil && !slices.Contains(hidden, name.Namespace) {
			sources[name.String()] = &holdings.Source{}
		}
	}
	return sources, sets.List(sets.New(hidden...)), err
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
