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
	Namespace         string            `json:"namespace"`
	Name              string            `json:"name"`
	Kind              string            `json:"kind"`
	Labels            map[string]string `json:"labels"`
	Grants            []string          `json:"grants,omitempty"`
	Reason            api.Reason        `json:"reason"`
	Message           string            `json:"message,omitempty"`
	Since             metav1.Time       `json:"since"`
	Reachable         *bool             `json:"reachable,omitempty"`
	LastContact       *metav1.Time      `json:"lastContact,omitempty"`
	DisplayName       string            `json:"displayName,omitempty"`
	Drained           bool              `json:"drained,omitempty"`
	CertificateExpiry *metav1.Time      `json:"certificateExpiry,omitempty"`
	Targets           int               `json:"targets"`
	ReadyTargets      int               `json:"readyTargets"`
	Leftovers         int               `json:"leftovers"`

	TokenExpiry  *metav1.Time          `json:"tokenExpiry,omitempty"`
	TokenRenewed bool                  `json:"tokenRenewed,omitempty"`
	Expires      *api.CredentialExpiry `json:"expires,omitempty"`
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
