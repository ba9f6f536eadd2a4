package preview

import (
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/remote"
)

// A fleet manager's controller fills in much of its object, so a manifest does not tell what cluster that would give, and is not planned.
// But one of its labels can add or remove many copies, so a change to it must not pass for no change.

// checkInventories remarks on each fleet manager's cluster that a change may add, alter or delete.
func (r *Remarks) checkInventories(change manifest.Change, kinds controllerinfo.Kinds, clusters map[remote.ID]*remote.Cluster) {
	resources, err := app.InventoryResources(kinds)
	registered, inUse := map[string][]*remote.Cluster{}, sets.New[string]()
	for _, cluster := range clusters {
		for _, registration := range cluster.Registrations {
			if registration.Inventory != "" {
				registered[registration.Name] = append(registered[registration.Name], cluster)
				inUse.Insert(registration.Kind)
			}
		}
	}
	isCluster := func(object *manifest.Custom) bool {
		// The resource is a guess from the kind, which fails for an irregular plural.
		return err != nil || slices.ContainsFunc(resources, func(resource schema.GroupResource) bool {
			return resource == object.Resource || (resource.Group == object.Resource.Group && inUse.Has(object.Kind))
		})
	}
	undecided := func(object *manifest.Custom, how string) {
		r.undecided(subjectOf(object), "it is a fleet manager's cluster that the change "+how+", and plan cannot tell which copies it would gain or lose; "+
			"review that yourself, and plan this change without --strict")
	}
	before, after := byKey(change.CustomBefore), byKey(change.CustomAfter)
	for _, object := range change.CustomAfter {
		switch earlier := before[object.CustomKey]; {
		case !isCluster(object) || after[object.CustomKey] != object:
		case earlier != nil && maps.Equal(earlier.Labels, object.Labels) && maps.Equal(earlier.Annotations, object.Annotations):
		case earlier != nil || !slices.ContainsFunc(registered[object.Name], func(cluster *remote.Cluster) bool { return isAppliedTo(object, cluster) }):
			undecided(object, "adds, or whose metadata it alters")
		default:
			r.notChecked(subjectOf(object), "the hub has its labels already, but only --base shows whether it takes one away")
		}
	}
	for _, object := range change.CustomBefore {
		if isCluster(object) && before[object.CustomKey] == object && after[object.CustomKey] == nil {
			undecided(object, "deletes")
		}
	}
}

func subjectOf(object *manifest.Custom) string {
	return object.Kind + " " + path.Join(object.Namespace, object.Name)
}

// byKey takes the last of several manifests of one object, as applying them does.
func byKey(objects []*manifest.Custom) map[manifest.CustomKey]*manifest.Custom {
	all := map[manifest.CustomKey]*manifest.Custom{}
	for _, object := range objects {
		all[object.CustomKey] = object
	}
	return all
}

// isAppliedTo reports whether an object registers a cluster, which has all of the object's labels and of the annotations that decide a route.
func isAppliedTo(object *manifest.Custom, cluster *remote.Cluster) bool {
	at := slices.IndexFunc(cluster.Registrations, func(live remote.Registration) bool {
		return live.Inventory != "" && live.Kind == object.Kind && live.Name == object.Name && (object.Namespace == "" || object.Namespace == live.Namespace)
	})
	if at < 0 {
		return false
	}
	for key, value := range object.Labels {
		if live, found := cluster.Labels[key]; !found || live != value {
			return false
		}
	}
	for key, value := range object.Annotations {
		if slices.Contains(outline.RegistrationKeys, key) && cluster.Registrations[at].Annotations[key] != value {
			return false
		}
	}
	return true
}
