package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/remote"
)

// ErrNoRecordCRD says that the hub cannot store the clusters' records.
var ErrNoRecordCRD = poll.Final(errors.New("the hub has no ClusterDelivery CRD, so there is no view by cluster; apply config/crd, " +
	"and the controller's rights in config/default"))

// Records lists the clusters' records in every namespace. If that is forbidden, it lists them in each of the fallbacks that it may.
func (h *Hub) Records(ctx context.Context, fallbacks ...string) (holdings.Records, error) {
	return h.recordsNamed(ctx, "", fallbacks...)
}

// RecordsIn lists the clusters' records in one namespace.
func (h *Hub) RecordsIn(ctx context.Context, namespace string) (holdings.Records, error) {
	byID, err := h.recordsIn(ctx, namespace, "")
	return holdings.Records{ByID: byID}, err
}

// Record returns one cluster's record, or nil if it has none.
func (h *Hub) Record(ctx context.Context, id remote.ID) (*records.Record, error) {
	byID, err := h.recordsIn(ctx, id.Namespace, id.Name)
	return byID[id], err
}

func (h *Hub) recordsIn(ctx context.Context, namespace, name string) (map[remote.ID]*records.Record, error) {
	controller, err := h.scope(ctx)
	if err != nil {
		return nil, err
	}
	return h.readRecords(ctx, controller, name, namespace)
}

// recordsOf is Records for a caller who counts the copies of some sources, and can do with a count that is a moment behind. If their statuses name few clusters, it reads
// just those, and the records with leftovers. Any other cluster has neither a target nor a leftover of these sources.
func (h *Hub) recordsOf(ctx context.Context, sources []*holdings.Source) (holdings.Records, error) {
	ids := sets.New[remote.ID]()
	for _, src := range sources {
		named, areAll := src.Clusters()
		if ids.Insert(named...); !areAll || len(ids) > api.MaxListed {
			return h.Records(ctx)
		}
	}
	controller, unknown := h.scope(ctx)
	client, err := records.NewClient(h.Client)
	if cmp.Or(unknown, err) != nil || controller.IsConfined() || len(controller.UnknownKinds) > 0 {
		// The record of a cluster that is out of the controller's sight keeps its targets, which no status names.
		return h.Records(ctx)
	}
	stored, err := client.ReadWithLeftovers(ctx)
	if err != nil {
		return h.Records(ctx)
	}
	for id := range ids {
		some, err := h.readRecords(ctx, controller, id.Name, words.NonEmpty(id.Namespace)...)
		if err != nil {
			return holdings.Records{}, err
		}
		maps.Copy(stored, some)
	}
	return holdings.Records{ByID: stored}, nil
}

// recordsNamed is Records for the clusters that have one name, or for all if that is empty.
func (h *Hub) recordsNamed(ctx context.Context, name string, fallbacks ...string) (holdings.Records, error) {
	controller, err := h.scope(ctx)
	if err != nil {
		return holdings.Records{}, err
	}
	all, err := h.readRecords(ctx, controller, name)
	if apierrors.IsForbidden(err) && controller.IsConfined() {
		// A cluster in any other namespace has a record in the controller's.
		all, err = h.readRecords(ctx, controller, name, controller.Namespaces()...)
	}
	if !apierrors.IsForbidden(err) {
		return holdings.Records{ByID: all}, err
	}
	stored := holdings.Records{ByID: map[remote.ID]*records.Record{}, OnlyIn: []string{}}
	for _, namespace := range sets.List(sets.New(fallbacks...).Insert(controller.Namespaces()...)) {
		some, err := h.readRecords(ctx, controller, name, namespace)
		if err == nil {
			maps.Copy(stored.ByID, some)
			stored.OnlyIn = append(stored.OnlyIn, namespace)
		} else if !apierrors.IsForbidden(err) {
			return stored, err
		}
	}
	return stored, nil
}

// readRecords reads those of some namespaces, or of all. One that the controller can no longer update is not believed.
func (h *Hub) readRecords(ctx context.Context, controller *controllerinfo.Info, name string, namespaces ...string) (map[remote.ID]*records.Record, error) {
	client, err := records.NewClient(h.Client)
	if err != nil {
		return nil, err
	}
	stored, err := client.Read(ctx, namespaces, name)
	switch {
	case apierrors.IsNotFound(err):
		return nil, ErrNoRecordCRD
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("may not list clusterdeliveries; get the ClusterRole secret-courier-view: %w", err)
	case err != nil:
		return nil, h.Explain(err)
	}
	for id, record := range stored {
		if why := controller.WhyUnread(id.Namespace); why != "" && record.Install == controller.Install {
			stored[id] = records.Unread(record, why)
		}
	}
	return stored, nil
}

// findRecord takes a cluster as NAME or NAMESPACE/NAME. Of several with a bare name, it takes the one in the given namespace.
func (h *Hub) findRecord(ctx context.Context, cluster, namespace string) (*records.Record, error) {
	asked := remote.ParseID(words.Fold(cluster))
	if record := h.likelyRecord(ctx, asked, namespace); record != nil {
		return record, nil
	}
	stored, err := h.recordsNamed(ctx, asked.Name, cmp.Or(asked.Namespace, namespace))
	if err != nil {
		return nil, err
	}
	if len(stored.ByID) == 0 {
		// Only a full list finds a display name, or a record that is in the controller's namespace because the cluster's has gone.
		if stored, err = h.Records(ctx, cmp.Or(asked.Namespace, namespace)); err != nil {
			return nil, err
		}
		all, shown := maps.Clone(stored.ByID), shownAs(asked, stored.IDs(), func(id remote.ID) string { return stored.ByID[id].DisplayName })
		maps.DeleteFunc(stored.ByID, func(id remote.ID, _ *records.Record) bool { return id.Name != asked.Name })
		if len(stored.ByID) == 0 && len(shown) == 1 {
			return all[shown[0]], nil
		} else if len(stored.ByID) == 0 && len(shown) > 1 {
			return nil, errSeveralShown(asked, shown)
		}
	}
	id, err := pickCluster(cluster, namespace, stored.IDs())
	switch {
	case err == nil:
		return stored.ByID[id], nil
	case len(stored.ByID) > 1 && asked.Namespace == "":
		return nil, err
	}
	return nil, fmt.Errorf("found no record of a cluster named %s; %s", asked,
		cmp.Or(stored.Limitation(), "check the name against secret-courier clusters -A. If it is registered, "+holdings.NoRecordsHint))
}

// likelyRecord finds most records without a list of them all. It returns nil after any error, which that list will meet again.
func (h *Hub) likelyRecord(ctx context.Context, asked remote.ID, namespace string) *records.Record {
	client, err := records.NewClient(h.Client)
	if err != nil || asked.Name == "" {
		return nil
	}
	record, _ := h.Record(ctx, remote.ID{Namespace: cmp.Or(asked.Namespace, namespace), Name: asked.Name})
	if record == nil && asked.Namespace == "" {
		if found, _ := client.Find(ctx, asked.Name); len(found) == 1 {
			record, _ = h.Record(ctx, found[0])
		}
	}
	return record
}

// FindDeregistered returns the record of a cluster whose registration has gone. It never guesses at a name that several
// clusters have. Its error is final unless the controller may be about to record that the registration has gone.
func (h *Hub) FindDeregistered(ctx context.Context, asked remote.ID, fallback string) (*records.Record, error) {
	stored, err := h.Records(ctx, words.NonEmpty(asked.Namespace, fallback)...)
	if err != nil {
		return nil, poll.FinalIfRefused(err)
	}
	id, err := ResolveCluster(asked.String(), stored.IDs())
	switch {
	case IsAmbiguous(err):
		return nil, poll.Final(err)
	case err != nil && stored.OnlyIn != nil:
		return nil, poll.Final(fmt.Errorf("found no record of a cluster named %s, but %s", asked, stored.Limitation()))
	case err != nil:
		return nil, poll.Final(fmt.Errorf("found no record of a cluster named %s; check the name against secret-courier clusters -A", asked))
	case stored.ByID[id].Reason == api.ReasonDeregistered:
		return stored.ByID[id], nil
	}
	// The name is registered, but may have passed to a new cluster. The one that had it before is then the one to forget.
	former := slices.DeleteFunc(stored.IDs(), func(other remote.ID) bool {
		return records.Successor(other) != id || stored.ByID[other].Reason != api.ReasonDeregistered
	})
	switch len(former) {
	case 0:
		return nil, fmt.Errorf("%s is still registered, as far as the controller has reported; to remove it, leave out --forget", id)
	case 1:
		return stored.ByID[former[0]], nil
	}
	return nil, poll.Final(fmt.Errorf("%d clusters have had the name %s before, among them %s and %s; name one of those", len(former), id, former[0], former[1]))
}
