// Package app assembles the controller. It is the only package that imports the cluster providers.
package app

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secret-courier/secret-courier/pkg/internal/cluster/fleet"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
)

// Options configure a controller.
type Options struct {
	// Namespace is the controller's own. Its UID identifies the install.
	Namespace string
	// InferredNamespace is set if Namespace comes neither from a flag nor from the Pod that the controller runs in.
	InferredNamespace bool
	// adHoc is the value for controllerinfo.Info.AdHoc. Run sets it.
	adHoc bool

	// WatchNamespaces, unless empty, are the only ones that are read besides Namespace.
	WatchNamespaces []string

	Policy model.Policy
	Fleet  fleet.Options
	Kinds  controllerinfo.Kinds

	// Shards is the number of shards. More than one needs LeaderElect.
	Shards int

	LeaderElect    bool
	ProbeAddress   string
	MetricsAddress string
	MetricsSecure  bool
	MetricsCertDir string
}

// scope returns the namespaces that are to be read.
func (o *Options) scope() model.Scope {
	if len(o.WatchNamespaces) == 0 {
		return model.Scope{}
	}
	return model.Scope{Watched: sets.List(sets.New(o.WatchNamespaces...).Insert(o.Namespace))}
}

// defaultPruneDelay leaves a tool the time to delete a source and create it again.
const defaultPruneDelay = 10 * time.Second

// DefaultPolicy returns the policy of a controller that is given no flags. It leaves the trusted namespaces to the caller.
func DefaultPolicy() model.Policy {
	return model.Policy{Prune: true, PruneBreaker: true, PruneDelay: defaultPruneDelay}
}
