package app

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/remote"
	"github.com/secret-courier/secret-courier/remote/provider/clusterprofile"
	"github.com/secret-courier/secret-courier/remote/provider/inventory"
)

// maxKindsSize bounds the stored form of --cluster-kinds-file, so that the rest of the controller's ConfigMap still fits.
const maxKindsSize = 64 << 10

// standardKinds are the kinds of cluster that are always on.
var standardKinds = []string{"kubeconfig", "cluster-api", "argocd", "hub"}

// BuiltinKinds returns the names that --cluster-kinds knows, in order of precedence.
func BuiltinKinds() (names []string) {
	for _, kind := range inventory.Builtin() {
		names = append(names, kind.Name)
	}
	// A ClusterProfile mostly repeats another manager's object, so it comes last.
	return append(names, clusterprofile.Name)
}

// DescribeKinds reads a file of kinds. All of them are used, and one with the name of a built-in kind replaces that.
func DescribeKinds(file []byte) (controllerinfo.Kinds, error) {
	described, err := inventory.Parse(file)
	if err != nil {
		return controllerinfo.Kinds{}, err
	}
	for _, kind := range described {
		if slices.Contains(standardKinds, kind.Name) || kind.Name == clusterprofile.Name {
			return controllerinfo.Kinds{}, fmt.Errorf("kind %s: that name is taken; choose another", kind.Name)
		}
	}
	stored, err := json.Marshal(described)
	if len(stored) > maxKindsSize {
		return controllerinfo.Kinds{}, fmt.Errorf("its kinds take more than %d KiB; keep only those that this hub has", maxKindsSize>>10)
	}
	return controllerinfo.Kinds{Described: stored}, err
}

// ChooseKinds adds built-in kinds, by their lower-case names. The name of one that is described is accepted too.
func ChooseKinds(kinds controllerinfo.Kinds, names []string) (controllerinfo.Kinds, error) {
	described, err := describedKinds(kinds)
	if err != nil {
		return kinds, err
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(described, func(kind inventory.Kind) bool { return kind.Name == name })
	})
	builtin := BuiltinKinds()
	for _, name := range names {
		if slices.Contains(standardKinds, name) {
			return kinds, fmt.Errorf("%s is always on; leave it out", name)
		}
		if !slices.Contains(builtin, name) {
			return kinds, fmt.Errorf("%q is not a kind; write any of %s, or describe it in --cluster-kinds-file", name, strings.Join(builtin, ", "))
		}
	}
	kinds.Builtin = slices.DeleteFunc(builtin, func(name string) bool { return !slices.Contains(names, name) })
	return kinds, nil
}

// describedKinds parses the stored kinds of --cluster-kinds-file. It refuses unknown fields,
// because a field that a later version has added may restrict a kind.
func describedKinds(kinds controllerinfo.Kinds) ([]inventory.Kind, error) {
	if len(kinds.Described) == 0 {
		return nil, nil
	}
	described, err := inventory.Parse(fmt.Appendf(nil, `{"kinds":%s}`, kinds.Described))
	if err != nil {
		return nil, fmt.Errorf("cannot read the controller's --cluster-kinds-file; use the controller's version of this command: %w", err)
	}
	return described, nil
}

// tableOf returns those of the kinds that an entry describes, in order of precedence.
func tableOf(kinds controllerinfo.Kinds) ([]inventory.Kind, error) {
	table, err := describedKinds(kinds)
	if err != nil {
		return nil, err
	}
	builtin := inventory.Builtin()
	for _, name := range kinds.Builtin {
		if at := slices.IndexFunc(builtin, func(kind inventory.Kind) bool { return kind.Name == name }); at >= 0 {
			table = append(table, builtin[at])
		} else if name != clusterprofile.Name {
			return nil, fmt.Errorf("the controller has the kind of cluster %q, which this command lacks; use the controller's version of it", name)
		}
	}
	return table, nil
}

// InventoryResources returns the resources whose objects are the clusters of the kinds.
func InventoryResources(kinds controllerinfo.Kinds) (resources []schema.GroupResource, _ error) {
	table, err := tableOf(kinds)
	for _, kind := range table {
		resources = append(resources, schema.ParseGroupResource(kind.Resource))
	}
	if slices.Contains(kinds.Builtin, clusterprofile.Name) {
		resources = append(resources, clusterprofile.Resource)
	}
	return resources, err
}

// NewInventories returns a provider for each of the kinds, in order of precedence. The one namespace may be empty, for all.
func NewInventories(client *kube.Client, namespaces []string, kinds controllerinfo.Kinds) (all []remote.Inventory, _ error) {
	table, err := tableOf(kinds)
	if err != nil {
		return nil, err
	}
	for _, kind := range table {
		listed := namespaces
		if kind.IsClusterScoped() && len(namespaces) > 1 {
			listed = []string{metav1.NamespaceAll} // One list has the clusters of every namespace.
		}
		parts, err := inEach(listed, func(namespace string) (remote.Inventory, error) { return inventory.New(client, namespace, kind) })
		if err != nil {
			return nil, err
		}
		all = append(all, joinedInventory{parts})
	}
	if !slices.Contains(kinds.Builtin, clusterprofile.Name) {
		return all, nil
	}
	profiles, err := inEach(namespaces, func(namespace string) (remote.Inventory, error) { return clusterprofile.New(client, namespace) })
	return append(all, joinedInventory{profiles}), err
}
