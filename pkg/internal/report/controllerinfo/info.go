// Package controllerinfo is the ConfigMap in which a controller describes itself.
//
// The commands read its policy from there. The controller reads it back after a restart,
// for the removals on clusters that it cannot reach, and the clusters of kinds that it cannot list.
package controllerinfo

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/outline"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// ConfigMapName is the name under which a controller describes itself in its own namespace.
const ConfigMapName = "secret-courier"

// LeaseName is the name of the controller's Lease, which is in the same namespace.
const LeaseName = "secret-courier"

const (
	infoKey = "controller.json"
	// removalsBudget keeps the ConfigMap under its limit of 1 MiB.
	removalsBudget = 600 << 10
)

// Info is what commands need to know of a controller. It is stored: extend it, never change it.
type Info struct {
	// Namespace is the ConfigMap's. It is not stored.
	Namespace string `json:"-"`

	Install        types.UID `json:"install"`
	InstallCreated time.Time `json:"installCreated"`

	TrustedNamespaces []string `json:"trustedNamespaces"`
	SingleTenant      bool     `json:"singleTenant"`
	ArgoCDProjects    []string `json:"argocdProjects,omitempty"`
	Prune             bool     `json:"prune"`
	PruneBreaker      bool     `json:"pruneBreaker"`
	PruneDelaySeconds float64  `json:"pruneDelaySeconds"`

	model.Scope

	Kinds
	// UnknownKinds has the kinds of cluster that the controller cannot list, each with the cause and the fix.
	UnknownKinds map[string]string `json:"unknownKinds,omitempty"`
	// Inventories has the clusters of each kind of inventory, as they were last listed. The
	// paused ones are under KIND/paused. Ten thousand clusters take 70 KB.
	Inventories map[string]routing.Members `json:"inventories,omitempty"`

	// AdHoc is set if every run that has worked here only inferred its namespace. No controller
	// counts as installed then, so the next run may have other flags.
	AdHoc bool `json:"adHoc,omitempty"`
	// LeaderElect is set if the controller renews its Lease. Otherwise the Lease only shows when the controller was shut down.
	LeaderElect bool `json:"leaderElect,omitempty"`
	// Shards is the number of shards, if there are several. SilentShards has those that have stopped reporting.
	Shards       int   `json:"shards,omitempty"`
	SilentShards []int `json:"silentShards,omitempty"`
	// HasClusters is set if any cluster is registered. A command then knows that there should be ClusterDelivery objects.
	HasClusters bool `json:"hasClusters,omitempty"`
	// InUse has those that may have copies, and are not being destroyed. A command must not do without their records. Format 2 lacks it.
	InUse routing.Members `json:"clustersInUse,omitempty"`

	// Census tells whether the status objects are complete and up to date. A release that stores no outlines leaves it out.
	Census *outline.Census `json:"census,omitempty"`

	// Removals has the held, kept and pending copies of each cluster that has any.
	// UnlistedClusters counts the clusters that are left out for lack of room.
	Removals         map[string][]model.Removal `json:"removals,omitempty"`
	UnlistedClusters int                        `json:"unlistedClusters,omitempty"`
	// Moved and Lost name the sources that have gone to another hub, and those that a restore has lost.
	// MoreLost is set if there was no room for them all. The controller never writes these fields. It reads
	// them into the ledger from a ConfigMap that an older release wrote.
	Moved    []string `json:"moved,omitempty"`
	Lost     []string `json:"lost,omitempty"`
	MoreLost bool     `json:"moreLost,omitempty"`
}

// Kinds are the inventories that a controller follows.
type Kinds struct {
	// Builtin are named by --cluster-kinds, and in order of precedence.
	Builtin []string `json:"clusterKinds,omitempty"`
	// Described is the list in --cluster-kinds-file.
	Described json.RawMessage `json:"describedClusterKinds,omitempty"`
}

// New describes the controller of a world.
func New(world *routing.World, removals map[remote.ID][]model.Removal) *Info {
	policy := world.Policy
	info := &Info{
		Install: world.Install.UID, InstallCreated: time.Unix(world.Install.Created, 0).UTC(),
		TrustedNamespaces: slices.Concat([]string{}, policy.Trusted.Names, policy.Trusted.Patterns), SingleTenant: policy.SingleTenant,
		ArgoCDProjects: slices.Concat(policy.ArgoCDProjects.Names, policy.ArgoCDProjects.Patterns),
		Prune:          policy.Prune, PruneBreaker: policy.PruneBreaker, PruneDelaySeconds: policy.PruneDelay.Seconds(),
		HasClusters: len(world.Clusters) > 1, // The hub is one.
		Scope:       world.Scope, UnknownKinds: world.UnknownKinds, Inventories: world.Inventories(),
		Removals: map[string][]model.Removal{},
	}
	var inUse []remote.ID
	for id, cluster := range world.Clusters {
		// Only Cluster API is known to destroy the machines of a cluster that is deleted.
		life := cluster.Lifecycle
		isDestroyed := life != nil && life.Deleting && !life.Paused && !slices.ContainsFunc(cluster.Registrations, func(r remote.Registration) bool { return r.Inventory != "" })
		if id != remote.InCluster && !life.IsNew() && !isDestroyed {
			inUse = append(inUse, id)
		}
	}
	info.InUse = info.InUse.With(inUse...)
	size := 0
	for _, id := range slices.SortedFunc(maps.Keys(removals), model.CompareIDs) {
		encoded, _ := json.Marshal(removals[id]) // Strings and numbers always encode.
		size += len(id.String()) + len(encoded)
		if size > removalsBudget {
			info.UnlistedClusters++
		} else {
			info.Removals[id.String()] = removals[id]
		}
	}
	return info
}

// Parse reads a controller's ConfigMap.
func Parse(configMap *corev1.ConfigMap) (*Info, error) {
	info := &Info{Namespace: configMap.Namespace}
	if err := json.Unmarshal([]byte(configMap.Data[infoKey]), info); err != nil || info.Install == "" {
		return nil, fmt.Errorf("ConfigMap %s/%s is not as the controller wrote it; delete it, and the controller writes it again",
			configMap.Namespace, configMap.Name)
	}
	return info, nil
}

// Identity returns the controller's install.
func (info *Info) Identity() model.Install {
	return model.Install{UID: info.Install, Created: info.InstallCreated.Unix()}
}

// Policy returns the controller's policy.
func (info *Info) Policy() model.Policy {
	return model.Policy{
		Trusted: source.NewGlobs(strings.Join(info.TrustedNamespaces, ",")), SingleTenant: info.SingleTenant,
		ArgoCDProjects: source.NewGlobs(strings.Join(info.ArgoCDProjects, ",")),
		Prune:          info.Prune, PruneBreaker: info.PruneBreaker, PruneDelay: time.Duration(info.PruneDelaySeconds * float64(time.Second)),
	}
}

// RemovalsByCluster returns Removals by the clusters' IDs.
func (info *Info) RemovalsByCluster() map[remote.ID][]model.Removal {
	removals := make(map[remote.ID][]model.Removal, len(info.Removals))
	for cluster, list := range info.Removals {
		removals[remote.ParseID(cluster)] = list
	}
	return removals
}

// LeftoverNamespaces returns, for each cluster, the namespaces that Removals name.
func (info *Info) LeftoverNamespaces() map[remote.ID][]string {
	namespaces := map[remote.ID][]string{}
	for id, removals := range info.RemovalsByCluster() {
		for _, removal := range removals {
			namespaces[id] = append(namespaces[id], removal.Namespaces...)
		}
	}
	return namespaces
}
