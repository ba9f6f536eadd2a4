package revoke

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/poll"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
)

// Terms are what the caller accepts as proof.
type Terms struct {
	// ChangedWithin is how recent the last change of the data has to be. Zero says that the caller knows the new value to be on the hub.
	ChangedWithin time.Duration
	// TrustVolumes takes each program to read a volume again once that has changed.
	TrustVolumes bool
}

// Verdict passes only if no earlier value of the source is in a copy or a container, or can still be sent, and if nothing was left unread.
func (l *Look) Verdict(terms Terms) holdings.Verdict {
	obstacles := l.obstacles(terms)
	verdict := holdings.Verdict{UnreportedSince: l.Source.UnreportedSince(), Progress: strings.Join(obstacles, ", ")}
	switch rollout, tooOld := l.Source.Status.Rollout, l.checkChanged(terms); {
	case l.isReported() && HasFailed(rollout):
		verdict.Err = poll.Final(fmt.Errorf("the earlier value of %s is still in use, since version %d has failed or left clusters out; see secret-courier status %s",
			l.Name, rollout.Version, l.Name))
	case tooOld != nil && l.overlapping() == 0 && l.isReported() && len(l.Unchecked) == 0 && (rollout == nil || !holdings.UnderWay(rollout)):
		verdict.Err = poll.Final(tooOld)
	case len(obstacles) > 0:
		verdict.Err = fmt.Errorf("it is not safe to revoke the earlier values of %s: %s", l.Name, verdict.Progress)
	default:
		verdict.Success = fmt.Sprintf("It is safe to revoke the earlier values of %s: every copy has the present data (%d on %s), %s",
			l.Name, l.Copies, words.Count(l.Clusters, "cluster", "clusters"), l.describeReaders(terms))
		if len(l.NeverSeen) > 0 {
			verdict.Success += ". It does not select these clusters, which have never been read, and may have a copy from before: " + words.FirstOf(l.NeverSeen, 5)
		}
	}
	return verdict
}

// HasFailed reports whether a rollout, which may be nil, keeps some cluster from the newest version until somebody acts.
func HasFailed(rollout *api.RolloutStatus) bool {
	return rollout != nil && !rollout.Outdated && (rollout.Phase.Failed() || rollout.FailedClusters > 0)
}

// isReported reports whether the status is about the source that the clusters were compared with.
func (l *Look) isReported() bool { return !l.Moved && l.Source.Reported() }

// overlapping counts the certificates that have left the source, and that its copies are still to have.
func (l *Look) overlapping() int {
	return ptr.Deref(l.Source.Status.Bundles, api.BundlesStatus{}).Overlapping
}

// checkChanged returns an error unless the data has changed recently. Otherwise the value that is to be revoked may be the present one.
func (l *Look) checkChanged(terms Terms) error {
	const advice = "so the value that you mean to revoke may be the present one; check that the new value has reached the hub"
	switch {
	case terms.ChangedWithin == 0:
	case l.DataChanged == nil:
		return fmt.Errorf("no copy of %s is known to have changed since its first delivery, %s, and if it has, pass --changed-within=0", l.Name, advice)
	case l.At.Sub(l.DataChanged.Time) > terms.ChangedWithin:
		return fmt.Errorf("the data of %s has not changed for %s, %s, or raise --changed-within", l.Name, words.Duration(l.At.Sub(l.DataChanged.Time)), advice)
	}
	return nil
}

// obstacles has a few words for each kind of thing that is in the way.
func (l *Look) obstacles(terms Terms) (all []string) {
	count := func(n int, one, many string) {
		if n > 0 {
			all = append(all, words.Count(n, one, many))
		}
	}
	count(l.overlapping(), "earlier certificate still overlaps", "earlier certificates still overlap")
	count(len(l.OldCopies), "copy may have an earlier value", "copies may have an earlier value")
	count(len(l.Blocking(terms)), "Pod may have an earlier value", "Pods may have an earlier value")
	if len(l.Unchecked) > 0 {
		var names []string
		for _, cluster := range l.Unchecked {
			names = append(names, cluster.Cluster)
		}
		all = append(all, "could not check "+words.FirstOf(slices.Compact(names), 5))
	}
	switch rollout := l.Source.Status.Rollout; {
	case !l.isReported():
		all = append(all, holdings.Unreported)
	case l.HasRollout && (rollout == nil || rollout.Outdated || rollout.Phase != api.RolloutComplete):
		all = append(all, "its rollout has not ended, and may still send or return to an earlier value")
	case len(all) == 0 && l.Source.Status.Reasons[api.ReasonPending] > 0:
		// Such a target may be in no record yet, and have the copy of a source that this one takes over from.
		all = append(all, "some targets are still Pending")
	}
	return all
}

// Blocking returns the readers that do not pass.
func (r *Report) Blocking(terms Terms) []Reader {
	return slices.DeleteFunc(slices.Clone(r.Readers), func(reader Reader) bool { return reader.Passes(terms.TrustVolumes) })
}

// describeReaders is for a report that has passed.
func (r *Report) describeReaders(terms Terms) string {
	if len(r.Readers) == 0 {
		return "and there is no known reader"
	}
	text := "and no known reader has another (" + words.Count(len(r.Readers), "Pod", "Pods")
	if trusted := len(r.Blocking(Terms{})); trusted > 0 && terms.TrustVolumes {
		text += fmt.Sprintf(", %d of them by --trust-volumes", trusted)
	}
	return text + ")"
}
