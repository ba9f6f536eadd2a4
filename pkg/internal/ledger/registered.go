package ledger

import (
	"maps"
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/report/records"
	"github.com/secret-courier/secret-courier/remote"
)

// A cluster's ClusterDelivery is in the namespace of its registration. If that namespace is deleted while
// no controller runs, both go, and nothing shows that the cluster may still hold copies. So the ledger,
// which is in the controller's namespace, names the clusters. The same goes for a namespace that the controller no longer reads.

// shardTakeoverTime is how long after its first snapshot a controller keeps the clusters that went before its
// start. By then, every shard has had time to write a ClusterDelivery for those of them that are its own.
const shardTakeoverTime = 2 * time.Minute

// followRegistrations records the clusters. The caller holds mu.
func (k *Keeper) followRegistrations(clusters map[remote.ID]*remote.Cluster) {
	var registered map[remote.ID]api.RegistrationReference
	for id, cluster := range clusters {
		if reference, found := records.MainRegistration(cluster); found {
			lazymap.Put(&registered, id, reference)
		}
		// From here on, whoever writes the cluster's ClusterDelivery sees if it goes.
		delete(k.unseen, id)
	}
	if !maps.Equal(registered, k.contents.Registered) {
		k.contents.Registered = registered
		signal(k.unsaved)
	}
}

// Unseen returns the clusters that the previous controller knew, and that this one has not found.
func (k *Keeper) Unseen() map[remote.ID]api.RegistrationReference {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.withUnseen(nil)
}

// WasRegistered reports whether the previous controller knew a cluster. The hub itself needs no registration, so it always did.
func (k *Keeper) WasRegistered(id remote.ID) bool {
	_, found := k.inherited[id]
	return found || id == remote.InCluster
}

// withUnseen returns these clusters together with the unseen ones, until shardTakeoverTime
// is over. It does not change the map that it is given. The caller holds mu.
func (k *Keeper) withUnseen(registered map[remote.ID]api.RegistrationReference) map[remote.ID]api.RegistrationReference {
	if len(k.unseen) == 0 || (!k.firstSnapshot.IsZero() && time.Since(k.firstSnapshot) > shardTakeoverTime) {
		return registered
	}
	all := cloneOrMake(registered)
	maps.Copy(all, k.unseen)
	return all
}
