package survey

import (
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/remote"
)

// Coverage says which clusters were not seen in full. Scripts read its JSON form: extend it, never change it.
type Coverage struct {
	// Unseen are the clusters that could not be read.
	Unseen []UnseenCluster `json:"unseenClusters"`
	// SeenInPart are the clusters whose credentials may list Secrets only in some namespaces.
	SeenInPart []PartialCluster `json:"partlySeenClusters"`
}

// UnseenCluster is one that could not be inspected.
type UnseenCluster struct {
	// Cluster is the cluster as namespace/name, or in-cluster.
	Cluster string `json:"cluster"`
	// Reason says why in one word.
	Reason api.Reason `json:"reason"`
	// Message names the cause and the fix.
	Message string `json:"message"`
}

// PartialCluster is one whose credentials may list Secrets only in some namespaces.
type PartialCluster struct {
	// Cluster is the cluster as namespace/name, or in-cluster.
	Cluster string `json:"cluster"`
	// Namespaces are those whose Secrets could be listed.
	Namespaces []string `json:"namespaces"`
}

// NewCoverage returns one whose lists are empty, and not null, in JSON.
func NewCoverage() Coverage {
	return Coverage{Unseen: []UnseenCluster{}, SeenInPart: []PartialCluster{}}
}

// AddUnseen records a cluster that could not be inspected.
func (c *Coverage) AddUnseen(id remote.ID, problem *model.Problem) {
	c.Unseen = append(c.Unseen, UnseenCluster{Cluster: id.String(), Reason: problem.Reason, Message: problem.Message})
}

// AddPart records a cluster of which only some namespaces could be listed.
func (c *Coverage) AddPart(id remote.ID, listed []string) {
	c.SeenInPart = append(c.SeenInPart, PartialCluster{Cluster: id.String(), Namespaces: append([]string{}, listed...)})
}
