package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionReady is true when a source has a target, and every target holds
// the source's current content and the wiring that it asks for.
const ConditionReady = "Ready"

// These are the conditions that kstatus reads. At most one is true, and none while Ready is.
const (
	// ConditionReconciling is true while the source waits for something that may come by itself.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is true while the source waits for something that a person has to mend.
	ConditionStalled = "Stalled"
)

// MaxListed bounds NotReady and ByCluster in a status, whatever the size of the fleet.
const MaxListed = 20

// SecretDelivery reports where the Secret of the same namespace and name has
// been delivered. The controller writes it and takes no orders from it.
//
// Just after the Secret changes, it is still Ready from the version before, and kubectl wait does not
// notice that. Use secret-courier wait, which compares sourceResourceVersion with the Secret.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Delivered",type=integer,JSONPath=`.status.readyTargets`
// +kubebuilder:printcolumn:name="Targets",type=integer,JSONPath=`.status.targets`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name="Since",type=date,JSONPath=`.status.conditions[?(@.type=="Ready")].lastTransitionTime`
// +kubebuilder:printcolumn:name="Version",type=integer,JSONPath=`.status.rollout.version`
// +kubebuilder:printcolumn:name="Wave",type=integer,JSONPath=`.status.rollout.wave`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type SecretDelivery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Status is the state of the delivery.
	// +optional
	Status SecretDeliveryStatus `json:"status"`
}

// SecretDeliveryStatus is the state of one version of a source.
type SecretDeliveryStatus struct {
	// SourceResourceVersion is the version of the Secret that this status is about.
	SourceResourceVersion string `json:"sourceResourceVersion"`

	// Inputs is set if the source has from or variables. The status is then about these versions of its inputs too.
	// +optional
	Inputs *InputsStatus `json:"inputs,omitempty"`

	// Registrations is set if the source's targets or content can change with the labels or the drain of a cluster.
	// The status is then about the registrations in this state too.
	// +optional
	Registrations *RegistrationsStatus `json:"registrations,omitempty"`

	// Outline has what decides which clusters the source reaches.
	// +optional
	Outline *SourceOutline `json:"outline,omitempty"`

	// Rollout is set if the source has a rollout, once its first version is stored.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`

	// RecordedResourceVersion is the last version of the Secret that is known to be at every target
	// which a ClusterDelivery lists as Delivered. If Inputs is set, it ends in a + and their digest.
	// +optional
	RecordedResourceVersion string `json:"recordedResourceVersion,omitempty"`
	// DeliveredAt is when the last change of data, or else the first delivery, had reached every target.
	// +optional
	DeliveredAt *metav1.Time `json:"deliveredAt,omitempty"`
	// CertificateExpiry is the earliest end of a certificate in the copies.
	// +optional
	CertificateExpiry *metav1.Time `json:"certificateExpiry,omitempty"`

	// Bundles is set if the source merges certificates.
	// +optional
	Bundles *BundlesStatus `json:"bundles,omitempty"`
	// Overrides is set if a key that is not merged is in several inputs, or in an input and the source.
	// +optional
	Overrides *OverridesStatus `json:"overrides,omitempty"`

	// Warning names something in the source's annotations that has no effect and may be a mistake, or that another tool is going to remove.
	// +optional
	Warning string `json:"warning,omitempty"`

	// Conditions holds Ready, and then Reconciling and Stalled. Ready is true if the source has a target, and every target has the current content and its
	// wiring. Reconciling is true while the source waits for something that may come by itself, and Stalled while a person has to act. All three are false
	// for a paused source.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions"`

	// Targets counts the places that the source asks for. A cluster whose
	// namespaces cannot be seen yet counts once for all that are selected.
	Targets int `json:"targets"`
	// ReadyTargets counts the targets that are up to date.
	ReadyTargets int `json:"readyTargets"`
	// Clusters counts the clusters that the source asks for.
	Clusters int `json:"clusters"`
	// ReadyClusters counts the clusters on which no target is waiting.
	ReadyClusters int `json:"readyClusters"`

	// Reasons counts the targets that are not ready, by reason.
	// +optional
	Reasons map[Reason]int `json:"reasons,omitempty"`

	// NotReady lists up to 20 targets that are not ready, the most urgent first. For every target, run status NAME --all-targets.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	NotReady []TargetStatus `json:"notReady,omitempty"`

	// ByCluster has a row per cluster, unless there are more than 20.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	ByCluster []ClusterStatus `json:"byCluster,omitempty"`

	// Skipped has the clusters on which nothing is attempted, so that no ClusterDelivery lists their targets.
	// +optional
	Skipped *SkippedTargets `json:"skipped,omitempty"`
}

// InputsStatus identifies what a source was composed from.
type InputsStatus struct {
	// Digest changes with any cluster's inputs and variables. It is made from names and versions, never from data.
	Digest string `json:"digest"`
	// ResourceVersions has the version of each input that may be read, by name. It is empty for an input that does not exist.
	// +optional
	// +mapType=atomic
	ResourceVersions map[string]string `json:"resourceVersions,omitempty"`
	// Omitted counts the inputs for which there is no room in ResourceVersions.
	// +optional
	Omitted int `json:"omitted,omitempty"`
}

// RegistrationsStatus identifies the state of the registrations, as far as that bears on one source.
type RegistrationsStatus struct {
	// Namespaces are the names and globs of the hub namespaces whose registrations count.
	// +optional
	// +listType=atomic
	Namespaces []string `json:"namespaces,omitempty"`
	// Selector is the source's cluster selector. The digests cover which of its requirements each registration meets.
	// +optional
	Selector string `json:"selector,omitempty"`
	// Labels are the keys of the labels whose values the digests cover.
	// +optional
	// +listType=atomic
	Labels []string `json:"labels,omitempty"`
	// Annotations are the keys of the annotations whose values the digests cover.
	// +optional
	// +listType=atomic
	Annotations []string `json:"annotations,omitempty"`
	// Digests has a digest for each kind: Secret, Cluster, Namespace, or the name of an inventory. They are made from metadata, never from data.
	Digests map[string]string `json:"digests"`
}

// SkippedTargets describes the targets on which nothing is attempted: each of Namespaces on each of Clusters.
type SkippedTargets struct {
	// Namespaces are those that the source names, and * if it has a glob or selector.
	// +listType=atomic
	Namespaces []string `json:"namespaces"`
	// Clusters has the skipped clusters, with an entry for each reason.
	// +listType=atomic
	Clusters []SkippedClusters `json:"clusters"`
}

// SkippedClusters are the clusters that are skipped for one reason.
type SkippedClusters struct {
	// Reason says why in one word.
	Reason Reason `json:"reason"`
	// Since is when the first of these clusters was skipped.
	Since metav1.Time `json:"since"`
	// Count is the number of these clusters.
	Count int `json:"count"`
	// Names has as many of their names as there is room for.
	// +optional
	// +listType=atomic
	Names []string `json:"names,omitempty"`
}

// TargetStatus explains one target that is not ready.
type TargetStatus struct {
	// Cluster is the registration as namespace/name, or the name that was not resolved.
	Cluster string `json:"cluster"`
	// Namespace is the target namespace, or * for those that a glob or selector would match.
	Namespace string `json:"namespace"`
	// Reason says why in one word.
	Reason Reason `json:"reason"`
	// Message names the cause and the fix.
	Message string `json:"message"`
	// Since is when the target began to wait for this reason.
	Since metav1.Time `json:"since"`
	// Holds says what is at the target meanwhile: a current or a stale copy, none, or unknown.
	// +optional
	Holds Holds `json:"holds,omitempty"`
}

// ClusterStatus sums up a source's targets on one cluster.
type ClusterStatus struct {
	// Cluster is the registration as namespace/name, or the name that was not resolved.
	Cluster string `json:"cluster"`
	// Targets counts the source's targets on this cluster.
	Targets int `json:"targets"`
	// ReadyTargets counts the targets on this cluster that are up to date.
	ReadyTargets int `json:"readyTargets"`
	// Reason is the most urgent among the targets.
	Reason Reason `json:"reason"`
}

// SecretDeliveryList is a list of SecretDelivery objects.
//
// +kubebuilder:object:root=true
type SecretDeliveryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SecretDelivery `json:"items"`
}
