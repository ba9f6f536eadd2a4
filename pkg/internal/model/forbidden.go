package model

import (
	"cmp"
	"strings"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// InClusterFix says how to give the controller rights on the hub itself.
const InClusterFix = "install the in-cluster component (config/components/in-cluster, or the Helm value inCluster.enabled)"

// InClusterConfigMapsFix is InClusterFix for the rights to ConfigMaps.
const InClusterConfigMapsFix = "install the component config/components/in-cluster-configmaps, or set the Helm value inClusterConfigMaps.enabled"

// Feature is what a right on a cluster is for. Its value is the flag of register that gives the right.
type Feature string

// The features. Every account has the rights for ForDelivery.
const (
	ForDelivery   Feature = ""
	ForWiring     Feature = "--wiring"
	ForChecks     Feature = "--checks"
	ForReaders    Feature = "--readers"
	ForConfigMaps Feature = "--configmaps"
)

// FeatureOf returns what an action, such as "list pods", is for. Checks and readers
// share their resources with the wiring, so only their callers can tell that they are meant.
func FeatureOf(action string) Feature {
	switch _, resource, _ := strings.Cut(strings.ToLower(action), " "); resource {
	case source.ConfigMap.Resource():
		return ForConfigMaps
	case "secrets", "namespaces":
		return ForDelivery
	}
	return ForWiring
}

// Forbidden returns the problem of credentials that lack the right to an action. An empty namespace means the whole cluster.
func Forbidden(cluster *remote.Cluster, action, namespace string) *Problem {
	return FeatureOf(action).Forbidden(cluster, action, namespace)
}

// Forbidden is the function of that name for a caller who knows what the right is for.
func (f Feature) Forbidden(cluster *remote.Cluster, action, namespace string) *Problem {
	where, fix := "namespace "+cmp.Or(namespace, AnyNamespace), f.Fix(cluster, namespace)
	switch {
	case cluster.ID == remote.InCluster:
		return NewProblem(api.ReasonForbidden, "the controller may not %s in the hub's %s; %s", action, where, fix)
	case usesHubToken(cluster):
		return NewProblem(api.ReasonForbidden, "the user of the hub's token may not %s in %s; %s", action, where, fix)
	}
	return NewProblem(api.ReasonForbidden, "the credentials in Secret %s/%s may not %s in %s; %s",
		cluster.ID.Namespace, cluster.Credentials.Secret, action, where, fix)
}

// Fix says how to give the controller a feature's rights in a namespace of a cluster. An empty namespace means the whole cluster.
func (f Feature) Fix(cluster *remote.Cluster, namespace string) string {
	hubFix, sample := InClusterFix, "target-rbac.yaml"
	if f == ForConfigMaps {
		hubFix, sample = InClusterConfigMapsFix, "target-rbac-configmaps.yaml"
	}
	switch {
	case cluster.ID == remote.InCluster:
		return hubFix
	case usesHubToken(cluster):
		return "bind it to a role with that right on the cluster, as hub-token-rbac.yaml does with the one in " + sample
	case RegisterCommand(cluster) == "":
		return "add that right to their role on the cluster, as in config/samples/" + sample
	}
	return "run " + RegisterCommand(cluster, append(RegisterRecordFor(cluster).widening(namespace), strings.Fields(string(f))...)...)
}

// Lack is what the source of a copy that is held as CauseForbidden has lost. Different people mend each.
type Lack string

// The lacks, as they are stored.
const (
	LackOfGrant     Lack = "grant"
	LackOfInput     Lack = "input"
	LackOfNamespace Lack = "namespace"
)

// Advice names the lack, and who can mend it. It is empty for a Lack that is not known.
func (l Lack) Advice() string {
	return map[Lack]string{
		LackOfGrant:     "the source's namespace has lost its grant for that place; ask the place's owner to restore it in " + api.AnnotationAllowFrom,
		LackOfInput:     "the source may no longer read an input; its status names that, and what its owner has to allow",
		LackOfNamespace: "the key namespaces of the cluster's Argo CD Secret leaves that namespace out; add it there",
	}[l]
}
