package status

import (
	"cmp"
	"slices"

	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
)

const maxNamedSources = 3

// Removal counts the leftover copies on one cluster that share a fate and its cause.
type Removal struct {
	Fate   plan.Fate  `json:"fate"`
	Cause  plan.Cause `json:"cause"`
	Copies int        `json:"copies"`
	// Sources names a few of their sources.
	Sources []string `json:"sources,omitempty"`
}

// Removals groups leftovers.
func Removals(leftovers []plan.Leftover) (removals []Removal) {
	for _, leftover := range leftovers {
		at := slices.IndexFunc(removals, func(r Removal) bool { return r.Cause == leftover.Cause })
		if at < 0 {
			at, removals = len(removals), append(removals, Removal{Fate: leftover.Fate, Cause: leftover.Cause})
		}
		removal := &removals[at]
		removal.Copies++
		name := leftover.Copy.Stamp.Source.String()
		if len(name) > 320 {
			name = source.Quote(name) // No real source: anybody on the cluster can write a stamp.
		}
		if len(removal.Sources) < maxNamedSources && !slices.Contains(removal.Sources, name) {
			removal.Sources = append(removal.Sources, name)
		}
	}
	slices.SortFunc(removals, func(a, b Removal) int { return cmp.Compare(a.Cause, b.Cause) })
	return removals
}

func (r Removal) equal(other Removal) bool {
	return r.Fate == other.Fate && r.Cause == other.Cause && r.Copies == other.Copies && slices.Equal(r.Sources, other.Sources)
}

// Advice says why copies with this cause are still there, and what ends that.
func Advice(cause plan.Cause) string {
	const byName = "secret-courier prune --source NS/NAME --yes"
	return map[plan.Cause]string{
		plan.CauseUnwanted:          "deleted after --prune-delay, once the cluster answers; if this lasts, see the controller's log, or run " + byName,
		plan.CauseOnDeleteKeep:      "on-delete is keep; to delete them, run " + byName,
		plan.CauseBreaker:           "too many sources went at once; restore them, or run secret-courier prune --yes",
		plan.CausePruneOff:          "the controller runs with --prune=false; run secret-courier prune --yes",
		plan.CauseOtherInstall:      "another install made them; restore their sources, or run " + byName,
		plan.CauseOtherRegistration: "they came through another registration of this cluster; if that has gone, run " + byName,
		plan.CauseSourceInvalid:     "the source is invalid or unreadable; see secret-courier status NAME",
		plan.CauseSourcePaused:      "the source is paused; remove its paused annotation",
		plan.CauseForbidden:         "the source has lost its grant; restore that, or run " + byName,
		plan.CauseClusterAmbiguous:  "the cluster's name has become ambiguous; write namespace/name in the source",
		plan.CauseNamespaceUnknown:  "namespaces cannot be listed, so a selector cannot be judged; grant that right",
	}[cause]
}
