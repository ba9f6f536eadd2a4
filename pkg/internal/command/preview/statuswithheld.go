package preview

import (
	"fmt"
	"maps"
	"slices"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// checkWithheld remarks on the routes that depend on what a source's outline may not tell of: the clusters that it does not look at, or may not use.
func (b *statusBuilder) checkWithheld(route *routing.Route) {
	src, was, remembered := route.Source, b.before.Routes[route.Source.Name], b.before.Ledger.Sources[route.Source.Name]
	if was == nil || remembered == nil || remembered.Meant == nil {
		return
	}
	name, discloses := src.Name, b.before.Discloses(was.Source)
	isOpened := func(id remote.ID) bool { return !discloses(id) && b.after.Permits(name.Namespace, id) }
	if b.asked.Has(name) || slices.ContainsFunc(b.changed.UnsortedList(), isOpened) {
		for _, entry := range src.Spec.Clusters {
			if remembered.Meant.Clusters[entry] == routing.Withheld {
				b.output.undecided(name.String(), fmt.Sprintf("%s in %s stands for a cluster that the source may not use now, and its status does not say which; %s",
					source.Quote(entry), api.AnnotationClusters, useFullPlan))
			}
		}
	}
	isKnown := func(entry string) bool { _, known := remembered.Meant.Exclusions[entry]; return known }
	if !slices.ContainsFunc(src.Spec.Targeting().ExcludeClusters, isKnown) {
		return
	}
	for _, id := range slices.SortedFunc(maps.Keys(b.before.Clusters), model.CompareIDs) {
		isAskedFor := route.Intent(id) == routing.Wanted || route.Intent(id) == routing.Forbidden
		if isAskedFor && b.shows(name, id) && !discloses(id) && mayHaveBeenRenamed(b.before.Clusters[id]) {
			b.output.undecided(name.String(), fmt.Sprintf("%s may exclude %s by a display name that it once had, which the source's status does not say; %s",
				api.AnnotationExcludeClusters, id, useFullPlan))
		}
	}
}

// mayHaveBeenRenamed reports whether a cluster is of a kind that can have a display name.
func mayHaveBeenRenamed(cluster *remote.Cluster) bool {
	return cluster.DisplayName != "" || slices.ContainsFunc(cluster.Registrations, func(r remote.Registration) bool { return r.Inventory != "" })
}
