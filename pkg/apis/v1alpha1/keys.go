package v1alpha1

// The items "On ..." in the comments of this file become rows of docs/reference/annotations.md.

// Prefix begins every annotation that a user writes for Secret Courier.
const Prefix = Group + "/"

// Annotations on other objects than a source.
const (
	// AnnotationAllowFrom is a grant to the sources of other hub namespaces.
	//   - On a registration: The hub namespaces whose sources may deliver to the cluster, each as `HUB-NAMESPACE:TARGET-NAMESPACE` with a name or glob on
	//     each side. An entry with no colon grants every namespace of the cluster, `kube-system` too, but does not cover ConfigMaps, and grants nothing if
	//     it follows an entry with a colon.
	//   - On a hub Namespace: The hub namespaces whose sources may deliver to this one, as a target on `in-cluster`.
	AnnotationAllowFrom = Prefix + "allow-from"

	// AnnotationAllowClustersFrom is a grant for many clusters at once.
	//   - On a hub Namespace: The same as `allow-from` on every cluster that is registered in it, now or later.
	AnnotationAllowClustersFrom = Prefix + "allow-clusters-from"

	// AnnotationAllowRead is the consent that an input needs.
	//   - On a hub Secret or ConfigMap: `true` lets every source in its namespace use it as an input.
	//   - On a hub Namespace: The inputs (globs) that every source in it may use, as `NAME` or `configmap/NAME`. This also holds while an input is missing.
	AnnotationAllowRead = Prefix + "allow-read"

	// AnnotationAuth chooses how the controller authenticates to a cluster.
	//   - On a registration: `hub-token` presents a short-lived token of a ServiceAccount on the hub. The registration then gives only the server and the
	//     CA.
	AnnotationAuth = Prefix + "auth"

	// AnnotationCredentialsFrom settles a disagreement between two registrations of one name.
	//   - On a registration: The Secret whose credentials may take the place of the registration's own, although their CA and server do not show that they
	//     are for the same cluster.
	AnnotationCredentialsFrom = Prefix + "credentials-from"

	// AnnotationKubeconfigKey picks one of a Secret's keys.
	//   - On a Secret that registers a cluster: The data key that has the kubeconfig. The default is the only key, or else the first of `value`,
	//     `kubeconfig` and `config`.
	AnnotationKubeconfigKey = Prefix + "kubeconfig-key"

	// AnnotationDrain empties a cluster.
	//   - On a registration: `true` removes the cluster's copies, and none is delivered there.
	AnnotationDrain = Prefix + "drain"
)

// Labels. Those that register a cluster are in package remote.
const (
	// LabelCheck marks a rollout's check, and the Jobs that are made from it.
	//   - On a CronJob on a cluster: `true` lets a rollout run it as a check.
	LabelCheck = Prefix + "check"

	// LabelController marks the ConfigMap in which a controller describes itself.
	//   - On the controller's ConfigMap: The commands find the controller by it. The controller sets it itself.
	LabelController = Prefix + "controller"
)

// AuthHubToken is the value of AnnotationAuth that presents a short-lived token of a ServiceAccount on the hub.
const AuthHubToken = "hub-token"

// FieldManager is the field manager of the controller's writes, which a server takes from its user agent.
const FieldManager = "secret-courier"

// PullPolicyName is the name of the MutatingAdmissionPolicy for AnnotationDefaultPullSecret, and of its binding.
const PullPolicyName = "secret-courier-default-pull-secret"

// Nephio's annotations.
const (
	// NephioApp is `tobeinstalledonremotecluster` on a source, and `bootstrap` on its copies.
	NephioApp = "nephio.org/app"

	// NephioClusterName names the clusters that get a copy, of which `mgmt` is skipped. On a copy, it names the copy's own cluster.
	NephioClusterName = "nephio.org/cluster-name"

	// NephioRemoteNamespace names the one namespace that gets a copy.
	NephioRemoteNamespace = "nephio.org/remote-namespace"
)

// The values of NephioApp.
const (
	NephioAppSource = "tobeinstalledonremotecluster"
	NephioAppCopy   = "bootstrap"
)
