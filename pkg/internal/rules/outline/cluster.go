package outline

import (
	"errors"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// MaxLabels keeps the labels in a cluster's record under 400 KiB.
const MaxLabels = 1000

// RegistrationKeys are the annotations of a registration that routing reads.
var RegistrationKeys = []string{api.AnnotationAllowFrom, api.AnnotationDrain, api.AnnotationPaused}

// ignoredProject stands for any Argo CD project that is not listed. The real name is a Secret's value, and is not stored.
const ignoredProject = "(not listed)"

// OfCluster returns the outline of one of a world's clusters.
func OfCluster(world *routing.World, cluster *remote.Cluster) *api.ClusterOutline {
	gate := routing.ReadGate(cluster)
	o := &api.ClusterOutline{
		New: cluster.Lifecycle.IsNew(), Paused: routing.ManagersPause(cluster) != nil,
		Duplicated: cluster.Duplicated, Ambiguous: gate != nil && gate.Reason == api.ReasonClusterAmbiguous,
		Ignored: !world.Policy.Believes(cluster.Project()), Limited: len(cluster.Namespaces) > 0,
	}
	if namespace := world.Namespaces[cluster.ID.Namespace]; namespace != nil {
		o.AllowClustersFrom = namespace.Clusters.Text
	}
	for _, secret := range cluster.OtherSecrets {
		if source.PausesCluster(secret.Annotations) {
			o.PausedBy = append(o.PausedBy, secret.Name)
		}
	}
	for _, registration := range cluster.Registrations {
		r := api.RegistrationOutline{Kind: registration.Kind, Name: registration.Name, Inventory: registration.Inventory, Outranked: registration.Outranked}
		if len(cluster.Registrations) > 1 {
			r.Labels = registration.Labels
		}
		for _, key := range RegistrationKeys {
			if value, found := registration.Annotations[key]; found {
				lazymap.Put(&r.Annotations, key, value)
			}
		}
		o.Registrations = append(o.Registrations, r)
	}
	if len(cluster.Labels) > MaxLabels || len(encode(o)) > maxSize {
		return &api.ClusterOutline{Omitted: true}
	}
	return o
}

// IsUsable reports whether Cluster can be given a record. Whoever may write in a namespace can put anything in one.
func IsUsable(record *api.ClusterDeliveryStatus) bool {
	o := record.Outline
	return o != nil && len(o.Registrations) > 0 && (!o.Duplicated || len(o.Registrations) > 1)
}

// Cluster is the inverse of OfCluster. The result has no credentials, and no limit on its namespaces.
func Cluster(record *api.ClusterDeliveryStatus) *remote.Cluster {
	o := record.Outline
	cluster := &remote.Cluster{
		ID: remote.ParseID(record.Cluster), Kind: record.Kind, DisplayName: record.DisplayName, Labels: record.Labels, Duplicated: o.Duplicated,
		Credentials: remote.Credentials{Load: func() (*clientcmdapi.Config, error) { return nil, errors.New("a record has no credentials") }},
	}
	managed := false
	for _, r := range o.Registrations {
		registration := remote.Registration{
			Kind: r.Kind, Namespace: cluster.ID.Namespace, Name: r.Name, Labels: r.Labels, Annotations: r.Annotations, Inventory: r.Inventory, Outranked: r.Outranked,
		}
		if len(o.Registrations) == 1 {
			registration.Labels = record.Labels
		}
		cluster.Registrations, managed = append(cluster.Registrations, registration), managed || r.Kind != routing.KindSecret
	}
	for _, name := range o.PausedBy {
		cluster.OtherSecrets = append(cluster.OtherSecrets, remote.Registration{
			Kind: routing.KindSecret, Namespace: cluster.ID.Namespace, Name: name, Annotations: map[string]string{api.AnnotationPaused: "true"},
		})
	}
	if o.Ignored {
		cluster.Registrations[0].Project = ignoredProject
	}
	// A dispute waits while the cluster's own credentials are yet to come.
	cluster.Dispute.Unknown = o.Duplicated && !o.Ambiguous
	if managed || o.Paused {
		cluster.Lifecycle = &remote.Lifecycle{Initialized: !o.New && !cluster.Dispute.Unknown, Paused: o.Paused, MayRelapse: !o.New}
	}
	return cluster
}
