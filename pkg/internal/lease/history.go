package lease

import (
	"context"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/secret-courier/secret-courier/remote/conn"
)

// History is the client of one Lease. That is written every few seconds, so its resourceVersion
// goes back with any restore of the hub, whatever else has or has not changed since the backup.
type History struct {
	typedcoordinationv1.LeaseInterface

	mu sync.Mutex
	// newest is the resourceVersion of our last update, or a later one that was read.
	newest string
	// restores counts the reads that were older than that.
	restores int
}

// Leases implements LeasesGetter, for the one namespace.
func (h *History) Leases(string) typedcoordinationv1.LeaseInterface { return h }

// Update implements LeaseInterface.
func (h *History) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	updated, err := h.LeaseInterface.Update(ctx, lease, options)
	if err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.newest = updated.ResourceVersion
	}
	return updated, err
}

// Get implements LeaseInterface. After a restore, the election's update conflicts, and it calls this before it tries again.
func (h *History) Get(ctx context.Context, name string, options metav1.GetOptions) (*coordinationv1.Lease, error) {
	h.mu.Lock()
	newest := h.newest
	h.mu.Unlock()
	lease, err := h.LeaseInterface.Get(ctx, name, options)

	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case err != nil || h.newest == "":
	case conn.Older(lease.ResourceVersion, newest):
		h.newest = ""
		h.restores++
	case conn.Older(h.newest, lease.ResourceVersion):
		// With shards, the other replicas may do all of the renewing.
		h.newest = lease.ResourceVersion
	}
	return lease, err
}

// Witness returns a function that says whether the hub has gone back since this call.
func (h *History) Witness(ctx context.Context, name string) func(context.Context) (bool, error) {
	// The restore that the caller already knows of must be counted first. If this fails, the caller starts again once more.
	_, _ = h.Get(ctx, name, metav1.GetOptions{})
	known := h.restoreCount()
	return func(ctx context.Context) (bool, error) {
		_, err := h.Get(ctx, name, metav1.GetOptions{})
		return h.restoreCount() != known, err
	}
}

func (h *History) restoreCount() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.restores
}
