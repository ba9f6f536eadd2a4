package holdings

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Unreported is the message about a source whose status is missing, or is about an earlier version of it.
const Unreported = "the controller has not reported on this version of the Secret; if this lasts, check that it is running"

// AssumedNote is the note for the user when some Source is Assumed.
const AssumedNote = "a source or its inputs could not be read, so a change that the controller has not reported on does not show"

// Source is a source as it is on the hub now, together with the status that the controller last wrote for it.
// The zero value stands for a Secret that has been deleted, or is no source any more.
type Source struct {
	// Version identifies the source's present state. It equals the status's version only if the status is about that state.
	Version string
	// Edited is when the source or one of its inputs last changed.
	Edited time.Time
	// Assumed is set if the caller may not read the Secret or its inputs, so that Version was taken from the status.
	Assumed bool
	// Varies is set if the content may differ by cluster.
	Varies bool
	// Status is empty if there is none, or if it contradicts itself. It may be about an earlier version.
	Status api.SecretDeliveryStatus

	// updated and behind index the rollout's lists of clusters, which may have thousands. They are built when first needed.
	updated, behind sets.Set[string]
}

// NewSource compares a source's metadata with its SecretDelivery, which is nil if there is none.
func NewSource(secret metav1.Object, delivery *api.SecretDelivery, inputs Inputs) *Source {
	s := &Source{Version: secret.GetResourceVersion(), Edited: source.LastEdit(secret), Status: usableStatus(delivery), Varies: source.MayVary(secret)}
	if s.Status.SourceResourceVersion != s.Version {
		return s
	}
	if changed, err := inputs.changedAt(secret, &s.Status); changed.IsZero() {
		s.Version, s.Assumed = status.Version(&s.Status), err != nil
	} else {
		s.Version, s.Edited = source.Version(s.Version, "changed"), changed
	}
	return s
}

// AssumedSource is NewSource for a caller who may not read the Secret. It takes the status to be about the source as it is.
func AssumedSource(delivery *api.SecretDelivery) *Source {
	return &Source{Version: status.Version(&delivery.Status), Edited: source.LastEdit(delivery), Assumed: true, Status: usableStatus(delivery), Varies: delivery.Status.Inputs != nil}
}

// usableStatus returns an empty status in place of one that is missing or contradicts itself.
func usableStatus(delivery *api.SecretDelivery) api.SecretDeliveryStatus {
	if delivery == nil || contradictsItself(&delivery.Status) {
		return api.SecretDeliveryStatus{}
	}
	return delivery.Status
}

// contradictsItself reports whether a status claims that its source is delivered, while its own details say otherwise.
// The controller writes no such status, but a restore or an edit by hand may leave one.
func contradictsItself(st *api.SecretDeliveryStatus) bool {
	ready := status.Ready(st)
	isTrue, isDelivered := ready.Status == metav1.ConditionTrue, ready.Reason == string(api.ReasonDelivered)
	if !isTrue && !isDelivered {
		return false
	}
	allReady := st.Targets > 0 && st.ReadyTargets == st.Targets && len(st.NotReady) == 0
	rolledOut := st.Rollout == nil || st.Rollout.Outdated || st.Rollout.Phase == api.RolloutComplete
	return isTrue != isDelivered || !allReady || !rolledOut
}

// Gone reports whether the Secret has been deleted, or is no source any more.
func (s *Source) Gone() bool { return s.Version == "" }

// Reported reports whether the status is about the source and its inputs as they are now.
func (s *Source) Reported() bool { return !s.Gone() && status.Version(&s.Status) == s.Version }

// Clusters returns those that the status names. areAll is set if no other cluster's record can have a target of the source.
func (s *Source) Clusters() (named []remote.ID, areAll bool) {
	for _, row := range s.Status.ByCluster {
		named = append(named, remote.ParseID(row.Cluster))
	}
	return named, s.Reported() && !s.Assumed && len(named) == s.Status.Clusters && s.Status.ReadyTargets == s.Status.Targets && s.Status.Targets > 0 &&
		s.Status.RecordedResourceVersion == s.Version
}

// UnreportedSince returns the time of a change that the status does not cover yet, or zero if there is none.
func (s *Source) UnreportedSince() time.Time {
	if s.Gone() || s.Reported() {
		return time.Time{}
	}
	return s.Edited
}

// notReady returns the status's entry for a target that waits. It returns nil if there is none, or if the status is out of date.
func (s *Source) notReady(at place) *api.TargetStatus {
	found := slices.IndexFunc(s.Status.NotReady, func(t api.TargetStatus) bool {
		return t.Cluster == at.Cluster && (t.Namespace == at.Namespace || (t.Namespace == model.AnyNamespace && concernsCluster(t.Reason)))
	})
	if !s.Reported() || found < 0 {
		return nil
	}
	return &s.Status.NotReady[found]
}

func concernsCluster(reason api.Reason) bool {
	return reason == api.ReasonPending || (&model.Problem{Reason: reason}).ConcernsCluster()
}

// provesCurrent reports whether a copy that its cluster's record calls current has the source's present content.
// A healthy rotation does not rewrite the records, so only the source's status can say which version they stand for.
func (s *Source) provesCurrent(group *api.TargetGroup, at place) bool {
	currentFor := group.SourceResourceVersion
	if group.Reason == api.ReasonDelivered || (group.Fate == "" && (s.Status.Inputs != nil || s.Status.Rollout != nil)) {
		currentFor = s.Status.RecordedResourceVersion
	}
	if !s.Gone() && currentFor == s.Version {
		return true
	}
	// The records may be behind. But if the status lists every target that is not ready, all the others are.
	listsAll := s.Reported() && s.Status.Targets > 0 && len(s.Status.NotReady) == s.Status.Targets-s.Status.ReadyTargets
	return group.Reason == api.ReasonDelivered && listsAll && s.notReady(at) == nil
}
