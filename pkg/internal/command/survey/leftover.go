package survey

import (
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/remote"
)

// Leftover is a copy that no source is delivering, as plan and prune list it. Scripts read its JSON form: extend it, never change it.
type Leftover struct {
	// Source is the source as namespace/name.
	Source string `json:"source"`
	// Cluster is the cluster as namespace/name, or in-cluster.
	Cluster string `json:"cluster"`
	// Namespace is the copy's namespace.
	Namespace string `json:"namespace"`
	// Name is the copy's name.
	Name string `json:"name"`
	// Fate is pending, held or kept.
	Fate model.Fate `json:"fate"`
	// Cause is why the copy has that fate.
	Cause model.Cause `json:"cause"`
	// Lack is what the source has lost, if Cause is Forbidden: grant, input or namespace.
	Lack model.Lack `json:"lack,omitempty"`
	// Advice says what to do about it.
	Advice string `json:"advice"`
}

// NewLeftover describes a leftover on a cluster.
func NewLeftover(cluster remote.ID, leftover model.Leftover) Leftover {
	return Leftover{
		Source: leftover.Stamp.Source.String(), Cluster: cluster.String(), Namespace: leftover.Key.Namespace, Name: leftover.Key.Name,
		Fate: leftover.Fate, Cause: leftover.Cause, Lack: leftover.Lack,
		Advice: status.AdviceOn(leftover.Cause, []model.Lack{leftover.Lack}, leftover.Stamp.Source.String()),
	}
}
