package preview

import (
	"fmt"
	"maps"
	"slices"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Any tenant can make a source or a cluster too large for its outline, and leave it so. Such an object fails only
// the plans that name it, or that bear on copies which it is known to have. The others list it as not checked.

func errFull(kind string, name fmt.Stringer) error {
	return fmt.Errorf("the %s of %s has no room for all that decides its route; shorten its labels and annotations, or %s", kind, name, useFullPlan)
}

// hasCopiesOf reports whether a record, which may be nil, lists copies of a source.
func hasCopiesOf(record *records.Record, name model.Key) bool {
	return record != nil && slices.ContainsFunc(record.Groups, func(group api.TargetGroup) bool {
		return group.Holds != api.HoldsNone && model.ParseKey(group.Source) == name
	})
}

// passOver lists a gap that does not fail the plan.
func (b *statusBuilder) passOver(subject fmt.Stringer, gap error) {
	b.output.notChecked(subject.String(), gap.Error())
	b.uncertain = true
}

// maySelect reports whether any form of a source has a selector that is tried on a cluster.
func (b *statusBuilder) maySelect(name model.Key, id remote.ID) bool {
	return b.anyForm(name, func(world *routing.World, src *source.Source) bool {
		return src.Spec.ClusterSelector != nil && world.DependsOn(src, id.Namespace)
	})
}

// fullClustersOf returns the gaps that fail a source of the change.
func (b *statusBuilder) fullClustersOf(name model.Key) (failing []error) {
	for _, id := range slices.SortedFunc(maps.Keys(b.hub.fullClusters), model.CompareIDs) {
		record, gap := b.hub.fullClusters[id], errFull("ClusterDelivery", id)
		namesIt := func(world *routing.World, src *source.Source) bool {
			return slices.ContainsFunc(src.Spec.Clusters, func(entry string) bool { return world.MayName(src, remote.ParseID(entry), id, record.DisplayName) })
		}
		switch {
		case hasCopiesOf(record, name) || b.anyForm(name, namesIt):
			failing = append(failing, gap)
		case b.maySelect(name, id):
			b.passOver(name, gap)
		}
	}
	return failing
}

// fullSourcesOn returns the gaps that fail a cluster which the change alters.
func (b *statusBuilder) fullSourcesOn(id remote.ID) (failing []error) {
	for _, name := range slices.SortedFunc(maps.Keys(b.hub.fullSources), model.CompareKeys) {
		switch gap := b.hub.sourceGap(name); {
		case hasCopiesOf(b.hub.records[id], name):
			failing = append(failing, gap)
		case b.before.Permits(name.Namespace, id) || b.after.Permits(name.Namespace, id):
			b.passOver(id, gap)
		}
	}
	return failing
}

// changeToFullCluster returns a gap if the change has one of a cluster's own objects, or alters the grant under which it has copies.
func (b *statusBuilder) changeToFullCluster(id remote.ID) error {
	record, gap := b.hub.fullClusters[id], errFull("ClusterDelivery", id)
	isGiven := func(kind, name string) bool {
		return b.given.Has(manifest.Object{Kind: kind, Name: model.Key{Namespace: id.Namespace, Name: name}})
	}
	switch {
	case b.affected.Has(id) || isGiven(manifest.KindSecret, id.Name+kubeconfigSuffix),
		slices.ContainsFunc(record.Registrations, func(r api.RegistrationReference) bool { return isGiven(r.Kind, r.Name) }):
		return gap
	case !b.regranted.Has(id.Namespace):
	case slices.ContainsFunc(record.Groups, func(group api.TargetGroup) bool { return group.Holds != api.HoldsNone }):
		return gap
	default:
		b.passOver(id, gap)
	}
	return nil
}

// fullIn returns the gap of one such object in a namespace, or nil.
func (h *recordedHub) fullIn(namespace string) error {
	for _, name := range slices.SortedFunc(maps.Keys(h.fullSources), model.CompareKeys) {
		if name.Namespace == namespace {
			return h.sourceGap(name)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(h.fullClusters), model.CompareIDs) {
		if id.Namespace == namespace {
			return errFull("ClusterDelivery", id)
		}
	}
	return nil
}
