package outline

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// Census sums up the outlines that a controller's status objects should have. It shows a reader whether
// one is missing or out of date, and which namespaces have any. It is stored: extend it, never change it.
type Census struct {
	Sources  Digests `json:"sources"`
	Clusters Digests `json:"clusters"`
	// Unusable has the registrations that give no way to a cluster. They have no record, but keep a name from being looked for elsewhere.
	Unusable        routing.Members `json:"unusable,omitempty"`
	HasDisplayNames bool            `json:"hasDisplayNames,omitempty"`
}

// Digests has a digest of the outlines in each hub namespace that has any.
type Digests map[string]uint32

// Others is the key of Digests for all the namespaces that have no room for their own.
const Others = "*"

// maxNamespaces keeps one Digests under 80 KiB.
const maxNamespaces = 1000

func (d Digests) add(namespace string, facts ...any) {
	sum := sha256.Sum256(encode(facts))
	d[namespace] += binary.BigEndian.Uint32(sum[:])
}

// AddSource counts a source.
func (d Digests) AddSource(name model.Key, o *api.SourceOutline) { d.add(name.Namespace, name.Name, o) }

// AddCluster counts a cluster.
func (d Digests) AddCluster(id remote.ID, displayName string, labels map[string]string, o *api.ClusterOutline) {
	if len(labels) == 0 || (o != nil && o.Omitted) {
		labels = nil
	}
	d.add(id.Namespace, id.Name, displayName, labels, o)
}

// fold returns the digests with those of some namespaces summed up under Others.
func (d Digests) fold(isOther func(namespace string) bool) Digests {
	folded := Digests{}
	for namespace, digest := range d {
		if isOther(namespace) {
			namespace = Others
		}
		folded[namespace] += digest
	}
	return folded
}

func (d Digests) bounded() Digests {
	if len(d) <= maxNamespaces {
		return d
	}
	firstOther := slices.Sorted(maps.Keys(d))[maxNamespaces]
	return d.fold(func(namespace string) bool { return namespace >= firstOther })
}

// Key returns the key under which a namespace is counted.
func (d Digests) Key(namespace string) string {
	_, listed := d[namespace]
	if _, hasOthers := d[Others]; hasOthers && !listed {
		return Others
	}
	return namespace
}

// Differences returns the keys for which the objects that were found are not the ones that were counted.
func (d Digests) Differences(found Digests) (keys []string) {
	found = found.fold(func(namespace string) bool { return d.Key(namespace) == Others })
	for _, digests := range []Digests{d, found} {
		for key := range digests {
			if d[key] != found[key] {
				keys = append(keys, key)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// Counter takes the census of one controller's worlds. It counts the clusters only when they have changed. It is not safe for concurrent use.
type Counter struct {
	last            Census
	clustersVersion int
}

// Count returns the census of a world.
func (c *Counter) Count(world *routing.World) *Census {
	if c.last.Clusters == nil || c.clustersVersion != world.ClustersVersion {
		clusters := Digests{}
		for id, cluster := range world.Clusters {
			if id != remote.InCluster {
				clusters.AddCluster(id, cluster.DisplayName, cluster.Labels, OfCluster(world, cluster))
			}
		}
		c.last.Clusters, c.clustersVersion = clusters.bounded(), world.ClustersVersion
		c.last.Unusable = routing.Members("").With(slices.Collect(maps.Keys(world.Unusable))...)
	}
	sources := Digests{}
	for name, route := range world.Routes {
		sources.AddSource(name, OfSource(world, route))
	}
	census := c.last
	census.Sources, census.HasDisplayNames = sources.bounded(), world.HasDisplayNames
	return &census
}
