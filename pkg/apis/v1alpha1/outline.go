package v1alpha1

// SourceOutline is what decides which clusters a source reaches. With it, plan --status-only needs no Secret.
type SourceOutline struct {
	// Targeting is what the source asks for. It is absent while the source is invalid.
	// +optional
	Targeting *Targeting `json:"targeting,omitempty"`
	// Accepted is the last targeting that was not suspected of a typo, while the source is invalid or is suspected of one.
	// +optional
	Accepted *Targeting `json:"accepted,omitempty"`
	// Name is the name of the copies. If they are ConfigMaps, it has the form configmap/NAME.
	// +optional
	Name string `json:"name,omitempty"`
	// OnDelete is delete or keep.
	// +optional
	OnDelete string `json:"onDelete,omitempty"`
	// Paused is set while the source is paused.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// Meant has the cluster that each entry of clusters stands for, on a hub whose clusters can have display names.
	// It has "withheld" for a display name of a cluster that the source may not use.
	// +optional
	// +mapType=atomic
	Meant map[string]string `json:"meant,omitempty"`
	// Excluded has the clusters whose display names each entry of exclude-clusters has matched, among those that the source looks at and may use.
	// +optional
	// +mapType=atomic
	Excluded map[string]ExcludedClusters `json:"excluded,omitempty"`
	// Omitted is set if there is no room for the other fields.
	// +optional
	Omitted bool `json:"omitted,omitempty"`
}

// Targeting repeats the annotations of a source that name its clusters, namespaces and inputs.
type Targeting struct {
	// Clusters repeats the annotation clusters.
	// +optional
	// +listType=atomic
	Clusters []string `json:"clusters,omitempty"`
	// ClusterSelector repeats the annotation cluster-selector.
	// +optional
	ClusterSelector string `json:"clusterSelector,omitempty"`
	// ClusterNamespaces repeats the annotation cluster-namespaces.
	// +optional
	// +listType=atomic
	ClusterNamespaces []string `json:"clusterNamespaces,omitempty"`
	// ExcludeClusters repeats the annotation exclude-clusters.
	// +optional
	// +listType=atomic
	ExcludeClusters []string `json:"excludeClusters,omitempty"`
	// Namespaces repeats the annotation namespaces.
	// +optional
	// +listType=atomic
	Namespaces []string `json:"namespaces,omitempty"`
	// NamespaceSelector repeats the annotation namespace-selector.
	// +optional
	NamespaceSelector string `json:"namespaceSelector,omitempty"`
	// ExcludeNamespaces repeats the annotation exclude-namespaces.
	// +optional
	// +listType=atomic
	ExcludeNamespaces []string `json:"excludeNamespaces,omitempty"`
	// From repeats the annotation from.
	// +optional
	// +listType=atomic
	From []string `json:"from,omitempty"`
	// InterimClusterSelectors are the cluster selectors that the source has had since its last accepted targeting.
	// +optional
	// +listType=atomic
	InterimClusterSelectors []string `json:"interimClusterSelectors,omitempty"`
	// InterimNamespaceSelectors are the namespace selectors that the source has had since its last accepted targeting.
	// +optional
	// +listType=atomic
	InterimNamespaceSelectors []string `json:"interimNamespaceSelectors,omitempty"`
}

// ExcludedClusters are sets of clusters, each as short hashes of their names.
type ExcludedClusters struct {
	// AtOnce has those that an entry matched when it was new.
	// +optional
	AtOnce string `json:"atOnce,omitempty"`
	// Later has those that have come to match since.
	// +optional
	Later string `json:"later,omitempty"`
}

// ClusterOutline is what decides, besides a cluster's names and labels, which sources reach it. With it, plan --status-only needs no Secret.
type ClusterOutline struct {
	// Registrations are the hub objects that register the cluster. The first supplies the credentials.
	// +optional
	// +listType=atomic
	Registrations []RegistrationOutline `json:"registrations,omitempty"`
	// AllowClustersFrom is the annotation of that name on the cluster's Namespace on the hub.
	// +optional
	AllowClustersFrom string `json:"allowClustersFrom,omitempty"`
	// New is set if the cluster has never been ready.
	// +optional
	New bool `json:"new,omitempty"`
	// Paused is set if the cluster's manager has paused it.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// PausedBy names the Secrets that pause the cluster, and do not register it.
	// +optional
	// +listType=atomic
	PausedBy []string `json:"pausedBy,omitempty"`
	// Duplicated is set if the registrations cannot be taken for one cluster.
	// +optional
	Duplicated bool `json:"duplicated,omitempty"`
	// Ambiguous is set if somebody has to choose between them.
	// +optional
	Ambiguous bool `json:"ambiguous,omitempty"`
	// Ignored is set if the cluster belongs to an Argo CD project that --argocd-projects does not list.
	// +optional
	Ignored bool `json:"ignored,omitempty"`
	// Limited is set if a registration opens only some of the cluster's namespaces.
	// +optional
	Limited bool `json:"limited,omitempty"`
	// Omitted is set if there is no room for the other fields, or for all of the cluster's labels.
	// +optional
	Omitted bool `json:"omitted,omitempty"`
}

// RegistrationOutline is what one hub object says of a cluster.
type RegistrationOutline struct {
	// Kind is the object's kind.
	Kind string `json:"kind"`
	// Name is the object's name.
	Name string `json:"name"`
	// Inventory is the name of the inventory that lists the object.
	// +optional
	Inventory string `json:"inventory,omitempty"`
	// Labels are the object's own. They are absent if it is the cluster's only registration.
	// +optional
	// +mapType=atomic
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations has allow-from, drain and paused, if the object has them.
	// +optional
	// +mapType=atomic
	Annotations map[string]string `json:"annotations,omitempty"`
	// Outranked is set if the object adds only its labels and restrictions.
	// +optional
	Outranked bool `json:"outranked,omitempty"`
}
