package remote

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// CredentialsForLabel is the consent of a Secret's owner.
//   - On a hub Secret with a cluster's credentials: The one cluster whose object in an inventory may use it, and send it to any server.
const CredentialsForLabel = "secret-courier.io/credentials-for"

// Inventory is a Watcher of a fleet manager's list of clusters, such as Rancher's. It differs from other providers in two ways.
//
// Its objects can name any Secret as their credentials, so Uses cannot
// recognise them all. Clusters may also ask for the Secrets that Named returns.
//
// And its list may fail for good, as when the CRD is not installed. The caller should report that, and go on with the other providers.
type Inventory interface {
	Watcher
	// Name is the name of this kind of cluster, such as rancher.
	Name() string
	// Named returns the Secrets that the inventory's objects name as their credentials. Until a list has succeeded, Named
	// and Clusters return ErrLoading or an *UnlistedError. From then on, they keep their last answer while the hub fails.
	Named() ([]types.NamespacedName, error)
	// List reads the clusters once, without their credentials. It is for a caller that does not Watch.
	List(ctx context.Context) ([]Cluster, error)
	// HasDisplayNames reports whether its clusters can have a DisplayName.
	HasDisplayNames() bool
	// MayName reports whether a Secret looks like credentials for this kind of cluster. It is for the time in which Named has no answer.
	MayName(secret *corev1.Secret) bool
}

// UnlistedError says why the objects of an Inventory have never been listed.
type UnlistedError struct {
	// Message names the cause and the fix. It stays the same from one try to the next.
	Message string
	// Err is the failure of the list.
	Err error
}

func (e *UnlistedError) Error() string { return e.Message }

func (e *UnlistedError) Unwrap() error { return e.Err }

// Inventory returns the name of the Inventory that supplies the cluster's credentials, or "".
func (c *Cluster) Inventory() string {
	if len(c.Registrations) == 0 {
		return ""
	}
	return c.Registrations[0].Inventory
}

// addInventory merges an inventory's description of a cluster into that of a higher-ranked registration. If both have a
// Lifecycle, the higher-ranked one says whether the cluster is ready, and either can pause it or mark it as being deleted.
func (c *Cluster) addInventory(listed *Cluster) {
	c.addLackingLabels(listed.Labels)
	c.DisplayName = cmp.Or(c.DisplayName, listed.DisplayName)
	c.Registrations = slices.Concat(c.Registrations, listed.Registrations)
	if c.Lifecycle == nil || listed.Lifecycle == nil {
		c.Lifecycle = cmp.Or(c.Lifecycle, listed.Lifecycle)
		return
	}
	life := *c.Lifecycle
	life.Paused = life.Paused || listed.Lifecycle.Paused
	life.Deleting = life.Deleting || listed.Lifecycle.Deleting
	life.Conditions = slices.Concat(life.Conditions, listed.Lifecycle.Conditions)
	slices.Sort(life.Conditions)
	life.Conditions = slices.Compact(life.Conditions)
	c.Lifecycle = &life
}
