package unregister

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/lookup"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// This file finds what else on the hub registers the cluster, or needs its Secret. A drain can take minutes, so that is asked before it and after it.

// takeStock notes the registrations that stay. It fails if one is out of sight, or if the Secret cannot be spared.
func (p *Plan) takeStock(view lookup.View) error {
	p.others, p.mayHaveOthers = nil, len(view.Snapshot.UnknownKinds) > 0
	if p.cluster != nil {
		p.others = slices.DeleteFunc(slices.Clone(p.cluster.Registrations), func(r remote.Registration) bool { return p.made != nil && r.UID == p.made.UID() })
	}
	if p.mayHaveOthers && !p.seesAllThatIsRecorded() {
		return view.ExplainMiss(errors.New("an object that is out of sight may register the cluster too, and has to get the drain as well"))
	}
	if p.made == nil {
		return nil
	}
	return checkSpare(&view.Snapshot, p.made.Key(), p.ID)
}

// knownUIDs identifies the registrations that the plan accounts for.
func (p *Plan) knownUIDs() sets.Set[types.UID] {
	known := sets.New[types.UID]()
	if p.made != nil {
		known.Insert(p.made.UID())
	}
	for _, other := range p.others {
		known.Insert(other.UID)
	}
	return known
}

// seesAllThatIsRecorded reports whether the controller knows of no registration that the plan lacks.
func (p *Plan) seesAllThatIsRecorded() bool {
	if p.Record == nil || p.Record.Reason == api.ReasonDeregistered {
		// That is as it should be once the Secret is retired. Before, the controller has yet to report.
		return !p.needsDrain()
	}
	known := p.knownUIDs()
	return !slices.ContainsFunc(p.Record.Registrations, func(r api.RegistrationReference) bool { return !known.Has(r.UID) })
}

func credentialsOf(cluster *remote.Cluster) model.Key {
	return model.Key{Namespace: cluster.ID.Namespace, Name: cluster.Credentials.Secret}
}

// checkSpare refuses to delete the Secret of a cluster that is leaving, if deliveries to other clusters depend on it.
func checkSpare(hub *routing.Snapshot, key model.Key, leaving remote.ID) error {
	if hub.Sources[key] != nil {
		return fmt.Errorf("the hub's Secret %s is also a source, so to delete it would remove its copies from other clusters; take its annotations off first", key)
	}
	staying := slices.DeleteFunc(slices.SortedFunc(maps.Keys(hub.Clusters), model.CompareIDs), func(id remote.ID) bool { return id == leaving })
	for _, id := range staying {
		if credentialsOf(hub.Clusters[id]) == key {
			return fmt.Errorf("the hub's Secret %s has the credentials of cluster %s too; give that its own, or remove its registration first", key, id)
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(hub.Sources), model.CompareKeys) {
		reads := func(cluster *remote.Cluster) bool { return hub.Sources[name].HasInput(key.Name, cluster) }
		// A name with no variable is the same for any cluster, so the hub stands in if no other stays.
		if name.Namespace == key.Namespace && (reads(&remote.Cluster{ID: remote.InCluster}) || slices.ContainsFunc(staying, func(id remote.ID) bool { return reads(hub.Clusters[id]) })) {
			return fmt.Errorf("the hub's Secret %s is also an input of %s; take it out of that source's %s first", key, name, api.AnnotationFrom)
		}
	}
	return nil
}

// takeStockAgain fails for a registration that has appeared during the drain. It has no drain of its own, so the copies would come back.
func (p *Plan) takeStockAgain(ctx context.Context) error {
	cluster, view, err := p.options.Hub.FindCluster(ctx, p.ID, p.options.Fallback)
	if err != nil {
		return fmt.Errorf("cannot see what registers the cluster now: %w", err)
	}
	known := p.knownUIDs()
	for _, registration := range cluster.Registrations {
		if !known.Has(registration.UID) {
			return fmt.Errorf("%s has come to register the cluster meanwhile, and has to get the drain as well", routing.Describe(registration))
		}
	}
	p.cluster = cluster
	return p.takeStock(view)
}
