package holdings

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
	"github.com/secret-courier/secret-courier/remote"
)

// This file says how far a leak on one cluster reaches. It goes by the records, since that cluster may have been cut off.

// Sharing says how many other clusters have, from the same source, a value that a copy has.
type Sharing struct {
	// Clusters counts the other clusters that have, from the same source, a value that this copy has.
	Clusters int `json:"clusters"`
	// AtMost is set if this copy or one of those is not current. It may then differ in every key, or only in a label.
	AtMost bool `json:"atMost,omitempty"`
	// Keys has the keys whose values are shared, if the copy also has some that are not.
	Keys []string `json:"keys,omitempty"`
}

// Contents returns what a source whose content differs by cluster has for one now, or nil if that is not known.
type Contents func(source model.Key, cluster remote.ID) *content.Template

// Varying returns the sources of a table's copies whose content may differ by cluster.
func (t *Table) Varying(sources map[string]*Source) []model.Key {
	names := sets.New[model.Key]()
	for _, row := range slices.Concat(t.Targets, t.Leftovers) {
		if src := sources[row.Source]; src != nil && src.Varies && row.Holds != api.HoldsNone {
			names.Insert(model.ParseKey(row.Source))
		}
	}
	return slices.SortedFunc(maps.Keys(names), model.CompareKeys)
}

// AddSharing completes the table of one cluster. It leaves out the copies of a source that is not among the sources, or whose contents are not known.
func (t *Table) AddSharing(stored Records, sources map[string]*Source, contents Contents) {
	own, here := t.Cluster.ID(), map[string]*Source{}
	for _, row := range slices.Concat(t.Targets, t.Leftovers) {
		if src := sources[row.Source]; src != nil {
			here[row.Source] = src
		}
	}
	builder := tableBuilder{
		records: stored.ByID, sources: here, wanted: func(of, cluster string) bool { return here[of] != nil && cluster != own.String() },
	}
	elsewhere, others := builder.build(), map[string][]Row{}
	for _, row := range slices.Concat(elsewhere.Targets, elsewhere.Leftovers) {
		if row.Holds != api.HoldsNone {
			others[row.Source] = append(others[row.Source], row)
		}
	}
	type alike struct {
		source string
		holds  api.Holds
	}
	known := map[alike]*Sharing{}
	for _, rows := range [][]Row{t.Targets, t.Leftovers} {
		for i, row := range rows {
			like := alike{row.Source, row.Holds}
			if _, isKnown := known[like]; !isKnown && row.Holds != api.HoldsNone && here[row.Source] != nil {
				known[like] = sharingOf(row, others[row.Source], here[row.Source].Varies, contents)
			}
			rows[i].SharedWith = known[like]
		}
	}
}

func sharingOf(row Row, others []Row, varies bool, contents Contents) *Sharing {
	name := model.ParseKey(row.Source)
	var own content.Digest
	if varies {
		template := contents(name, remote.ParseID(row.Cluster))
		if template == nil {
			return nil
		}
		own = template.Digest()
	}
	var clusters, keys map[string]bool
	atMost := false
	for _, other := range others {
		shared := own
		if varies {
			if template := contents(name, remote.ParseID(other.Cluster)); template != nil {
				shared = own.Common(template.Digest())
			}
		}
		for _, value := range shared {
			lazymap.Put(&keys, value.Key, true)
		}
		if !varies || len(shared) > 0 {
			lazymap.Put(&clusters, other.Cluster, true)
			atMost = atMost || row.Holds != api.HoldsCurrent || other.Holds != api.HoldsCurrent
		}
	}
	if len(keys) == len(own) {
		keys = nil
	}
	return &Sharing{Clusters: len(clusters), AtMost: atMost, Keys: slices.Sorted(maps.Keys(keys))}
}
