package preview

import (
	"path"
	"slices"
	"strings"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/remote"
)

// A fleet manager's controller fills in much of its object, so a manifest does not tell what cluster that would give, and is not planned.
// But one of its labels can add or remove many copies, so a change to it must not pass for no change.

// checkInventories remarks on each fleet manager's cluster that a change may add, alter or delete.
func (r *Remarks) checkInventories(change manifest.Change, kinds controllerinfo.Kinds, clusters map[remote.ID]*remote.Cluster) {
	resources, err := app.InventoryResources(kinds)
	isCluster := func(object *manifest.Custom) bool { return err != nil || slices.Contains(resources, object.Resource) }
	undecided := func(object *manifest.Custom, how string) {
		r.undecided(subjectOf(object), "it is a fleet manager's cluster that the change "+how+", and plan cannot tell which copies it would gain or lose; "+
			"review that yourself, and plan this change without --strict")
	}
	before, after := byKey(change.CustomBefore), byKey(change.CustomAfter)
	registered := byRegistration(clusters)
	for _, object := range change.CustomAfter {
		switch earlier := before[object.CustomKey]; {
		case !isCluster(object) || (earlier != nil && earlier.Document == object.Document):
		case earlier != nil || !slices.ContainsFunc(registered[object.Name], func(cluster *remote.Cluster) bool { return isAppliedTo(object, cluster) }):
			undecided(object, "adds or alters")
		default:
			r.notChecked(subjectOf(object), "the hub has its labels already, but only --base shows whether it takes one away")
		}
	}
	for _, object := range change.CustomBefore {
		if isCluster(object) && after[object.CustomKey] == nil {
			undecided(object, "deletes")
		}
	}
}

func subjectOf(object *manifest.Custom) string {
	return object.Kind + " " + path.Join(object.Namespace, object.Name)
}

func byKey(objects []*manifest.Custom) map[manifest.CustomKey]*manifest.Custom {
	all := map[manifest.CustomKey]*manifest.Custom{}
	for _, object := range objects {
		all[object.CustomKey] = object
	}
	return all
}

// byRegistration indexes clusters by the names of their registrations.
func byRegistration(clusters map[remote.ID]*remote.Cluster) map[string][]*remote.Cluster {
	all := map[string][]*remote.Cluster{}
	for _, cluster := range clusters {
		for _, registration := range cluster.Registrations {
			all[registration.Name] = append(all[registration.Name], cluster)
		}
	}
	return all
}

// isAppliedTo reports whether an object registers a cluster, which has all of the object's labels and of our annotations on it.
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
		if strings.HasPrefix(key, api.Prefix) && cluster.Registrations[at].Annotations[key] != value {
			return false
		}
	}
	return true
}
