package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Holds says what is at a target. For a cluster that cannot be reached, it is what was last seen.
type Holds string

// The values of Holds.
const (
	// HoldsCurrent is a copy with the source's present content.
	HoldsCurrent Holds = "current"
	// HoldsStale is a copy with other content, or one whose source has gone.
	HoldsStale Holds = "stale"
	// HoldsNone is no copy of this source.
	HoldsNone Holds = "none"
	// HoldsUnknown may be any of the others.
	HoldsUnknown Holds = "unknown"
)

// ClusterDelivery reports what one cluster holds. It is in the namespace of the cluster's
// registration. The controller writes it and takes no orders from it, except that it
// does not write the record of a Deregistered cluster again once that has been deleted.
//
// It does not say which version of a source is delivered, so a healthy rotation does not change it. For that, run
// secret-courier status --cluster CLUSTER.
//
// It has the cluster's name, or one derived from that if it is no valid name for an object. It outlasts the registration,
// as Deregistered, while the cluster may have copies. The hub's own is in the controller's namespace, while the hub has
// targets or leftovers. Whoever may view its namespace sees the cluster's labels and grants, and the names of the sources
// and target namespaces on it.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.status.kind`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Reachable",type=boolean,JSONPath=`.status.reachable`
// +kubebuilder:printcolumn:name="Delivered",type=integer,JSONPath=`.status.readyTargets`
// +kubebuilder:printcolumn:name="Targets",type=integer,JSONPath=`.status.targets`
// +kubebuilder:printcolumn:name="Leftovers",type=integer,JSONPath=`.status.leftovers`
// +kubebuilder:printcolumn:name="Since",type=date,JSONPath=`.status.since`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.message`
type ClusterDelivery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Status is the state of the cluster.
	// +optional
	Status ClusterDeliveryStatus `json:"status"`
}

// ClusterDeliveryStatus is the state of one cluster.
type ClusterDeliveryStatus struct {
	// Cluster is the registration as namespace/name, or in-cluster.
	Cluster string `json:"cluster"`
	// DisplayName is what the cluster's manager shows in place of its name, in lower case.
	// +optional
	DisplayName string `json:"displayName,omitempty"`
	// Kind is how the cluster is registered: cluster-api, kubeconfig, argocd, hub, or the name of an inventory.
	Kind string `json:"kind"`
	// Registrations are the hub objects that register the cluster. The first supplies the credentials.
	// +optional
	// +listType=atomic
	Registrations []RegistrationReference `json:"registrations,omitempty"`
	// Labels are those that cluster selectors see.
	// +optional
	// +mapType=atomic
	Labels map[string]string `json:"labels,omitempty"`
	// Grants say which other namespaces of the hub may deliver to the cluster. They are the values of allow-from on its
	// registrations and of allow-clusters-from on their Namespace, each cut short at 1,024 characters.
	// +optional
	// +listType=atomic
	Grants []string `json:"grants,omitempty"`
	// Fingerprints tell the cluster from another that takes its name. They are digests of its server's address, and of the public keys of its CAs.
	// +optional
	// +listType=atomic
	Fingerprints []string `json:"fingerprints,omitempty"`
	// Outline has what else decides which sources reach the cluster. It is absent once the cluster is Deregistered.
	// +optional
	Outline *ClusterOutline `json:"outline,omitempty"`
	// Install is the UID of the namespace of the controller that wrote this.
	Install types.UID `json:"install"`

	// Reason is the cluster's own problem, or else the most urgent among its targets.
	Reason Reason `json:"reason"`
	// Message names the cause and the fix.
	// +optional
	Message string `json:"message,omitempty"`
	// Since is when Reason last changed.
	Since metav1.Time `json:"since"`
	// Reachable says whether the cluster answered, and took the credentials, when last tried. It is absent if it was not tried.
	// +optional
	Reachable *bool `json:"reachable,omitempty"`
	// LastContact is the last time at which an unreachable cluster is known to have answered.
	// +optional
	LastContact *metav1.Time `json:"lastContact,omitempty"`
	// Drained is set while a registration asks for the cluster to be emptied.
	// +optional
	Drained bool `json:"drained,omitempty"`
	// CertificateExpiry is the earliest end of a certificate in the cluster's credentials.
	// +optional
	CertificateExpiry *metav1.Time `json:"certificateExpiry,omitempty"`
	// TokenExpiry is the end of the token in the cluster's credentials, if that is a JWT which has one. It is absent while TokenRenewed is set.
	// +optional
	TokenExpiry *metav1.Time `json:"tokenExpiry,omitempty"`
	// TokenFirstSeen is when the controller first saw the token of TokenExpiry, if that does not say when it was issued.
	// +optional
	TokenFirstSeen *metav1.Time `json:"tokenFirstSeen,omitempty"`
	// TokenReplaced is set if the token of TokenExpiry lasts a day or less, and has replaced another before that ended.
	// +optional
	TokenReplaced bool `json:"tokenReplaced,omitempty"`
	// TokenRenewed is set while something keeps replacing, in good time, a token that lasts a day or less. It takes two renewals in a row.
	// +optional
	TokenRenewed bool `json:"tokenRenewed,omitempty"`
	// Expires is the earlier of CertificateExpiry and TokenExpiry, with what ends then and how to renew it.
	// +optional
	Expires *CredentialExpiry `json:"expires,omitempty"`

	// Listed is set if Groups has every copy that was on the cluster when it was last seen.
	Listed bool `json:"listed"`
	// Targets counts the places that sources ask for.
	Targets int `json:"targets"`
	// ReadyTargets counts the targets that are up to date. Those of a paused or Invalid source do not count.
	ReadyTargets int `json:"readyTargets"`
	// Leftovers counts the copies that no source is delivering.
	Leftovers int `json:"leftovers"`

	// Groups lists the targets and the leftovers. A delivery that is merely under way shows only if it lasts 15 seconds. After a restart, the controller
	// reads this back to report on a cluster that it cannot reach, but never writes or deletes a copy because of it.
	// +optional
	// +listType=atomic
	Groups []TargetGroup `json:"groups,omitempty"`
	// Omitted counts the targets and leftovers for which there is no room in Groups.
	// +optional
	Omitted int `json:"omitted,omitempty"`
	// Part is set if Groups is spread over several objects. Their other fields are the same.
	// +optional
	Part *Part `json:"part,omitempty"`
}

// The parts of a cluster's credentials that can expire.
const (
	CredentialToken             = "token"
	CredentialClientCertificate = "client-certificate"
	CredentialAuthority         = "certificate-authority"
)

// CredentialExpiry is the end of a part of a cluster's credentials.
type CredentialExpiry struct {
	// Credential is token, client-certificate or certificate-authority.
	Credential string `json:"credential"`
	// Time is when it expires.
	Time metav1.Time `json:"time"`
	// Renewal says how to renew it.
	Renewal string `json:"renewal"`
}

// RegistrationReference names a hub object. Unless that is cluster-scoped, it is in the ClusterDelivery's own namespace.
type RegistrationReference struct {
	// APIVersion is the object's group and version.
	APIVersion string `json:"apiVersion"`
	// Kind is the object's kind.
	Kind string `json:"kind"`
	// Name is the object's name.
	Name string `json:"name"`
	// UID is the object's UID.
	UID types.UID `json:"uid"`
}

// TargetGroup is some targets, or some leftovers, of one source that are all in one state.
type TargetGroup struct {
	// Source is the source as namespace/name.
	Source string `json:"source"`
	// Name is the name of the copies. If they are ConfigMaps, it has the form configmap/NAME.
	Name string `json:"name"`
	// Namespaces are the namespaces of the copies. A * stands for any that a glob or selector matches.
	// +listType=atomic
	Namespaces []string `json:"namespaces"`

	// Reason says in one word why the targets are in their state. It is absent for leftovers.
	// +optional
	Reason Reason `json:"reason,omitempty"`
	// Fate is set for leftovers: pending, held or kept.
	// +optional
	Fate string `json:"fate,omitempty"`
	// Cause is why leftovers have their fate.
	// +optional
	Cause string `json:"cause,omitempty"`
	// Message is about the first of the namespaces. It is absent if the problem is the cluster's.
	// +optional
	Message string `json:"message,omitempty"`

	// Holds says what is in those namespaces: a current or a stale copy, none, or unknown.
	Holds Holds `json:"holds"`
	// Since is when Holds took its value. It is absent if Holds is current.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`
	// SourceResourceVersion is the version of the source for which Holds is current. It is absent
	// if Reason is Delivered: that version is then the recordedResourceVersion of the SecretDelivery.
	// +optional
	SourceResourceVersion string `json:"sourceResourceVersion,omitempty"`

	// Stamp has the annotations of the copies that decide their fate once they are no longer wanted.
	// +optional
	Stamp GroupStamp `json:"stamp,omitzero"`
}

// GroupStamp repeats some annotations of the copies' stamp.
type GroupStamp struct {
	// OnDelete is what becomes of the copies when their source is deleted.
	// +optional
	OnDelete string `json:"onDelete,omitempty"`
	// Selector is the cluster selector that chose the cluster.
	// +optional
	Selector string `json:"selector,omitempty"`
	// LabelsFrom lists, as kind/name, the registrations that gave the cluster its labels.
	// +optional
	LabelsFrom string `json:"labelsFrom,omitempty"`
}

// Part says which of a cluster's ClusterDelivery objects this one is, if the cluster needs several.
type Part struct {
	// Index counts from zero.
	Index int `json:"index"`
	// Count is the number of parts.
	Count int `json:"count"`
	// Revision is the same in the parts that were written together.
	Revision string `json:"revision"`
}

// ClusterDeliveryList is a list of ClusterDelivery objects.
//
// +kubebuilder:object:root=true
type ClusterDeliveryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterDelivery `json:"items"`
}
