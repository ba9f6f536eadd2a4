package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/secret-courier/secret-courier/pkg/internal/register"
	"github.com/secret-courier/secret-courier/remote"
)

func (r *registerCommand) parseFlags(flags *pflag.FlagSet) error {
	o := &r.options
	o.AccountNamespace, o.Route.Server = fold(o.AccountNamespace), strings.TrimSpace(o.Route.Server)
	if flags.Changed("proxy-url") {
		o.Route.Proxy = &r.proxy
	}
	switch {
	case (r.fromFile == "") == (r.fromContext == ""):
		return usagef("say how you reach the cluster, with either --from-context or --from-kubeconfig")
	case flags.Changed("server") && o.Route.Server == "":
		return usagef("--server is empty; write https://HOST:PORT, or leave it out")
	case flags.Changed("token-lifetime") && o.TokenLifetime < register.MinTokenLifetime:
		return usagef("--token-lifetime must be at least 10m; leave it out for a token that does not expire")
	case o.Timeout < 0:
		return usagef("--timeout must not be negative")
	}
	return checkNamespace("--account-namespace", o.AccountNamespace)
}

func checkNamespace(flag, name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return usagef("%s: %q is not a namespace name; write it in full, with no glob", flag, name)
	}
	return nil
}

// parseName reads NAME or NAMESPACE/NAME. It leaves the namespace empty if that is the context's.
func (r *registerCommand) parseName(text string) error {
	id, flagged := remote.ParseID(fold(text)), fold(r.namespace)
	if id.Namespace != "" && flagged != "" && id.Namespace != flagged {
		return usagef("%q is not in the namespace that -n names; give only one of the two", text)
	}
	cluster := types.NamespacedName{Namespace: cmp.Or(id.Namespace, flagged), Name: id.Name}
	r.options.Cluster = cluster
	switch {
	case cluster.Name == remote.InCluster.Name:
		return usagef("in-cluster is the hub itself, which needs no registration; choose another name")
	case len(validation.IsDNS1123Subdomain(cluster.Name))+len(validation.IsValidLabelValue(cluster.Name)) > 0:
		return usagef("%q cannot name a cluster; choose up to 63 letters, digits, dashes and dots, such as edge01", text)
	case cluster.Namespace != "":
		return checkNamespace("the hub's namespace", cluster.Namespace)
	}
	return nil
}

func (r *registerCommand) parseLabels() error {
	r.options.Labels = map[string]string{}
	for _, pair := range strings.FieldsFunc(strings.Join(r.labels, ","), func(c rune) bool { return c == ',' }) {
		label, err := labels.ConvertSelectorToLabelsMap(pair)
		if err != nil {
			return usagef("-l: %q is not a label; write KEY=VALUE, such as env=prod", pair)
		}
		for key, value := range label {
			if key == remote.ClusterLabel {
				return usagef("-l: %s is set to the cluster's name; leave it out", key)
			}
			if other, twice := r.options.Labels[key]; twice && other != value {
				return usagef("-l: %s has two values; give one", key)
			}
			r.options.Labels[key] = value
		}
	}
	return nil
}

func (r *registerCommand) parseNamespaces() error {
	names := splitNames(r.namespaces)
	for _, name := range names {
		if err := checkNamespace("--namespaces", name); err != nil {
			return err
		}
	}
	// An unset variable in a script must not grant the whole cluster.
	if len(r.namespaces) > 0 && len(names) == 0 {
		return usagef("--namespaces is empty; name some, or leave it out for rights in all")
	}
	slices.Sort(names)
	r.options.Rights.Namespaces = slices.Compact(names)
	return nil
}
