package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
	"github.com/secret-courier/secret-courier/remote"
)

// waves gives each of a source's clusters to the first wave that takes it. One with a size takes them in the order of their names.
func (d *directory) waves(waves []source.Wave, clusters []remote.ID) ([][]remote.ID, error) {
	if len(waves) == 0 {
		return nil, nil
	}
	members := make([][]remote.ID, len(waves))
	for _, id := range slices.SortedFunc(slices.Values(clusters), CompareIDs) {
		var believed labels.Set
		if cluster := d.clusters[id]; d.policy.Believes(cluster.Project()) {
			believed = cluster.Labels
		}
		for i, wave := range waves {
			if len(members[i]) < wave.Size(len(clusters)) && wave.Selector.Matches(believed) {
				members[i] = append(members[i], id)
				break
			}
		}
	}
	if len(clusters) > 0 && len(members[0]) == 0 {
		return nil, &source.InvalidError{Key: api.AnnotationRollout, Problem: fmt.Sprintf(
			"the first wave, %s, selects none of the source's clusters, so nothing would try a new version; label one, or begin with a number",
			source.Quote(waves[0].Text))}
	}
	return members, nil
}
