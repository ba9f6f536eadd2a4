package routing

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// The ledger remembers what a source's names have matched among all the clusters of the hub.
// A source's status is read by its tenant, and so may tell only of the clusters that the source looks at and may use.

// Withheld stands, in disclosed Meanings, for a cluster that an entry of clusters means by its display name, and that the source may not use.
// It says no more than the refusal of that entry does.
const Withheld = "withheld"

// Discloses returns a test of whether a source's status may tell of a cluster.
func (w *World) Discloses(src *source.Source) func(remote.ID) bool {
	specs := []source.Spec{src.Spec}
	// While the source is invalid or may have a typo, the accepted targeting decides which copies are held.
	route, remembered := w.Routes[src.Name], w.Ledger.Sources[src.Name]
	if remembered != nil && remembered.Accepted != nil && (src.Err != nil || (route != nil && route.Edit != nil)) {
		specs = append(specs, remembered.Accepted.Spec())
	}
	var routers []*router
	named := sets.New(src.Name.Namespace)
	for _, spec := range specs {
		routers = append(routers, w.directory.newRouter(&Route{Source: &source.Source{Name: src.Name, Spec: spec}}))
		for _, entry := range spec.Clusters {
			named.Insert(remote.ParseID(entry).Namespace)
		}
	}
	return func(id remote.ID) bool {
		return (named.Has(id.Namespace) || slices.ContainsFunc(routers, func(r *router) bool { return r.looksIn(id.Namespace) })) && w.Permits(src.Name.Namespace, id)
	}
}

// Disclosed returns as much of a source's meanings as its status may show. They may be nil.
func (w *World) Disclosed(src *source.Source, meant *Meanings) (shown Meanings) {
	if meant == nil {
		return shown
	}
	discloses := w.Discloses(src)
	for entry, meaning := range meant.Clusters {
		switch id := remote.ParseID(meaning); {
		case id.Namespace == "" || discloses(id):
		case isDisplayNameOf(remote.ParseID(entry), id):
			meaning = Withheld
		default:
			// An entry that has had no cluster also means only one whose own name it is.
			meaning = w.directory.newRouter(&Route{Source: src}).scopeDigest()
		}
		lazymap.Put(&shown.Clusters, entry, meaning)
	}
	var open sets.Set[string]
	among := func(members Members) Members {
		if members != "" && open == nil {
			open = sets.New[string]()
			for id := range w.directory.clusters {
				if discloses(id) {
					open.Insert(memberOf(id))
				}
			}
		}
		return Members(strings.Join(sets.List(members.set().Intersection(open)), ""))
	}
	for entry, matched := range meant.Exclusions {
		lazymap.Put(&shown.Exclusions, entry, Exclusion{AtOnce: among(matched.AtOnce), Later: among(matched.Later)})
	}
	return shown
}
