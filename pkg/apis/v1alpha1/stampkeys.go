package v1alpha1

// The comments in this file become docs/reference/annotations.md. That of a block is a heading there.

// StampPrefix begins every key that the controller writes on a target cluster.
const StampPrefix = "copy." + Prefix

// The labels of a copy.
const (
	// LabelManaged is `true` on every copy, so that the controller can watch its copies and no other Secrets.
	LabelManaged = StampPrefix + "managed"

	// LabelDefaultPullSecret is `true` on the copies that the admission policy gives to new Pods.
	LabelDefaultPullSecret = StampPrefix + "default-pull-secret"
)

// The annotations of every copy.
const (
	// StampSource is the source, as `namespace/name`. It is not a UID, so it survives a restore or a move of the hub.
	StampSource = StampPrefix + "source"

	// StampTarget is the copy's own `namespace/name`, or `namespace/configmap/name` for a ConfigMap. It tells a copy from somebody's clone of it.
	StampTarget = StampPrefix + "target"

	// StampRegistration is the cluster's name on the hub.
	StampRegistration = StampPrefix + "registration"

	// StampInstall is the UID of the controller's namespace, which identifies the install. In another namespace, or in one that was deleted and created
	// again, the controller is another install.
	StampInstall = StampPrefix + "install"

	// StampInstallCreated is when that namespace was created. Of two installs, the one with the later time is the newer.
	StampInstallCreated = StampPrefix + "install-created"

	// StampOnDelete is `delete` or `keep`, and says what to do once the source has gone.
	StampOnDelete = StampPrefix + "on-delete"

	// StampRevision is a random value that changes only with the data.
	StampRevision = StampPrefix + "revision"

	// StampDeliveredAt is when the data was last written, repairs included.
	StampDeliveredAt = StampPrefix + "delivered-at"

	// StampChangedAt is when the data last changed, repairs left out. It is followed by `first` if that was the first delivery, or else by each unchanged
	// key with its own time.
	StampChangedAt = StampPrefix + "changed-at"

	// StampSourceVersion is the source's UID and `resourceVersion` when the copy was last written, and then the highest `resourceVersion` of its inputs.
	StampSourceVersion = StampPrefix + "source-version"

	// StampLeaseRenewed is when the copy's writer had last renewed the controller's Lease. This and `source-version` show that the hub has been restored.
	StampLeaseRenewed = StampPrefix + "lease-renewed"
)

// The annotations of some copies.
const (
	// StampLabels lists the labels that the controller has set, and so may remove.
	StampLabels = StampPrefix + "labels"

	// StampAnnotations lists the annotations that the controller has set, and so may remove.
	StampAnnotations = StampPrefix + "annotations"

	// StampSelector is a digest of `cluster-selector` and `cluster-namespaces`, if the selector chose this cluster.
	StampSelector = StampPrefix + "selector"

	// StampLabelsFrom lists the registrations that gave the cluster its labels, if those chose the cluster or an input.
	StampLabelsFrom = StampPrefix + "labels-from"

	// StampInputs lists the inputs whose data the copy has.
	StampInputs = StampPrefix + "inputs"

	// StampVersion is the version of a rollout that gave the copy its data: a random name for the source's series of versions, a number and a random tag.
	StampVersion = StampPrefix + "version"

	// StampFirstVersion is the first version of that series which the target has had, if it is not 1. A rollback gives the target nothing older that the
	// source has stopped sending.
	StampFirstVersion = StampPrefix + "first-version"

	// StampEarlyWave is `true` if the copy got its data before other clusters, so that a new hub does not take it for what the fleet holds.
	StampEarlyWave = StampPrefix + "early-wave"

	// StampKeyRevisions lists, with `restart`, each key that has not changed since an earlier `revision`, with that revision.
	StampKeyRevisions = StampPrefix + "key-revisions"

	// StampRestartDue marks, with `restart`, a write that not all of the copy's workloads have been checked against yet, so that a crash loses no restart.
	// It is `changed` or `created`, and then any earlier revisions that are still due.
	StampRestartDue = StampPrefix + "restart-due"

	// StampTriedBy lists the workloads that were restarted for a version that a rollout is trying, each with the number of Pods that it had available.
	StampTriedBy = StampPrefix + "tried-by"

	// StampHeld is `breaker` or `hub-restored`, while the copy is held for that cause.
	StampHeld = StampPrefix + "held"

	// StampWired is `service-accounts`, `workloads` or both, and says where there may be references to take out before the copy is deleted.
	StampWired = StampPrefix + "wired"
)

// The annotations of what uses a copy.
const (
	// StampWiring records what the controller has added to a ServiceAccount or workload. It names its own object, so nothing is taken out of a clone of
	// that.
	StampWiring = StampPrefix + "wiring"

	// StampAddedTo is `true` on a ServiceAccount whose pull secrets the controller has added to since another tool last applied them.
	StampAddedTo = StampPrefix + "added-to"

	// StampRestartedFor changes on a Pod template in order to restart the workload.
	StampRestartedFor = StampPrefix + "restarted-for"
)
