package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/remote"
)

// strictFacts is all that --strict judges a plan by.
type strictFacts struct {
	waiting []WaitingTarget
	held    []heldCopy
	// withdrawn has the sources that would lose copies on a cluster that could not be read.
	withdrawn []sourceOnCluster
	// unchecked has what the caller may not read enough to check, and what the plan cannot decide.
	unchecked []Remark
}

// withdraw notes, once, that a source would lose copies on a cluster that could not be read.
func (f *strictFacts) withdraw(name model.Key, id remote.ID, r *Remarks) {
	if at := (sourceOnCluster{name.String(), id.String()}); !slices.Contains(f.withdrawn, at) {
		f.withdrawn = append(f.withdrawn, at)
		r.notChecked(at.source, "it would lose copies on "+at.cluster+", which could not be read in full; plan again once it can be, or leave --strict out")
	}
}

// sourceOnCluster names a source and a cluster. The cluster is empty if the source has a problem before it gets to any.
type sourceOnCluster struct{ source, cluster string }

func (p sourceOnCluster) String() string {
	return strings.TrimSuffix(p.source+" on "+p.cluster, " on ")
}

// heldCopy is a copy that would stay on its cluster, and get no updates.
type heldCopy struct {
	sourceOnCluster
	cause model.Cause
	// already is set if it is held for the same cause without the manifests.
	already bool
	// asked is set if the plan is about its source. Otherwise it is shown only because a manifest affects its cluster.
	asked bool
}

// strictReasons are the reasons for a waiting target that only a person can mend.
var strictReasons = []api.Reason{api.ReasonInvalid, api.ReasonClusterNotFound, api.ReasonClusterAmbiguous, api.ReasonForbidden, api.ReasonConflict}

// chosenCauses are the causes of a hold that somebody has chosen, or that no edit of the source could end. Any other cause is taken for a mistake.
var chosenCauses = []model.Cause{model.CauseSourcePaused, model.CausePruneOff, model.CauseOtherInstall, model.CauseOtherRegistration}

// fails reports whether a hold fails --strict. Every new hold does. An old one fails only the check of its own source:
// a mistake must not pass just because it has been applied, and must not stop anybody else's pipeline.
func (h heldCopy) fails() bool {
	return !h.already || (h.asked && !slices.Contains(chosenCauses, h.cause))
}

// err names the causes for which --strict fails, or is nil.
func (f strictFacts) err() error {
	var causes []string
	add := func(what string, places []string) {
		if n := len(places); n > 0 {
			causes = append(causes, fmt.Sprintf("%d %s (%s)", n, what, words.FirstOf(slices.Compact(slices.Sorted(slices.Values(places))), 3)))
		}
	}
	for _, reason := range strictReasons {
		var places []string
		for _, target := range f.waiting {
			if target.Reason == reason {
				places = append(places, sourceOnCluster{target.Source, target.Cluster}.String())
			}
		}
		add(string(reason), places)
	}
	held := map[model.Cause][]string{}
	for _, h := range f.held {
		if h.fails() {
			held[h.cause] = append(held[h.cause], h.String())
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(held)) {
		add("held as "+string(cause), held[cause])
	}
	var withdrawn, unchecked, undecided []string
	for _, p := range f.withdrawn {
		withdrawn = append(withdrawn, p.String())
	}
	add("taken from a cluster that could not be read", withdrawn)
	for _, r := range f.unchecked {
		if r.Undecided {
			undecided = append(undecided, r.Subject)
		} else {
			unchecked = append(unchecked, r.Subject)
		}
	}
	add("not checked for lack of rights", slices.Compact(slices.Sorted(slices.Values(unchecked))))
	add("not decided", slices.Compact(slices.Sorted(slices.Values(undecided))))
	if len(causes) == 0 {
		return nil
	}
	return fmt.Errorf("--strict: %s; the plan and its notes say more about each", strings.Join(causes, ", "))
}
