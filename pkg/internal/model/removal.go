package model

import (
	"cmp"
	"math"
	"slices"

	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

const (
	// MaxNamedSources is how many sources a Removal names.
	MaxNamedSources    = 3
	maxNamedNamespaces = 10
)

// Removal counts the leftover copies on one cluster that share a fate and its cause.
type Removal struct {
	// Fate is pending, held or kept.
	Fate Fate `json:"fate"`
	// Cause is why the copies have that fate.
	Cause Cause `json:"cause"`
	// Copies counts the copies.
	Copies int `json:"copies"`
	// Lacks has what their sources have lost, if Cause is Forbidden: grant, input or namespace.
	Lacks []Lack `json:"lacks,omitempty"`
	// Sources names a few of their sources.
	Sources []string `json:"sources,omitempty"`
	// Namespaces names a few of the namespaces that the copies are in, for a command that may not list the whole cluster.
	Namespaces []string `json:"namespaces,omitempty"`
	// AtFault has every source whose own edit is the cause. The controller's ConfigMap does not store it, but a shard's report does.
	AtFault []Key `json:"-"`
}

// Removals groups leftovers by their cause.
func Removals(leftovers []Leftover) (removals []Removal) {
	for _, leftover := range leftovers {
		at := slices.IndexFunc(removals, func(r Removal) bool { return r.Cause == leftover.Cause })
		if at < 0 {
			at, removals = len(removals), append(removals, Removal{Fate: leftover.Fate, Cause: leftover.Cause})
		}
		removal := &removals[at]
		removal.Copies++
		if leftover.Lack != "" {
			removal.Lacks = firstDistinct(removal.Lacks, []Lack{leftover.Lack}, math.MaxInt)
		}
		name := leftover.Stamp.Source.String()
		if len(name) > 320 {
			name = source.Quote(name) // No real source: anybody on the cluster can write a stamp.
		}
		removal.Sources = firstDistinct(removal.Sources, []string{name}, MaxNamedSources)
		if namespace := leftover.Key.Namespace; namespace != "" && namespace != AnyNamespace {
			removal.Namespaces = firstDistinct(removal.Namespaces, []string{namespace}, maxNamedNamespaces)
		}
		if name := leftover.Stamp.Source; leftover.Cause.IsOwnEdit() && !slices.Contains(removal.AtFault, name) {
			removal.AtFault = append(removal.AtFault, name)
		}
	}
	slices.SortFunc(removals, byCause)
	return removals
}

// MergeRemovals combines the removals that were known on a cluster with those that have only been presumed
// since. The two may count the same copies, so each count in the result is a lower bound.
func MergeRemovals(known, presumed []Removal) []Removal {
	merged := slices.Clone(known)
	for _, removal := range presumed {
		at := slices.IndexFunc(merged, func(r Removal) bool { return r.Cause == removal.Cause })
		if at < 0 {
			merged = append(merged, removal)
			continue
		}
		both := &merged[at]
		both.Lacks = firstDistinct(both.Lacks, removal.Lacks, math.MaxInt)
		both.Sources = firstDistinct(both.Sources, removal.Sources, MaxNamedSources)
		both.Namespaces = firstDistinct(both.Namespaces, removal.Namespaces, maxNamedNamespaces)
		both.Copies = max(both.Copies, removal.Copies, len(both.Sources))
	}
	slices.SortFunc(merged, byCause)
	return merged
}

func firstDistinct[Name comparable](names, more []Name, limit int) []Name {
	for _, name := range more {
		if len(names) < limit && !slices.Contains(names, name) {
			names = append(slices.Clip(names), name)
		}
	}
	return names
}

// MayBeOf reports whether any of the copies may be of a source that passes a test. Only the first few sources are named.
func (r Removal) MayBeOf(test func(Key) bool) bool {
	return len(r.Sources) == 0 || len(r.Sources) >= MaxNamedSources || slices.ContainsFunc(r.Sources, func(name string) bool { return test(ParseKey(name)) })
}

func byCause(a, b Removal) int { return cmp.Compare(a.Cause, b.Cause) }

// IsWithin reports whether all of the copies are known to be in these namespaces.
func (r Removal) IsWithin(namespaces []string) bool {
	complete := len(r.Namespaces) > 0 && len(r.Namespaces) < maxNamedNamespaces
	return complete && !slices.ContainsFunc(r.Namespaces, func(name string) bool { return !slices.Contains(namespaces, name) })
}

// Equal reports whether two removals say the same.
func (r Removal) Equal(other Removal) bool {
	return r.Fate == other.Fate && r.Cause == other.Cause && r.Copies == other.Copies && slices.Equal(r.Sources, other.Sources) &&
		slices.Equal(r.Namespaces, other.Namespaces) && slices.Equal(r.AtFault, other.AtFault) && slices.Equal(r.Lacks, other.Lacks)
}
