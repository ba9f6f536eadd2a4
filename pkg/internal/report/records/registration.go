package records

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// describe returns a record with only the fields that follow from the cluster's registrations.
func describe(cluster *remote.Cluster, install model.Install) Record {
	record := Record{Cluster: cluster.ID.String(), DisplayName: cluster.DisplayName, Kind: cluster.Kind, Labels: cluster.Labels, Install: install.UID}
	record.Drained, _ = routing.IsDrained(cluster)
	record.Registrations = references(cluster)
	if len(cluster.Labels) > outline.MaxLabels {
		record.Labels = map[string]string{}
		for _, key := range slices.Sorted(maps.Keys(cluster.Labels))[:outline.MaxLabels] {
			record.Labels[key] = cluster.Labels[key]
		}
	}
	return record
}

// maxGrantLength bounds the characters of one grant in a record.
const maxGrantLength = 1024

// shownGrants puts each grant on one line.
func shownGrants(grants []string) (shown []string) {
	for _, grant := range grants[:min(len(grants), api.MaxListed)] {
		text := []rune(strings.Join(strings.Fields(grant), " "))
		if len(text) > maxGrantLength {
			text = append(text[:maxGrantLength], []rune("...")...)
		}
		shown = append(shown, string(text))
	}
	return shown
}

func references(cluster *remote.Cluster) (all []api.RegistrationReference) {
	for _, registration := range cluster.Registrations[:min(len(cluster.Registrations), api.MaxListed)] {
		all = append(all, reference(registration))
	}
	return all
}

func reference(registration remote.Registration) api.RegistrationReference {
	return api.RegistrationReference{
		APIVersion: registration.Resource.GroupVersion().String(), Kind: registration.Kind, Name: registration.Name, UID: registration.UID,
	}
}

// isAbout reports whether a record is about this very cluster, and not an earlier one of its name.
func isAbout(record *Record, cluster *remote.Cluster) bool {
	return identity(record.Registrations) == identity(references(cluster)) || (cluster.Lifecycle != nil && cluster.Lifecycle.Recreated)
}

// identity is like model.LifecycleUID, but works from what a record stores. A record does not say which registrations are an
// inventory's, so this goes by their API group. Its result is never compared with that of LifecycleUID.
func identity(registrations []api.RegistrationReference) types.UID {
	for i, registration := range registrations {
		group, _, hasGroup := strings.Cut(registration.APIVersion, "/")
		if registration.Kind != "Secret" && (i == 0 || !hasGroup || group == "cluster.x-k8s.io") {
			return registration.UID
		}
	}
	return ""
}
