package holdings

import (
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/ha/lease"
	"github.com/secret-courier/secret-courier/pkg/internal/ha/shard"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
)

// overdue is the longest that a running controller takes to report on a change.
const overdue = 20 * time.Second

// Liveness is what can be told of whether a controller is running. The zero value says that nothing can be told.
//
// A controller's only heartbeat is its Lease. Without leader election, or without the right
// to read the Lease, a crash shows only by a change that stays unreported.
type Liveness struct {
	// Down says how we know that no controller is running. It is empty if one may be.
	Down string
	// leased is set if a Lease shows that a controller is running.
	leased bool
	// silent has the shards that have stopped reporting.
	silent []int
	// Scope has the namespaces that the controller reads.
	Scope model.Scope
}

// Leases are a controller's Leases. One is nil if it could not be read.
type Leases struct {
	// Controller is empty if it does not exist.
	Controller *coordinationv1.Lease
	// Status is held by the replica that writes status, if there are shards.
	Status *coordinationv1.Lease
}

// NewLiveness judges a controller by its ConfigMap and its Leases.
func NewLiveness(info *controllerinfo.Info, leases Leases, now time.Time) Liveness {
	liveness := judgeLeases(info, leases, now)
	liveness.Scope = info.Scope
	return liveness
}

func judgeLeases(info *controllerinfo.Info, leases Leases, now time.Time) Liveness {
	if leases.Controller == nil {
		return Liveness{silent: info.SilentShards}
	}
	held, renewed := lease.IsHeld(leases.Controller, now), ptr.Deref(leases.Controller.Spec.RenewTime, metav1.MicroTime{}).Time
	switch {
	case held && info.Shards > 1 && leases.Status != nil && !lease.IsHeld(leases.Status, now):
		// Shards never release the controller's own Lease, so that one does not show whether status is being written.
		return Liveness{Down: fmt.Sprintf("no replica holds the Lease %s, so status is out of date; see kubectl get pods -n %s", shard.StatusLease, info.Namespace)}
	case held && info.Shards > 1:
		return Liveness{leased: true, silent: info.SilentShards}
	case held:
		return Liveness{leased: true}
	case !info.LeaderElect && renewed.IsZero():
		return Liveness{}
	case !info.LeaderElect:
		return Liveness{Down: fmt.Sprintf("it was stopped %s ago, so nothing is delivered and status is out of date", words.Duration(now.Sub(renewed)))}
	}
	return Liveness{Down: fmt.Sprintf("no replica holds the lease, so nothing is delivered and status is out of date; see kubectl get pods -n %s", info.Namespace)}
}

// IsConfirmed reports whether a Lease shows that a controller is running.
func (l Liveness) IsConfirmed() bool { return l.leased }

// Outage says why the controller is known not to be looking after some or all clusters. It is empty if that is not known.
func (l Liveness) Outage() string {
	switch {
	case l.Down != "":
		return "no controller is running"
	case len(l.silent) > 0:
		return "a shard is not reporting"
	}
	return ""
}

// Warning tells the user that what is shown may be out of date. It is empty if the controller seems to be at work.
// It takes the time of the oldest change that has no status, or zero.
func (l Liveness) Warning(unreportedSince time.Time) string {
	switch {
	case l.Down != "":
		return "no controller is running: " + l.Down
	case len(l.silent) > 0:
		leases := make([]string, len(l.silent))
		for i, index := range l.silent {
			leases[i] = shard.Name(index)
		}
		return fmt.Sprintf("some shards are not reporting, so what is shown of their clusters may be out of date; see who holds the Leases %s", strings.Join(leases, ", "))
	case !l.leased && !unreportedSince.IsZero() && time.Since(unreportedSince) > overdue:
		return fmt.Sprintf("no controller seems to be running: a change from %s ago has no status", words.Duration(time.Since(unreportedSince)))
	}
	return ""
}
