package wiring

import (
	"github.com/secret-courier/secret-courier/pkg/internal/plan"
)

// Kind is a kind of object that can be made to use a copy.
type Kind string

// The kinds.
const (
	ServiceAccount Kind = "ServiceAccount"
	Deployment     Kind = "Deployment"
	StatefulSet    Kind = "StatefulSet"
	DaemonSet      Kind = "DaemonSet"
	CronJob        Kind = "CronJob"
	// Rollout is Argo's. It is only ever restarted.
	Rollout Kind = "Rollout"
)

// Kinds returns what must be seen in order to wire or unwire. Workloads bring
// ServiceAccounts with them, since they inherit pull secrets from those.
func Kinds(wired plan.Wired) []Kind {
	switch {
	case wired&plan.WiredWorkloads != 0:
		return []Kind{ServiceAccount, Deployment, StatefulSet, DaemonSet, CronJob, Rollout}
	case wired != 0:
		return []Kind{ServiceAccount}
	}
	return nil
}
