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

// The causes, as they are shown.
const (
	CauseUnwanted          Cause = "Unwanted"
	CauseDrained           Cause = "Drained"
	CauseOnDeleteKeep      Cause = "OnDeleteKeep"
	CauseBreaker           Cause = "Breaker"
	CausePruneOff          Cause = "PruneOff"
	CauseOtherInstall      Cause = "OtherInstall"
	CauseOtherRegistration Cause = "OtherRegistration"
	CauseSourceInvalid     Cause = "SourceInvalid"
	CauseSourcePaused      Cause = "SourcePaused"
	CauseForbidden         Cause = "Forbidden"
	CauseClusterAmbiguous  Cause = "ClusterAmbiguous"
	CauseArgoCDProject     Cause = "ArgoCDProject"
	CauseNamespaceUnknown  Cause = "NamespaceUnknown"
	CauseNotWatched        Cause = "NotWatched"
	CauseNoTargets         Cause = "NoTargets"
	CauseRegistrationGone  Cause = "RegistrationGone"
	CauseHubRestored       Cause = "HubRestored"
	// CauseDeregistered is only in the record of a cluster that no plan covers any more.
	CauseDeregistered   Cause = "Deregistered"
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
