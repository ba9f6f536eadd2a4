// Package outline puts what routing needs of a source or a cluster into its status object, and makes
// a routing.Snapshot of those objects again. So a caller who may read no Secret can use the controller's own rules.
// A Census shows whether the objects are complete and up to date. The package is pure, and sees no Secret's data.
package outline

import (
	"cmp"
	"encoding/json"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// maxSize bounds an outline, so that its status object stays far below etcd's limit.
const maxSize = 96 << 10

func encode(value any) []byte {
	encoded, _ := json.Marshal(value) // Strings and booleans always encode.
	return encoded
}

// OfSource returns the outline of a route's source. It does not change with the source's data.
func OfSource(world *routing.World, route *routing.Route) *api.SourceOutline {
	remembered := cmp.Or(world.Ledger.Sources[route.Source.Name], &routing.Remembered{})
	accepted, meant := remembered.Accepted, remembered.Meant
	o := &api.SourceOutline{OnDelete: string(remembered.OnDelete)}
	if spec := &route.Source.Spec; route.Source.Err == nil {
		if route.Edit == nil {
			accepted = nil
		}
		meant = meant.Following(route.Meant, accepted)
		o = &api.SourceOutline{Targeting: (*api.Targeting)(spec.Targeting()), Name: spec.CopyName, OnDelete: string(spec.OnDelete), Paused: spec.Paused}
	}
	o.Accepted = (*api.Targeting)(accepted)
	shown := world.Disclosed(route.Source, meant)
	o.Meant = shown.Clusters
	for entry, matched := range shown.Exclusions {
		lazymap.Put(&o.Excluded, entry, api.ExcludedClusters{AtOnce: string(matched.AtOnce), Later: string(matched.Later)})
	}
	if len(encode(o)) > maxSize {
		return &api.SourceOutline{Omitted: true}
	}
	return o
}

// Source is the inverse of OfSource. It also returns what the ledger has about the source.
func Source(name model.Key, o *api.SourceOutline) (*source.Source, *routing.Remembered) {
	remembered := &routing.Remembered{OnDelete: source.OnDelete(o.OnDelete), Accepted: (*source.Targeting)(cmp.Or(o.Accepted, o.Targeting))}
	if len(o.Meant)+len(o.Excluded) > 0 {
		remembered.Meant = &routing.Meanings{Clusters: o.Meant}
		for entry, matched := range o.Excluded {
			lazymap.Put(&remembered.Meant.Exclusions, entry, routing.Exclusion{AtOnce: routing.Members(matched.AtOnce), Later: routing.Members(matched.Later)})
		}
	}
	if o.Targeting == nil {
		return Unknown(name), remembered
	}
	spec := (*source.Targeting)(o.Targeting).Spec()
	spec.CopyName, spec.OnDelete, spec.Paused = o.Name, remembered.OnDelete, o.Paused
	return WithoutContent(&source.Source{Name: name, Spec: spec}), remembered
}

// Unknown returns a source of which it is not known what it asks for, so that the rules hold its copies.
func Unknown(name model.Key) *source.Source {
	return &source.Source{Name: name, Err: &source.InvalidError{Key: "the source", Problem: "is not valid as it is on the hub; see secret-courier status " + name.String()}}
}

// WithoutContent reduces a source to what an outline has of it, and its waves. The rules take its content to be on its way.
func WithoutContent(src *source.Source) *source.Source {
	if src.Err != nil {
		return src
	}
	spec := src.Spec.Targeting().Spec()
	spec.CopyName, spec.OnDelete, spec.Paused, spec.Rollout.Waves = src.Spec.CopyName, src.Spec.OnDelete, src.Spec.Paused, src.Spec.Rollout.Waves
	return &source.Source{Name: src.Name, Spec: spec, Composition: &source.Composition{Problem: (*source.Unavailable)(model.InFlight)}}
}
