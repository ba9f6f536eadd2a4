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

// A Grant is what the controller needs on a target for one purpose.
type Grant struct {
	Feature model.Feature
	// ClusterScoped resources cannot be granted by a Role.
	ClusterScoped bool
	Purpose       string
	Rules         []rbacv1.PolicyRule
}

// Grants returns every right that an account can be given.
func Grants() []Grant { return slices.Clone(grants) }

func allow(verbs []string, group string, resources ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: resources, Verbs: verbs}}
}

var (
	copyVerbs   = []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	wiringVerbs = []string{"get", "list", "watch", "patch"}
)

// grants is also the source of config/samples/target-rbac.yaml and target-rbac-configmaps.yaml. After a change, run this package's tests with -update.
var grants = []Grant{
	{
		Feature: model.ForDelivery, Purpose: "For the copies.",
		Rules: allow(copyVerbs, "", "secrets"),
	},
	{
		Feature: model.ForDelivery, ClusterScoped: true, Purpose: "For namespace globs and selectors. create is for create-namespace only.",
		Rules: allow([]string{"list", "watch", "create"}, "", "namespaces"),
	},
	{
		Feature: model.ForWiring, Purpose: "For service-accounts, and for all other wiring.",
		Rules: allow(wiringVerbs, "", "serviceaccounts"),
	},
	{
		Feature: model.ForWiring, Purpose: "For pull-selector, mount-selector and restart.",
		Rules: slices.Concat(allow(wiringVerbs, "apps", "deployments", "statefulsets", "daemonsets"), allow(wiringVerbs, "batch", "cronjobs")),
	},
	{
		Feature: model.ForWiring, Purpose: "For restart, on a cluster that has Argo Rollouts.",
		Rules: allow(wiringVerbs, "argoproj.io", "rollouts"),
	},
	{
		Feature: model.ForWiring, ClusterScoped: true, Purpose: "For default-pull-secret, which only checks that its policy is there.",
		Rules: allow([]string{"list", "watch"}, "admissionregistration.k8s.io", "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"),
	},
	{
		Feature: model.ForWiring, Purpose: "For replace-stuck-pods.",
		Rules: slices.Concat(
			allow([]string{"list", "watch"}, "", "pods"), allow([]string{"create"}, "", "pods/eviction"),
			allow([]string{"get"}, "apps", "replicasets"), allow([]string{"get"}, "batch", "jobs")),
	},
	{
		Feature: model.ForChecks, Purpose: "For rollout-check. Whoever can create a Job can run any Pod in its namespace, so leave this out if you have no checks.",
		Rules: slices.Concat(allow([]string{"get", "list"}, "batch", "cronjobs"), allow([]string{"get", "create", "delete"}, "batch", "jobs")),
	},
	{
		Feature: model.ForChecks, Purpose: "For rollout-check, to see past a sidecar, and to say why a check's Pod cannot run.",
		Rules: allow([]string{"list"}, "", "pods", "events"),
	},
	{
		Feature: model.ForReaders, Purpose: "For status --readers, wait --for=safe-to-revoke and revoke-old. The controller does not use it.",
		Rules: allow([]string{"list"}, "", "pods"),
	},
	{
		Feature: model.ForConfigMaps, Purpose: "For kind: ConfigMap. Some ConfigMaps, such as aws-auth, control the cluster.",
		Rules: allow(copyVerbs, "", "configmaps"),
	},
}

func (r Rights) confined() bool { return len(r.Namespaces) > 0 }

// rules returns the rules of the account's ClusterRole or, if it is confined to some namespaces, of its Role in each.
func (r Rights) rules() (rules []rbacv1.PolicyRule) {
	wanted := map[model.Feature]bool{
		model.ForDelivery: true, model.ForWiring: r.Wiring, model.ForChecks: r.Checks, model.ForReaders: r.Readers, model.ForConfigMaps: r.ConfigMaps,
	}
	for _, g := range grants {
		if wanted[g.Feature] && (!g.ClusterScoped || !r.confined()) {
			rules = append(rules, g.Rules...)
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
