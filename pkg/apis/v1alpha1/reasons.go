package v1alpha1

// The comments of the reasons become docs/reference/reasons.md. That of a block is a heading there.
// Every reason but ReasonDelivered means "not ready". ReasonClusterDrained does not count against a source's Ready condition.

// Reason says in one word why a source or a target is in its state.
type Reason string

// About a source.
const (
	// ReasonInvalid means that an annotation is wrong, there are too many targets, or the data of the source and its inputs cannot be delivered. The copies
	// stay as they are.
	//   - What to do: Correct the key that the message names.
	ReasonInvalid Reason = "Invalid"

	// ReasonInputNotFound means that an input in `from`, or a cluster label that the source needs, is missing. The copies stay as they are.
	//   - What to do: Create it, make the input optional, or exclude the cluster.
	ReasonInputNotFound Reason = "InputNotFound"

	// ReasonNoTargets means that no cluster or namespace matches.
	//   - What to do: Try the selector with `secret-courier clusters -A -l SELECTOR`. Check `cluster-namespaces` and `--argocd-projects`.
	ReasonNoTargets Reason = "NoTargets"

	// ReasonPaused means that the source has the annotation `paused`. The copies stay as they are.
	//   - What to do: Run `secret-courier resume NAME`.
	ReasonPaused Reason = "Paused"

	// ReasonForbidden means that the source lacks a grant (the message says `takes no` or `may deliver only to`), an input lacks consent (`nothing lets a
	// source read`), or the controller lacks a right on the cluster (`may not`, and a verb).
	//   - What to do: For a grant or consent, the owner of the cluster, namespace or input sets the annotation in the message. For a right, an administrator
	//     of the cluster runs the `register` command in the message, or adds the right. For the hub itself, install the option `in-cluster`.
	ReasonForbidden Reason = "Forbidden"
)

// About a cluster.
const (
	// ReasonClusterNotFound means that no cluster of that name is registered where the source looks, or an inventory cannot be listed. The message names
	// only clusters that the source may use.
	//   - What to do: Check the name with `secret-courier clusters -A`. For a cluster in another namespace, write `namespace/name` and get a grant.
	ReasonClusterNotFound Reason = "ClusterNotFound"

	// ReasonClusterAmbiguous means that the name fits several clusters, or two registrations of it disagree.
	//   - What to do: Write `namespace/name`, remove a registration, or set `credentials-from`.
	ReasonClusterAmbiguous Reason = "ClusterAmbiguous"

	// ReasonClusterNotReady means that the control plane is not initialized, the kubeconfig Secret is missing, `wait-for` is not met, the `Cluster` is being
	// deleted, or the cluster's manager does not call it ready.
	//   - What to do: Run `kubectl describe cluster NAME`, or the same for the manager's object.
	ReasonClusterNotReady Reason = "ClusterNotReady"

	// ReasonClusterPaused means that a registration has the annotation `paused`, or the cluster's manager has paused it, as with Cluster API's
	// `spec.paused`.
	//   - What to do: Run `secret-courier resume --cluster CLUSTER`, which names any pause that it cannot end.
	ReasonClusterPaused Reason = "ClusterPaused"

	// ReasonClusterDrained means that somebody has drained the cluster. The source can still be `Ready`.
	//   - What to do: To deliver again, remove the annotation `drain` from the registration.
	ReasonClusterDrained Reason = "ClusterDrained"

	// ReasonDeregistered means that the cluster's registration has gone, and it may still hold copies. Only a cluster has this reason, never a source or a
	// target.
	//   - What to do: Register it again and drain it. If it is gone for good, run `secret-courier unregister CLUSTER --forget`.
	ReasonDeregistered Reason = "Deregistered"

	// ReasonClusterUnreachable means that the cluster's API does not answer.
	//   - What to do: Check the server and the network. The controller keeps trying.
	ReasonClusterUnreachable Reason = "ClusterUnreachable"

	// ReasonInvalidCredentials means that the cluster refuses the credentials, or the controller refuses to use them.
	//   - What to do: Replace them in the Secret that the message names, or run its `register` command. That takes effect at once.
	ReasonInvalidCredentials Reason = "InvalidCredentials"
)

// About one target.
const (
	// ReasonDelivered means that the copy is up to date.
	//   - What to do: Nothing.
	ReasonDelivered Reason = "Delivered"

	// ReasonPending means that the work is under way.
	//   - What to do: Wait. If it lasts, the target's message says what it waits for.
	ReasonPending Reason = "Pending"

	// ReasonNamespaceNotFound means that the namespace is missing or terminating.
	//   - What to do: Create it, or set `create-namespace: "true"`.
	ReasonNamespaceNotFound Reason = "NamespaceNotFound"

	// ReasonConflict means that another Secret has the copy's name, or something keeps undoing the controller's writes.
	//   - What to do: Delete that Secret, or set `on-conflict: adopt` to overwrite it. If writes are undone, find what does that and stop it.
	ReasonConflict Reason = "Conflict"

	// ReasonRejected means that a webhook, policy or quota refuses the write, changes it, or hangs.
	//   - What to do: The message leaves out the cluster's own words, which may quote the Secret. To read them, try the same write with `kubectl apply
	//     --dry-run=server`.
	ReasonRejected Reason = "Rejected"

	// ReasonHubRestored means that the copy is newer than the hub, which seems to have been restored, or has a certificate that the hub has forgotten.
	//   - What to do: Put the right data in the source, or run `secret-courier promote NAME` to go by what the hub has.
	ReasonHubRestored Reason = "HubRestored"

	// ReasonPolicyNotFound means that the copy is there, but the cluster lacks the admission policy for `default-pull-secret`.
	//   - What to do: Apply the policy from `config/default-pull-secret`, or use `service-accounts`.
	ReasonPolicyNotFound Reason = "PolicyNotFound"

	// ReasonRestartPending means that the copy is there, but a workload's Pods keep the old data.
	//   - What to do: Do what the message says.
	ReasonRestartPending Reason = "RestartPending"

	// ReasonRolloutWaiting means that the cluster's wave has not begun.
	//   - What to do: Run `secret-courier status NAME` to see what the current wave waits for.
	ReasonRolloutWaiting Reason = "RolloutWaiting"

	// ReasonRolloutHalted means that a new version has failed and the clusters keep what they hold, or the stored versions were lost, as on a rebuilt hub.
	//   - What to do: Correct the source's data. If that is right, mend the cause that the message names, and run `secret-courier promote NAME`.
	ReasonRolloutHalted Reason = "RolloutHalted"

	// ReasonRolledBack means that a new version has failed, and the clusters get back what they had. The message names the cluster and the cause.
	//   - What to do: Correct the source's data. Or mend the cause, and run `secret-courier promote NAME`.
	ReasonRolledBack Reason = "RolledBack"
)

// Reasons lists every reason of a source or a target, those that need a person first and those that
// pass by themselves last.
func Reasons() []Reason {
	return []Reason{
		ReasonInvalid, ReasonForbidden, ReasonInvalidCredentials, ReasonConflict, ReasonRejected, ReasonRestartPending, ReasonHubRestored,
		ReasonClusterAmbiguous, ReasonClusterNotFound, ReasonClusterUnreachable, ReasonInputNotFound, ReasonNamespaceNotFound, ReasonPolicyNotFound,
		ReasonRolloutHalted, ReasonRolledBack,
		ReasonClusterNotReady, ReasonClusterPaused, ReasonPaused, ReasonNoTargets, ReasonPending, ReasonRolloutWaiting, ReasonClusterDrained, ReasonDelivered,
	}
}
