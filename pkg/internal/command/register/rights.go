package register

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

// Rights say what the account may do.
type Rights struct {
	// Namespaces confine it. None means the whole cluster.
	Namespaces []string
	Wiring     bool
	Checks     bool
	Readers    bool
	ConfigMaps bool
}

// grant is what the controller needs on a target for one purpose.
type grant struct {
	feature model.Feature
	// clusterScoped resources cannot be granted by a Role.
	clusterScoped bool
	purpose       string
	rules         []rbacv1.PolicyRule
}

func allow(verbs []string, group string, resources ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: resources, Verbs: verbs}}
}

var (
	copyVerbs   = []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	wiringVerbs = []string{"get", "list", "watch", "patch"}
)

// grants is also the source of config/samples/target-rbac.yaml and target-rbac-configmaps.yaml. After a change, run this package's tests with -update.
var grants = []grant{
	{
		feature: model.ForDelivery, purpose: "For the copies.",
		rules: allow(copyVerbs, "", "secrets"),
	},
	{
		feature: model.ForDelivery, clusterScoped: true, purpose: "For namespace globs and selectors. create is for create-namespace only.",
		rules: allow([]string{"list", "watch", "create"}, "", "namespaces"),
	},
	{
		feature: model.ForWiring, purpose: "For service-accounts, and for all other wiring.",
		rules: allow(wiringVerbs, "", "serviceaccounts"),
	},
	{
		feature: model.ForWiring, purpose: "For pull-selector, mount-selector and restart.",
		rules: slices.Concat(allow(wiringVerbs, "apps", "deployments", "statefulsets", "daemonsets"), allow(wiringVerbs, "batch", "cronjobs")),
	},
	{
		feature: model.ForWiring, purpose: "For restart, on a cluster that has Argo Rollouts.",
		rules: allow(wiringVerbs, "argoproj.io", "rollouts"),
	},
	{
		feature: model.ForWiring, clusterScoped: true, purpose: "For default-pull-secret, which only checks that its policy is there.",
		rules: allow([]string{"list", "watch"}, "admissionregistration.k8s.io", "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"),
	},
	{
		feature: model.ForWiring, purpose: "For replace-stuck-pods.",
		rules: slices.Concat(
			allow([]string{"list", "watch"}, "", "pods"), allow([]string{"create"}, "", "pods/eviction"),
			allow([]string{"get"}, "apps", "replicasets"), allow([]string{"get"}, "batch", "jobs")),
	},
	{
		feature: model.ForChecks, purpose: "For rollout-check. Whoever can create a Job can run any Pod in its namespace, so leave this out if you have no checks.",
		rules: slices.Concat(allow([]string{"get", "list"}, "batch", "cronjobs"), allow([]string{"get", "create", "delete"}, "batch", "jobs")),
	},
	{
		feature: model.ForChecks, purpose: "For rollout-check, to see past a sidecar, and to say why a check's Pod cannot run.",
		rules: allow([]string{"list"}, "", "pods", "events"),
	},
	{
		feature: model.ForReaders, purpose: "For status --readers, wait --for=safe-to-revoke and revoke-old. The controller does not use it.",
		rules: allow([]string{"list"}, "", "pods"),
	},
	{
		feature: model.ForConfigMaps, purpose: "For kind: ConfigMap. Some ConfigMaps, such as aws-auth, control the cluster.",
		rules: allow(copyVerbs, "", "configmaps"),
	},
}

func (r Rights) confined() bool { return len(r.Namespaces) > 0 }

// rules returns the rules of the account's ClusterRole or, if it is confined to some namespaces, of its Role in each.
func (r Rights) rules() (rules []rbacv1.PolicyRule) {
	wanted := map[model.Feature]bool{
		model.ForDelivery: true, model.ForWiring: r.Wiring, model.ForChecks: r.Checks, model.ForReaders: r.Readers, model.ForConfigMaps: r.ConfigMaps,
	}
	for _, g := range grants {
		if wanted[g.feature] && (!g.clusterScoped || !r.confined()) {
			rules = append(rules, g.rules...)
		}
	}
	return rules
}

// scopes returns the account's namespaces, or only metav1.NamespaceAll if it has the whole cluster.
func (r Rights) scopes() []string {
	if r.confined() {
		return r.Namespaces
	}
	return []string{metav1.NamespaceAll}
}

// String gives, for example, "Secrets and wiring in apps, web".
func (r Rights) String() string {
	parts := []string{"Secrets"}
	for _, part := range []struct {
		granted bool
		name    string
	}{{r.ConfigMaps, "ConfigMaps"}, {r.Wiring, "wiring"}, {r.Checks, "rollout checks"}, {r.Readers, "lists of Pods"}} {
		if part.granted {
			parts = append(parts, part.name)
		}
	}
	what := parts[len(parts)-1]
	if len(parts) > 1 {
		what = strings.Join(parts[:len(parts)-1], ", ") + " and " + what
	}
	if r.confined() {
		return what + " in " + strings.Join(r.Namespaces, ", ")
	}
	return what + " in every namespace"
}
