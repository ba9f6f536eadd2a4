package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VersionPrefix begins the keys on the Secrets in which the controller stores the versions of a source.
const VersionPrefix = "version." + Prefix

// SecretTypeVersion is the type of the Secrets in which the controller
// stores the versions of a source. A Secret of this type is never delivered.
const SecretTypeVersion corev1.SecretType = Prefix + "version"

// RolloutPhase says how the newest version of a source stands.
type RolloutPhase string

// The phases.
const (
	// RolloutProgressing means that some waves have the version, and are being watched.
	RolloutProgressing RolloutPhase = "Progressing"
	// RolloutAwaitingPromotion means that the waves which have the version are healthy, and that the next waits for the promote command.
	RolloutAwaitingPromotion RolloutPhase = "AwaitingPromotion"
	// RolloutComplete means that the version has become the stable one.
	RolloutComplete RolloutPhase = "Complete"
	// RolloutHalted means that the version has failed, and that clusters keep what they hold.
	RolloutHalted RolloutPhase = "Halted"
	// RolloutRolledBack means that every cluster returns to the stable version.
	RolloutRolledBack RolloutPhase = "RolledBack"
	// RolloutSuperseded is only in the history: a newer version came before the rollout had ended.
	RolloutSuperseded RolloutPhase = "Superseded"
)

// Failed reports whether the version goes no further by itself.
func (p RolloutPhase) Failed() bool { return p == RolloutHalted || p == RolloutRolledBack }

// RolloutStatus is the state of a source that has a rollout.
type RolloutStatus struct {
	// Version is the number of the newest version.
	Version int `json:"version"`
	// Outdated is set if the source's present content is not known to be that of the newest version, as when it cannot be stored.
	// +optional
	Outdated bool `json:"outdated,omitempty"`
	// StableVersion is the version that a cluster holds until its wave begins. It is absent if none is stored.
	// +optional
	StableVersion int `json:"stableVersion,omitempty"`
	// PreviousVersion is the version that a rollback of a complete rollout returns to.
	// +optional
	PreviousVersion int `json:"previousVersion,omitempty"`
	// Phase says how the rollout of the newest version stands: Progressing, AwaitingPromotion, Complete, Halted or RolledBack.
	Phase RolloutPhase `json:"phase"`
	// Wave is the last wave that has begun, counted from 1. It is absent once the rollout is complete.
	// +optional
	Wave int `json:"wave,omitempty"`
	// Message says what the wave waits for, or why the version has failed.
	// +optional
	Message string `json:"message,omitempty"`
	// SoakEnds is when the wave will have been healthy for long enough. It is set only during that wait.
	// +optional
	SoakEnds *metav1.Time `json:"soakEnds,omitempty"`
	// TimesOut is when the version fails unless the wave has become healthy. It is set only while the wave is not healthy.
	// +optional
	TimesOut *metav1.Time `json:"timesOut,omitempty"`
	// Stalled is set if newer versions have kept the later waves waiting for longer than rollout-timeout.
	// +optional
	Stalled bool `json:"stalled,omitempty"`
	// Request is the last value of the rollout-request annotation that has been dealt with.
	// +optional
	Request string `json:"request,omitempty"`

	// Waves has every wave, including the last one, which takes the remaining clusters. It is absent while the source is invalid.
	// +optional
	// +listType=atomic
	Waves []WaveStatus `json:"waves,omitempty"`
	// Skipped lists up to 20 clusters that their wave does not wait for.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Skipped []SkippedCluster `json:"skipped,omitempty"`
	// FailedClusters counts the clusters on which a version has failed within the tolerance, and which have gone back to what they had.
	// +optional
	FailedClusters int `json:"failedClusters,omitempty"`
	// Failed lists up to 20 of those.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Failed []FailedCluster `json:"failed,omitempty"`
	// Held says which version each cluster holds, the newest first. It is absent once a rollout is complete on every cluster.
	// +optional
	// +listType=atomic
	Held []HeldVersion `json:"held,omitempty"`
	// Updated names the clusters whose targets all hold the newest version. A rollout changes no ClusterDelivery,
	// so Updated and Behind say what the clusters hold until it is complete. There is room for thousands.
	// +optional
	// +listType=atomic
	Updated []string `json:"updated,omitempty"`
	// Behind names the clusters whose targets all wait for the newest version.
	// +optional
	// +listType=atomic
	Behind []string `json:"behind,omitempty"`

	// History has the last versions, the newest first.
	// +listType=atomic
	History []VersionStatus `json:"history"`
}

// WaveStatus counts the clusters of one wave.
type WaveStatus struct {
	// Selects is the wave's selector or percentage, or a text such as "next 3" or "the rest".
	Selects string `json:"selects"`
	// Clusters counts the wave's clusters.
	Clusters int `json:"clusters"`
	// OnlyCluster is set on the first wave if that is a selector which matches one cluster of several. Without it, no new version could begin.
	// +optional
	OnlyCluster string `json:"onlyCluster,omitempty"`
	// Healthy counts the healthy clusters while the rollout is under way. A cluster on which the version changes nothing is healthy.
	// +optional
	Healthy int `json:"healthy,omitempty"`
	// Skipped counts the clusters that the wave does not wait for, while the rollout is under way.
	// +optional
	Skipped int `json:"skipped,omitempty"`
	// Failed counts the clusters on which the version has failed, while the rollout is under way.
	// +optional
	Failed int `json:"failed,omitempty"`
	// Unchanged is set if the version changes nothing on any of the wave's clusters.
	// +optional
	Unchanged bool `json:"unchanged,omitempty"`
	// Untried is set if the wave is healthy or has passed, and no check or restarted workload has used the value there.
	// +optional
	Untried bool `json:"untried,omitempty"`
}

// FailedCluster is a cluster on which a version has failed.
type FailedCluster struct {
	// Cluster is the cluster as namespace/name, or in-cluster.
	Cluster string `json:"cluster"`
	// Version is the version that has failed there.
	Version int `json:"version"`
	// Message says why.
	Message string `json:"message"`
}

// HeldVersion has the clusters that hold one version. A cluster whose copies differ counts for the highest, and one that is away for what was last seen.
type HeldVersion struct {
	// Version is the version's number.
	Version int `json:"version"`
	// Count is the number of clusters that hold it. A cluster whose copies differ counts for the highest version, and one that is away for what was last
	// seen.
	Count int `json:"count"`
	// Clusters has as many of their names as there is room for.
	// +optional
	// +listType=atomic
	Clusters []string `json:"clusters,omitempty"`
}

// SkippedCluster is a cluster that its wave does not wait for.
type SkippedCluster struct {
	// Cluster is the cluster as namespace/name, or in-cluster.
	Cluster string `json:"cluster"`
	// Wave is the cluster's wave, counted from 1.
	Wave int `json:"wave"`
	// Reason says why in one word.
	Reason Reason `json:"reason"`
	// Message names the cause and the fix.
	Message string `json:"message"`
}

// VersionStatus is the history of one version.
type VersionStatus struct {
	// Version is the version's number.
	Version int `json:"version"`
	// Created is when the version was stored.
	Created metav1.Time `json:"created"`
	// Ended is when the version's rollout got its outcome.
	// +optional
	Ended *metav1.Time `json:"ended,omitempty"`
	// ChangedKeys has up to 20 keys that differ from the version before, as +added, ~changed and -removed.
	// +optional
	// +listType=atomic
	ChangedKeys []string `json:"changedKeys,omitempty"`
	// Outcome is the phase of the version's rollout, or Superseded if a newer version came before that had ended.
	Outcome RolloutPhase `json:"outcome"`
	// Message says more about the outcome, such as why the version has failed.
	// +optional
	Message string `json:"message,omitempty"`
	// Commands has the last commands that were carried out on the version, the latest last.
	// +optional
	// +listType=atomic
	Commands []CommandStatus `json:"commands,omitempty"`
}

// CommandStatus is one run of promote, rollback or revoke-old.
type CommandStatus struct {
	// Action is promote, promote-all, rollback or revoke-old.
	Action string `json:"action"`
	// User is who ran it, as the command itself has said. The hub's audit log has the proof.
	// +optional
	User string `json:"user,omitempty"`
	// At is when the command was carried out.
	At metav1.Time `json:"at"`
}
