package preview

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// A status object that is missing looks like a cluster or a source that does not exist. This file finds the namespaces
// whose objects cannot be relied on, and fails the plans that depend on them. Other plans go on, so that no tenant can stop another's.

// errForbidden begins the errors of the gaps that more rights would close.
var errForbidden = errors.New("you may not list")

// gaps says why the objects of one kind are not known in some namespaces.
type gaps struct {
	// counted is the census of those objects. It is nil if the caller may not read that.
	counted outline.Digests
	// byKey is keyed by namespace, or by outline.Others.
	byKey map[string]error
}

// in returns why a namespace's objects are not known, or nil.
func (g gaps) in(namespace string) error {
	return cmp.Or(g.byKey[namespace], g.byKey[g.counted.Key(namespace)])
}

// matching returns the gaps whose namespaces pass a test. Those that have no room in the census always may.
func (g gaps) matching(test func(namespace string) bool) (found []error) {
	for _, key := range slices.Sorted(maps.Keys(g.byKey)) {
		if key == outline.Others || test(key) {
			found = append(found, g.byKey[key])
		}
	}
	return found
}

// add keeps the first reason for a gap.
func (g gaps) add(key string, why error) { g.byKey[key] = cmp.Or(g.byKey[key], why) }

func (g gaps) addBehind(kind string, keys ...string) {
	for _, key := range keys {
		g.add(key, fmt.Errorf("%w: a %s in namespace %s is missing, or is not as the controller sees the hub; "+
			"if that lasts, check that config/crd is applied, that this command is as new as the controller, and the controller's log", errBehind, kind, key))
	}
}

// sourceGap returns why it is not known what a source of some name asks for, or whether there is one. Otherwise it returns nil.
func (h *recordedHub) sourceGap(name model.Key) error {
	if h.fullSources.Has(name) {
		return errFull("SecretDelivery", name)
	}
	return h.sourceGaps.in(name.Namespace)
}

// compareWithCensus drops the objects that cannot be planned with, and notes the gaps.
func (h *recordedHub) compareWithCensus() {
	census, sources, clusters := h.controller.Census, outline.Digests{}, outline.Digests{}
	h.fullSources, h.fullClusters = sets.New[model.Key](), map[remote.ID]*records.Record{}
	// The controller can no longer update or delete the objects in a namespace that it does not read.
	maps.DeleteFunc(h.sources, func(name model.Key, _ *api.SourceOutline) bool { return !h.controller.Reads(name.Namespace) })
	for name, o := range h.sources {
		sources.AddSource(name, o)
		switch {
		case o == nil:
			h.sourceGaps.addBehind("SecretDelivery", name.Namespace)
		case o.Omitted:
			h.fullSources.Insert(name)
		default:
			continue
		}
		delete(h.sources, name)
	}
	for id, record := range h.records {
		switch {
		case id == remote.InCluster:
			continue
		case record.Reason == api.ReasonDeregistered || h.controller.UnknownKinds[record.Kind] != "":
			// The controller routes nothing there either.
		case outline.IsUsable(record):
			clusters.AddCluster(id, record.DisplayName, record.Labels, record.Outline)
			continue
		case record.Outline != nil && record.Outline.Omitted:
			clusters.AddCluster(id, record.DisplayName, record.Labels, record.Outline)
			h.fullClusters[id] = record
		default:
			h.clusterGaps.addBehind("ClusterDelivery", id.Namespace)
		}
		delete(h.records, id)
	}
	if census != nil {
		h.sourceGaps.addBehind("SecretDelivery", census.Sources.Differences(sources)...)
		h.clusterGaps.addBehind("ClusterDelivery", census.Clusters.Differences(clusters)...)
	}
}

// checkGaps remarks on each gap that the plan depends on, and returns one of them. One that no waiting closes comes first.
func (b *statusBuilder) checkGaps() (first error) {
	fail := func(subject string, found ...error) {
		for _, gap := range found {
			switch {
			case gap == nil:
				continue
			case errors.Is(gap, errForbidden):
				b.output.lacksRights(subject, gap.Error())
			default:
				b.output.undecided(subject, gap.Error())
			}
			if first == nil || (errors.Is(first, errBehind) && !errors.Is(gap, errBehind)) {
				first = fmt.Errorf("%s could not be checked: %w", subject, gap)
			}
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(b.asked), model.CompareKeys) {
		fail(name.String(), b.hub.sourceGap(name))
		fail(name.String(), b.fullClustersOf(name)...)
		fail(name.String(), b.hub.clusterGaps.matching(func(namespace string) bool { return b.dependsOn(name, namespace) })...)
	}
	for _, namespace := range sets.List(b.registeringIn) {
		fail("the clusters in "+namespace, b.hub.clusterGaps.in(namespace))
	}
	for _, id := range slices.SortedFunc(maps.Keys(b.hub.fullClusters), model.CompareIDs) {
		fail(id.String(), b.changeToFullCluster(id))
	}
	for _, id := range slices.SortedFunc(maps.Keys(b.changed), model.CompareIDs) {
		fail(id.String(), b.fullSourcesOn(id)...)
		// A source with no grant can have no copy there, but can come to wait as Forbidden, which is not this change's fault.
		fail(id.String(), b.hub.sourceGaps.matching(func(home string) bool { return b.before.Permits(home, id) || b.after.Permits(home, id) })...)
	}
	return first
}

// anyForm reports whether a source passes a test as it is, as it was last accepted, or as it would be.
func (b *statusBuilder) anyForm(name model.Key, test func(*routing.World, *source.Source) bool) bool {
	if remembered := b.before.Ledger.Sources[name]; remembered != nil && remembered.Accepted != nil &&
		test(b.before, &source.Source{Name: name, Spec: remembered.Accepted.Spec()}) {
		return true
	}
	return slices.ContainsFunc([]*routing.World{b.before, b.after}, func(world *routing.World) bool {
		return world.Sources[name] != nil && test(world, world.Sources[name])
	})
}

// dependsOn reports whether the clusters of a namespace bear on any form of a source.
func (b *statusBuilder) dependsOn(name model.Key, namespace string) bool {
	return b.anyForm(name, func(world *routing.World, src *source.Source) bool { return world.DependsOn(src, namespace) })
}

// mayMeanUnknown reports whether an entry of a source's clusters may stand for one whose record is not known, which checkGaps reports.
func (b *statusBuilder) mayMeanUnknown(src *source.Source, asked remote.ID) bool {
	for id, record := range b.hub.fullClusters {
		if b.after.MayName(src, asked, id, record.DisplayName) {
			return true
		}
	}
	return len(b.hub.clusterGaps.matching(func(namespace string) bool { return b.after.MayMean(src, asked, namespace) })) > 0
}

// mayReachUnknown reports whether a source may reach a cluster whose record is not known.
func (b *statusBuilder) mayReachUnknown(name model.Key) bool {
	for id := range b.hub.fullClusters {
		if b.maySelect(name, id) {
			return true
		}
	}
	return len(b.hub.clusterGaps.matching(func(namespace string) bool { return b.dependsOn(name, namespace) })) > 0
}
