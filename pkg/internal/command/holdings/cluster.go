package holdings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// Cluster sums up one cluster's record. It is the JSON form of an item of the command clusters, and is released: extend it, never change it.
type Cluster struct {
	// Namespace is the namespace of the cluster's registration.
	Namespace string `json:"namespace"`
	// Name is the cluster's name.
	Name string `json:"name"`
	// Kind is how the cluster is registered: cluster-api, kubeconfig, argocd, hub, or the name of an inventory.
	Kind string `json:"kind"`
	// Labels are those that cluster selectors see.
	Labels map[string]string `json:"labels"`
	// Grants are the values of allow-from on its registrations, and of allow-clusters-from on their namespace.
	Grants []string `json:"grants,omitempty"`
	// Reason is the cluster's own problem, or else the most urgent among its targets. It is NoTargets if no source selects the cluster.
	Reason api.Reason `json:"reason"`
	// Message names the cause and the fix.
	Message string `json:"message,omitempty"`
	// Since is when Reason last changed.
	Since metav1.Time `json:"since"`
	// Reachable says whether the cluster answered, and took the credentials, when last tried. It is absent if the cluster is paused or not ready.
	Reachable *bool `json:"reachable,omitempty"`
	// LastContact is the last time at which an unreachable cluster is known to have answered. After a crash of a controller with --leader-elect=false, it
	// may be too early.
	LastContact *metav1.Time `json:"lastContact,omitempty"`
	// DisplayName is the name under which the cluster's manager shows it, if that is another.
	DisplayName string `json:"displayName,omitempty"`
	// Drained is set while a registration asks for the cluster to be emptied.
	Drained bool `json:"drained,omitempty"`
	// CertificateExpiry is the earliest end of a certificate in the cluster's credentials.
	CertificateExpiry *metav1.Time `json:"certificateExpiry,omitempty"`
	// Targets counts the places that sources ask for.
	Targets int `json:"targets"`
	// ReadyTargets counts the targets that are up to date.
	ReadyTargets int `json:"readyTargets"`
	// Leftovers counts the copies that no source is delivering.
	Leftovers int `json:"leftovers"`

	// TokenExpiry is the end of the token in the cluster's credentials.
	TokenExpiry *metav1.Time `json:"tokenExpiry,omitempty"`
	// TokenRenewed is set in place of TokenExpiry while something keeps replacing a short-lived token.
	TokenRenewed bool `json:"tokenRenewed,omitempty"`
	// Expires is the earlier of CertificateExpiry and TokenExpiry, with what ends then and how to renew it.
	Expires *api.CredentialExpiry `json:"expires,omitempty"`
}

func newCluster(record *records.Record) Cluster {
	id := remote.ParseID(record.Cluster)
	cluster := Cluster{
		Namespace: id.Namespace, Name: id.Name, DisplayName: record.DisplayName, Kind: record.Kind, Labels: map[string]string{}, Grants: record.Grants,
		Reason: record.Reason, Message: record.Message, Since: record.Since,
		Reachable: record.Reachable, LastContact: record.LastContact, Drained: record.Drained, CertificateExpiry: record.CertificateExpiry,
		Targets: record.Targets, ReadyTargets: record.ReadyTargets, Leftovers: record.Leftovers,
		TokenExpiry: record.TokenExpiry, TokenRenewed: record.TokenRenewed, Expires: record.Expires,
	}
	if cluster.Expires == nil && record.CertificateExpiry != nil {
		// An earlier release's record does not say which certificate it is.
		cluster.Expires = &api.CredentialExpiry{Credential: "certificate", Time: *record.CertificateExpiry, Renewal: "replace the credentials"}
	}
	maps.Copy(cluster.Labels, record.Labels)
	return cluster
}

// ID returns the cluster's namespace and name.
func (c Cluster) ID() remote.ID { return remote.ID{Namespace: c.Namespace, Name: c.Name} }

// HasProblem reports whether the cluster, or a target on it, waits for something.
func (c Cluster) HasProblem() bool {
	return !slices.Contains([]api.Reason{api.ReasonDelivered, api.ReasonNoTargets, api.ReasonClusterDrained}, c.Reason)
}

// Clusters sums up the records in order. It takes the status of the sources, to mark the clusters that a rollout holds back.
func Clusters(stored Records, deliveries []*api.SecretDelivery) []Cluster {
	holdingBack := map[string][]*api.SecretDelivery{}
	for _, delivery := range deliveries {
		for _, cluster := range HeldBack(delivery.Status.Rollout) {
			holdingBack[cluster] = append(holdingBack[cluster], delivery)
		}
	}
	clusters := []Cluster{}
	for _, id := range stored.IDs() {
		cluster := newCluster(stored.ByID[id])
		for _, delivery := range holdingBack[id.String()] {
			cluster.holdBack(delivery.Namespace+"/"+delivery.Name, delivery.Status.Rollout, stored.ByID[id])
		}
		clusters = append(clusters, cluster)
	}
	return clusters
}

// holdBack marks the targets of one source as waiting for its rollout. The record still calls
// them Delivered, because the steps of a rollout rewrite no record.
func (c *Cluster) holdBack(name string, rollout *api.RolloutStatus, record *records.Record) {
	for _, group := range record.Groups {
		if group.Source != name || group.Reason != api.ReasonDelivered {
			continue
		}
		c.ReadyTargets = max(0, c.ReadyTargets-len(group.Namespaces))
		if c.Reason != api.ReasonDelivered {
			continue
		}
		c.Reason = routing.BehindReason(rollout.Phase)
		if newest := newestVersion(rollout); !newest.Created.IsZero() {
			c.Since = *cmp.Or(newest.Ended, &newest.Created)
		}
		c.Message = fmt.Sprintf("%s: version %d is not complete there", name, rollout.Version)
		if rollout.Phase.Failed() {
			c.Message = name + ": " + rollout.Message
		}
	}
}
