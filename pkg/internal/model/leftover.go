package model

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// Fate is what becomes of a copy that is not being delivered.
type Fate string

// The fates, as they are shown.
const (
	Pending Fate = "pending"
	Held    Fate = "held"
	Kept    Fate = "kept"
)

// Cause is why a copy has its Fate.
type Cause string

// The causes, as they are shown. Their comments become docs/reference/reasons.md.
const (
	// CauseUnwanted means that the source has gone, or no longer asks for this copy.
	//   - Fate: pending
	CauseUnwanted Cause = "Unwanted"

	// CauseDrained means that the cluster is being drained. The copy is held if only an outranked Argo CD Secret drains the cluster, and an earlier release
	// wrote the copy.
	//   - Fate: pending or held
	CauseDrained Cause = "Drained"

	// CauseOnDeleteKeep means that the source has `on-delete: keep`, or was moved to another hub.
	//   - Fate: kept
	CauseOnDeleteKeep Cause = "OnDeleteKeep"

	// CauseBreaker means that the cluster would lose the copies of too many sources at once.
	//   - Fate: held
	CauseBreaker Cause = "Breaker"

	// CausePruneOff means that the controller is set to delete nothing.
	//   - Fate: held
	CausePruneOff Cause = "PruneOff"

	// CauseOtherInstall means that another install of the controller made the copy.
	//   - Fate: held
	CauseOtherInstall Cause = "OtherInstall"

	// CauseOtherRegistration means that the copy came through another registration of the same cluster.
	//   - Fate: held
	CauseOtherRegistration Cause = "OtherRegistration"

	// CauseSourceInvalid means that the source is invalid or unreadable, or lacks an input.
	//   - Fate: held
	CauseSourceInvalid Cause = "SourceInvalid"

	// CauseSourcePaused means that the source has the annotation `paused`.
	//   - Fate: held
	CauseSourcePaused Cause = "SourcePaused"

	// CauseForbidden means that the source has lost its grant or an input's consent, or the copy is outside the `namespaces` of an Argo CD cluster.
	//   - Fate: held
	CauseForbidden Cause = "Forbidden"

	// CauseClusterAmbiguous means that the name in the source now fits several clusters.
	//   - Fate: held
	CauseClusterAmbiguous Cause = "ClusterAmbiguous"

	// CauseArgoCDProject means that the cluster belongs to an Argo CD project that no source reaches.
	//   - Fate: held
	CauseArgoCDProject Cause = "ArgoCDProject"

	// CauseNamespaceUnknown means that the controller cannot list the cluster's namespaces to see which ones match.
	//   - Fate: held
	CauseNamespaceUnknown Cause = "NamespaceUnknown"

	// CauseNotWatched means that the controller does not read the source's namespace.
	//   - Fate: held
	CauseNotWatched Cause = "NotWatched"

	// CauseNoTargets means that the source was edited to select no cluster.
	//   - Fate: held
	CauseNoTargets Cause = "NoTargets"

	// CauseRegistrationGone means that the registration whose labels selected the cluster has gone, or the labels of an outranked Argo CD Secret rule the
	// copy out.
	//   - Fate: held
	CauseRegistrationGone Cause = "RegistrationGone"

	// CauseHubRestored means that the hub was restored from a backup that is older than the copy.
	//   - Fate: held
	CauseHubRestored Cause = "HubRestored"

	// CauseDeregistered means that the cluster's registration has gone, or its name has passed to another cluster. Only the cluster's record has this cause,
	// and not even `prune` reaches the copy.
	//   - Fate: held
	CauseDeregistered Cause = "Deregistered"

	// CauseTargetNotFound means that the edit that took the copy away seems to have a typo.
	//   - Fate: held
	CauseTargetNotFound Cause = "TargetNotFound"
)

// IsOwnEdit reports whether a copy with this cause is held because an edit of its own source may have a typo.
func (c Cause) IsOwnEdit() bool { return c == CauseNoTargets || c == CauseTargetNotFound }

// MayBeAccident reports whether the hub does not want the copy, but perhaps by accident.
func (c Cause) MayBeAccident() bool {
	return c.IsOwnEdit() || c == CauseRegistrationGone || c == CauseHubRestored
}

// Deletion is the deletion of a copy that the prune breaker has allowed. The breaker counts
// the recent ones, to notice when too many sources go at once.
type Deletion struct {
	Key    Key
	Source types.NamespacedName
	At     time.Time
	// SourceGone is set if the source had been deleted, rather than edited.
	SourceGone bool
}

// Leftover is a copy that no source is delivering.
type Leftover struct {
	Key   Key
	Stamp *Stamp
	// Copy is the Secret on the cluster. It is nil if the leftover is an UnseenCopy.
	Copy  *Secret
	Fate  Fate
	Cause Cause
	// Lack is set if Cause is CauseForbidden.
	Lack Lack
	// Holds says how the copy compares with its source. If the copy is current, Version is the source's version.
	Holds   api.Holds
	Version string
	// Problem is set if its deletion has been failing.
	Problem *Problem
}
