package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/inspect"
	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/remote"
)

// pruneVerdict is what prune knows beyond its table, and decides its last words and its exit code.
type pruneVerdict struct {
	*pruneCommand
	world  *plan.World
	output *pruneOutput
	// wanted is about --source.
	wanted map[types.UID]bool
	// missed has the clusters that were skipped or seen in part, and may hide a copy.
	missed []string
}

// addCluster records it if the cluster was not seen in full. recorded is what the controller last saw there.
func (v *pruneVerdict) addCluster(inspection *inspect.Inspection, recorded []controllerinfo.Removal) {
	if v.named != nil {
		for _, uid := range inspection.WantedCopies(*v.named) {
			v.wanted[uid] = true
		}
	}
	listed, inPart := inspection.SeenInPart()
	switch {
	case inspection.Problem != nil:
		v.output.addUnseen(inspection.Cluster.ID, inspection.Problem)
	case inPart:
		v.output.addPart(inspection.Cluster.ID, listed)
	default:
		return
	}
	if v.mayHide(&inspection.Report, listed, recorded) {
		v.missed = append(v.missed, inspection.Cluster.ID.String())
	}
}

// mayHide reports whether a copy that was asked for may be on a cluster that was skipped, or seen only in the listed namespaces.
func (v *pruneVerdict) mayHide(report *plan.Report, listed []string, recorded []controllerinfo.Removal) bool {
	if report.Problem != nil {
		return report.Problem.Reason != api.ReasonClusterPaused && (v.cluster != "" || len(recorded) > 0 || v.couldHaveServed(report.Cluster))
	}
	if slices.ContainsFunc(recorded, func(removal controllerinfo.Removal) bool { return !removal.IsWithin(listed) }) {
		return true
	}
	limit := report.Cluster.Namespaces
	sawLimit := len(limit) > 0 && !slices.ContainsFunc(limit, func(name string) bool { return !slices.Contains(listed, name) })
	// The controller's silence about the source shows nothing, since it has the same credentials.
	return v.couldHaveServed(report.Cluster) && !sawLimit && !v.isOnRecord(recorded, report.Leftovers)
}

// couldHaveServed reports whether a source is named, and nothing on the hub speaks against its having a copy on the cluster.
// What it selects today says nothing, since it may have been edited.
func (v *pruneVerdict) couldHaveServed(cluster *remote.Cluster) bool {
	return v.named != nil && !cluster.Lifecycle.IsNew() && v.world.MayPermit(v.named.Namespace, cluster.ID)
}

// isOnRecord reports whether the controller has seen the named source's leftovers. A full list of
// sources may have left that one out, and is taken to cover the leftovers that we have found too.
func (v *pruneVerdict) isOnRecord(recorded []controllerinfo.Removal, found []plan.Leftover) bool {
	hasLeftover := slices.ContainsFunc(found, func(leftover plan.Leftover) bool { return leftover.Copy.Stamp.Source == *v.named })
	return slices.ContainsFunc(recorded, func(removal controllerinfo.Removal) bool {
		return slices.Contains(removal.Sources, v.named.String()) || (hasLeftover && len(removal.Sources) >= controllerinfo.MaxNamedSources)
	})
}

// conclude returns an error unless all that was asked for is known to be done.
func (v *pruneVerdict) conclude() error {
	out := v.output
	out.Summary.Wanted = len(v.wanted)
	where := ""
	if len(out.Unseen)+len(out.SeenInPart) > 0 {
		where = " in what could be seen"
	} else if v.cluster != "" {
		where = " on that cluster"
	}
	var faults []string
	switch wanted := count(len(v.wanted), "copy", "copies"); {
	case len(out.Copies) > 0 && len(v.wanted) > 0:
		out.closing = fmt.Sprintf("%s still wants %s, which prune never deletes.", v.named, wanted)
	case len(out.Copies) > 0:
	case v.named == nil:
		out.closing = fmt.Sprintf("Found no held or kept copies%s.", where)
	case len(v.wanted) > 0 && v.yes:
		faults = append(faults, fmt.Sprintf("nothing was deleted: %s still wants its %s; delete or edit the source first", v.named, wanted))
	case len(v.wanted) > 0:
		out.closing = fmt.Sprintf("%s still wants its %s, so there is nothing to prune%s.", v.named, wanted, where)
	case v.world.Sources[*v.named] != nil || len(v.missed) > 0:
		out.closing = fmt.Sprintf("%s has no copies%s.", v.named, where)
	default:
		faults = append(faults, fmt.Sprintf("the hub has no source %s, and no copy of it was found%s; "+
			"check the name against secret-courier prune, unless its copies have gone already", v.named, where))
	}
	if out.Summary.Failed > 0 {
		faults = append(faults, count(out.Summary.Failed, "copy was", "copies were")+" not deleted; mend what is shown above, and run this again")
	}
	if len(v.missed) > 0 {
		faults = append(faults, count(len(v.missed), "cluster was", "clusters were")+" not reached or seen only in part, so copies may remain on "+
			firstOf(v.missed, 10)+"; mend what is shown above, or choose another with --cluster")
	}
	if len(faults) > 0 {
		return errors.New(strings.Join(faults, ". Also, "))
	}
	return nil
}
