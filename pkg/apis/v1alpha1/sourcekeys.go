package v1alpha1

// The comments in this file, with their lists, become docs/reference/annotations.md. That of a block is a heading there.

// Where a source goes.
const (
	// AnnotationClusters names the clusters that get a copy.
	//   - Value: names, each as `name`, `namespace/name`, or `in-cluster` for the hub
	AnnotationClusters = Prefix + "clusters"

	// AnnotationClusterSelector selects clusters by their labels, in addition to `clusters`.
	//   - Value: a label selector as for `kubectl -l`, or `*` for every cluster but the hub
	AnnotationClusterSelector = Prefix + "cluster-selector"

	// AnnotationClusterNamespaces says in which hub namespaces to look for those clusters.
	//   - Value: namespaces (globs)
	//   - Default: the source's namespace, or all with `--single-tenant`
	AnnotationClusterNamespaces = Prefix + "cluster-namespaces"

	// AnnotationNamespaces names the namespaces that get a copy on each cluster.
	//   - Value: namespaces (globs)
	//   - Default: the source's namespace, unless there is a `namespace-selector`
	AnnotationNamespaces = Prefix + "namespaces"

	// AnnotationNamespaceSelector selects each cluster's namespaces by their labels, in addition to `namespaces`.
	//   - Value: a label selector
	AnnotationNamespaceSelector = Prefix + "namespace-selector"

	// AnnotationCreateNamespace creates a missing namespace that is named without a glob, instead of waiting for it. The controller never deletes it.
	//   - Value: `true` or `false`
	//   - Default: `false`
	AnnotationCreateNamespace = Prefix + "create-namespace"

	// AnnotationExcludeClusters lists clusters that get no copy, even if they are named.
	//   - Value: clusters (globs)
	AnnotationExcludeClusters = Prefix + "exclude-clusters"

	// AnnotationExcludeNamespaces lists namespaces that get no copy, even if they are named.
	//   - Value: namespaces (globs)
	AnnotationExcludeNamespaces = Prefix + "exclude-namespaces"
)

// What the copy holds.
const (
	// AnnotationName is the copy's name.
	//   - Value: a name
	//   - Default: the source's name
	AnnotationName = Prefix + "name"

	// AnnotationKind is the kind of object that the copy is. Whoever may read ConfigMaps there can read a ConfigMap's data.
	//   - Value: `Secret` or `ConfigMap`
	//   - Default: `Secret`
	AnnotationKind = Prefix + "kind"

	// AnnotationKeys picks the data keys to send, and may rename them. If it leaves out a key that the Secret's type requires, the copy's type is `Opaque`.
	//   - Value: keys, each as `key` or `key=newKey`
	//   - Default: all keys
	AnnotationKeys = Prefix + "keys"

	// AnnotationFrom lists the inputs, whose data the copy gets too. Each needs `allow-read`, and its name may have variables.
	//   - Value: `NAME` for a Secret or `configmap/NAME`, with a `?` at the end if it is optional
	AnnotationFrom = Prefix + "from"

	// AnnotationMerge lists the data keys whose certificates or registries are joined, instead of one value overriding the others.
	//   - Value: keys, by the names that the inputs have for them
	AnnotationMerge = Prefix + "merge"

	// AnnotationOverlap is how long a certificate that has left a merged key stays in the copies.
	//   - Value: a duration, such as `720h`
	//   - Default: it goes at once
	AnnotationOverlap = Prefix + "overlap"

	// AnnotationSubstitute lists the source's data keys in which `${cluster.name}`, `${cluster.namespace}` and `${cluster.labels.KEY}` are replaced.
	//   - Value: keys (globs)
	AnnotationSubstitute = Prefix + "substitute"

	// AnnotationDropMetadata lists labels and annotations to leave off the copy.
	//   - Value: keys (globs)
	AnnotationDropMetadata = Prefix + "drop-metadata"

	// AnnotationKeepMetadata lists labels and annotations to copy although they are normally left off, such as those of Helm or Argo CD. If both lists match
	// a key, the more exact entry wins, and in a tie the key is dropped.
	//   - Value: keys (globs)
	AnnotationKeepMetadata = Prefix + "keep-metadata"
)

// When the copy is written and deleted.
const (
	// AnnotationWaitFor names a condition of the `Cluster` that must be true before the first delivery.
	//   - Value: a condition's type, such as `Available`
	AnnotationWaitFor = Prefix + "wait-for"

	// AnnotationPaused stops the controller from creating, updating, repairing or deleting the copies. Deleting a paused source still deletes them.
	//   - Value: `true` or `false`
	//   - Default: `false`
	//   - On a registration: `true` stops every write and deletion on the cluster, even for a drain. So does any other value but `false`, with a Warning
	//     event. One of a cluster's registrations is enough. If the registration is also a source, both are paused.
	AnnotationPaused = Prefix + "paused"

	// AnnotationOnConflict says what to do if another Secret is at the target.
	//   - Value: `fail`, or `adopt` to overwrite it
	//   - Default: `fail`
	AnnotationOnConflict = Prefix + "on-conflict"

	// AnnotationOnDelete says what to do with a copy that the source no longer asks for. With Nephio's annotations, the default is `keep`.
	//   - Value: `delete` or `keep`
	//   - Default: `delete`
	AnnotationOnDelete = Prefix + "on-delete"
)

// Changes in waves.
const (
	// AnnotationRollout sends new data to some clusters first, and takes it back if it is bad. A last wave takes the remaining clusters.
	//   - Value: waves, separated by `;` or new lines. Each is a label selector, a number of clusters or a percentage
	//   - Default: all clusters at once
	AnnotationRollout = Prefix + "rollout"

	// AnnotationRolloutSoak is how long a wave must stay healthy.
	//   - Value: a duration
	//   - Default: `1m`
	AnnotationRolloutSoak = Prefix + "rollout-soak"

	// AnnotationRolloutTimeout is how long a cluster may keep its wave waiting, in total.
	//   - Value: a duration
	//   - Default: `10m`
	AnnotationRolloutTimeout = Prefix + "rollout-timeout"

	// AnnotationRolloutCheck names a CronJob that tests the new data on each cluster. The CronJob needs the label `check`.
	//   - Value: `NAMESPACE/NAME`, or a `NAME` in one of the namespaces that the source spells out
	//   - Default: no check
	AnnotationRolloutCheck = Prefix + "rollout-check"

	// AnnotationRolloutTolerance is how many of a wave's clusters may fail before the version does.
	//   - Value: a number or a percentage
	//   - Default: `10%`
	AnnotationRolloutTolerance = Prefix + "rollout-tolerance"

	// AnnotationRolloutPromotion says whether each wave after the first waits for the command `promote`.
	//   - Value: `auto`, or `manual` to wait
	//   - Default: `auto`
	AnnotationRolloutPromotion = Prefix + "rollout-promotion"

	// AnnotationRolloutOnFailure says what becomes of the clusters when a version fails.
	//   - Value: `rollback`, or `halt` to leave them as they are
	//   - Default: `rollback`
	AnnotationRolloutOnFailure = Prefix + "rollout-on-failure"

	// AnnotationRolloutRequest is what commands such as `promote` and `rollback` ask of the controller.
	//   - Value: do not set it yourself
	AnnotationRolloutRequest = Prefix + "rollout-request"
)

// What uses the copy, in its namespace.
const (
	// AnnotationServiceAccounts lists the ServiceAccounts that get the copy as a pull secret.
	//   - Value: names (globs)
	AnnotationServiceAccounts = Prefix + "service-accounts"

	// AnnotationPullSelector selects the workloads that get the copy as a pull secret.
	//   - Value: a label selector
	AnnotationPullSelector = Prefix + "pull-selector"

	// AnnotationDefaultPullSecret gives the copy to every new Pod as a pull secret. The cluster needs the admission policy for that.
	//   - Value: `true` or `false`
	//   - Default: `false`
	//   - On a Pod on a cluster: `false` exempts it from the default pull secret.
	AnnotationDefaultPullSecret = Prefix + "default-pull-secret"

	// AnnotationReplaceStuckPods evicts Pods that cannot pull their image because they were created before the pull secret.
	//   - Value: `true` or `false`
	//   - Default: `false`
	AnnotationReplaceStuckPods = Prefix + "replace-stuck-pods"

	// AnnotationMountSelector selects the workloads that get the copy mounted, read-only, at `<mount-root>/<copy name>`.
	//   - Value: a label selector
	AnnotationMountSelector = Prefix + "mount-selector"

	// AnnotationMountContainers lists the containers and init containers that get the mount.
	//   - Value: names (globs)
	//   - Default: `*`
	AnnotationMountContainers = Prefix + "mount-containers"

	// AnnotationMountRoot is the directory under which the copy is mounted.
	//   - Value: an absolute path
	//   - Default: `/var/run/secrets/secret-courier.io`
	AnnotationMountRoot = Prefix + "mount-root"

	// AnnotationRestart restarts the workloads that read the copy when its data changes.
	//   - Value: `true` or `false`
	//   - Default: `false`
	//   - On a workload on a cluster: `false` exempts it from restarts.
	AnnotationRestart = Prefix + "restart"
)
