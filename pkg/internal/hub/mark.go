package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// Mark is a record of the hub at one moment: the versions of its Secrets and the state of its registrations. A replica that takes clusters
// over from another makes one, and waits for a snapshot that is no older. With an older snapshot, it would undo the other replica's writes.
type Mark struct {
	// versions has the resourceVersion of each Secret, and positions has that of each list of them, by its namespace.
	versions  map[types.NamespacedName]string
	positions map[string]string
	// registrations has the registrations of each resource that the hub serves. A resource's map is nil if it could not be listed.
	registrations map[schema.GroupVersionResource]map[types.NamespacedName]remote.Registration
	// moved and lost are sources that a snapshot must show as moved or lost, unless they exist again.
	moved, lost []types.NamespacedName
}

// Mark lists the metadata of the hub's Secrets, and of the other kinds of registration that a snapshot has, and returns them as a Mark. moved
// and lost are the sources that another replica has seen go to another hub, or found missing after a restore. Later snapshots have those too.
func (h *Hub) Mark(ctx context.Context, snapshot *routing.Snapshot, moved, lost []types.NamespacedName) (*Mark, error) {
	h.secrets.addMovedAndLost(moved, lost)
	m := &Mark{
		versions: map[types.NamespacedName]string{}, moved: moved, lost: lost,
		registrations: map[schema.GroupVersionResource]map[types.NamespacedName]remote.Registration{},
	}
	// Only the registrations that the snapshot has are kept. Any other is new to this replica, which has written nothing from it.
	known := map[types.NamespacedName]bool{}
	resources, clusterScoped := []schema.GroupVersionResource{secretsResource}, map[schema.GroupVersionResource]bool{}
	for _, cluster := range snapshot.Clusters {
		for _, registration := range cluster.Registrations {
			known[types.NamespacedName{Namespace: registration.Namespace, Name: registration.Name}] = true
			if !slices.Contains(resources, registration.Resource) {
				resources, clusterScoped[registration.Resource] = append(resources, registration.Resource), registration.Namespace == ""
			}
		}
	}
	for _, resource := range resources {
		found := map[types.NamespacedName]remote.Registration{}
		positions, err := h.listMetadata(ctx, resource, clusterScoped[resource], func(object metadata) {
			if resource == secretsResource {
				m.versions[nameOf(object)] = object.ResourceVersion
			}
			if known[nameOf(object)] {
				found[nameOf(object)] = remote.NewRegistration(resource, "", object)
			}
		})
		switch {
		case err == nil && resource == secretsResource:
			m.registrations[resource], m.positions = found, positions
		case err == nil:
			m.registrations[resource] = found
		case resource == secretsResource:
			return nil, fmt.Errorf("list the hub's %s: %w", resource.Resource, err)
		case apierrors.IsNotFound(err):
			// The CRD has been removed. An inventory's clusters stay as they were last
			// seen then, and no later list could confirm them, so they need not wait.
		default:
			m.registrations[resource] = nil // Clusters of this kind wait for a later mark, and others go on.
		}
	}
	return m, nil
}

// listMetadata visits the objects of a resource in the namespaces that are read. It returns the position of each list, by its namespace.
func (h *Hub) listMetadata(ctx context.Context, resource schema.GroupVersionResource, isClusterScoped bool, visit func(metadata)) (_ map[string]string, err error) {
	namespaces, positions := h.read, map[string]string{}
	if isClusterScoped {
		namespaces = nil
	}
	for namespace, feed := range feedsOf(h.server, resource, namespaces) {
		if positions[namespace], err = kube.Each(ctx, feed, visit); err != nil {
			return nil, err
		}
	}
	return positions, nil
}

// Reached reports whether a snapshot's sources and inputs are no older than the mark. The snapshot may
// still lack a new source. That is safe, because no copy is deleted without a live read of its source.
func (m *Mark) Reached(snapshot *routing.Snapshot) bool {
	for name, src := range snapshot.Sources {
		if m.isOutdated(name, src.ResourceVersion) {
			return false
		}
	}
	for name, input := range snapshot.Inputs {
		if (input.State == source.InputReady && m.isOutdated(name, input.ResourceVersion)) || (input.State == source.InputMissing && m.versions[name] != "") {
			return false
		}
	}
	lacks := func(names []types.NamespacedName, known map[types.NamespacedName]bool) bool {
		return slices.ContainsFunc(names, func(name types.NamespacedName) bool { return !known[name] && snapshot.Sources[name] == nil })
	}
	return !lacks(m.moved, snapshot.Moved) && !lacks(m.lost, snapshot.Lost)
}

// isOutdated reports whether this version of a Secret had been replaced or deleted when the mark was made.
func (m *Mark) isOutdated(name types.NamespacedName, version string) bool {
	if live, exists := m.versions[name]; exists {
		return kube.Older(version, live)
	}
	return !kube.Older(cmp.Or(m.positions[name.Namespace], m.positions[metav1.NamespaceAll]), version)
}

// Has reports whether a cluster's registrations are as they were when the mark was made. That matters because their labels fill in
// variables. A Registration has no resourceVersion, so a newer one cannot be told from an older one, and needs a later mark too.
func (m *Mark) Has(cluster *remote.Cluster) bool {
	return !slices.ContainsFunc(cluster.Registrations, func(known remote.Registration) bool {
		live, listed := m.registrations[known.Resource]
		return listed && !known.Equal(live[types.NamespacedName{Namespace: known.Namespace, Name: known.Name}])
	})
}

// addMovedAndLost is RememberMoved and RememberLost for a Hub that is already running. It passes over the names that are sources again.
func (s *secrets) addMovedAndLost(moved, lost []types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	note := func(known map[types.NamespacedName]bool, names []types.NamespacedName) {
		for _, name := range names {
			if e := s.entries[name]; !known[name] && (e == nil || !e.isSource) {
				known[name] = true
				s.changed(false)
			}
		}
	}
	note(s.moved, moved)
	note(s.lost, lost)
}
