package reconcile

import (
	"maps"
	"slices"
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/wiring"
	"github.com/secret-courier/secret-courier/remote"
)

// Observed is what is known of one cluster, and how complete that knowledge is.
type Observed struct {
	// Cluster is the registration by which the rest was read.
	Cluster *remote.Cluster
	// Server changes when that registration comes to mean another API server.
	Server int
	// Problem is why the cluster cannot be used. The rest is then what was last seen.
	Problem *model.Problem
	// LastContact is when it last answered, or zero.
	LastContact time.Time

	// Secrets has the copies of both kinds, and the unmanaged objects that were found at targets.
	Secrets map[model.Key]*model.Secret
	// Copies is about those that are Secrets.
	Copies Coverage
	// Complete is set if the last list covered every copy that we know of. A right
	// that is missing, perhaps for a moment, must not make a copy look gone.
	Complete bool
	// Unmanaged says when each of the unmanaged Secrets was read. No watch covers them.
	Unmanaged map[model.Key]time.Time

	// ReadAhead is nil unless the lists that a plan needs are slow to arrive. It then has
	// the targets that were read or written meanwhile, with nil for those that are empty.
	ReadAhead map[model.Key]*model.Secret

	// Namespaces is nil if they are not known.
	Namespaces map[model.Key]model.Namespace
	// Consumers are the ServiceAccounts and workloads.
	Consumers []*wiring.Object
	StuckPods []*wiring.StuckPod
	// Policy is empty if it is not followed.
	Policy []PolicyObject

	// Each of these is nil if the resource is not followed.
	ConfigMaps    *Coverage
	NamespaceList *Coverage
	ConsumerLists map[wiring.Kind]*Coverage
	PodList       *Coverage
}

// Lists reports whether the last list of a target's kind covered it.
func (o *Observed) Lists(target model.Key) bool {
	if source.KindOf(target.Name) == source.ConfigMap {
		return o.ConfigMaps != nil && !o.ConfigMaps.AsOf.IsZero() && o.ConfigMaps.Includes(target.Namespace)
	}
	return o.Copies.Includes(target.Namespace)
}

// mayShow is Lists, but for AnyNamespace it is enough that some namespace was listed. Credentials
// for single namespaces never cover them all, so nothing else could ever account for such a copy.
func (o *Observed) mayShow(target model.Key) bool {
	list := &o.Copies
	if source.KindOf(target.Name) == source.ConfigMap {
		list = o.ConfigMaps
	}
	if list == nil || target.Namespace != model.AnyNamespace {
		return o.Lists(target)
	}
	return o.Lists(target) || slices.Contains(slices.Collect(maps.Values(list.Namespaces)), true)
}

// Coverage says how far the objects of one resource are known.
type Coverage struct {
	// LoadingSince is set while a list is awaited.
	LoadingSince time.Time
	// AsOf is when the objects were last known to be current. It is zero until this connection has listed them.
	AsOf time.Time
	// Watched is set while a watch keeps them current.
	Watched bool
	// Unserved is set if the cluster has no such resource.
	Unserved bool
	// Failure is why the last list failed.
	Failure *model.Problem
	// Namespaces is nil if the whole cluster may be listed. Otherwise it has the
	// namespaces that were tried, and whether each could be listed.
	Namespaces map[string]bool
}

// Includes reports whether the last list covered a namespace.
func (c *Coverage) Includes(namespace string) bool {
	return c.Namespaces == nil || c.Namespaces[namespace]
}

// OlderThan reports whether the objects may lack changes from before a time.
func (c *Coverage) OlderThan(at time.Time) bool { return !c.Watched && c.AsOf.Before(at) }

// Untried reports whether a namespace has to be listed on its own, and has not been.
func (c *Coverage) Untried(namespace string) bool {
	_, tried := c.Namespaces[namespace]
	return c.Namespaces != nil && !tried
}

// Watch says what to follow on a cluster. Copies that are Secrets are always followed. Each list
// of namespaces may have repeats, and serves credentials that may not list the whole cluster.
type Watch struct {
	// Live asks for watches. It is set while sources reach the cluster, or it has copies of its own.
	Live bool
	// Poll asks for periodic lists of whatever is not watched. Without it, nothing
	// on the cluster matters until the hub changes.
	Poll bool

	CopiesIn []string
	// ConfigMaps asks for the copies of that kind. FirstConfigMaps asks for one list of them, and for no watch.
	ConfigMaps, FirstConfigMaps bool
	ConfigMapsIn                []string
	Namespaces                  bool
	// FirstNamespaces keeps the list with which each connection begins, until a plan has used it. It asks for no watch.
	FirstNamespaces bool
	Consumers       []wiring.Kind
	ConsumersIn     []string
	// ConsumersAsOf asks for a new list of the consumers that are older than this.
	ConsumersAsOf time.Time
	// PodsIn is empty if Pods are not needed.
	PodsIn []string
	// Policy asks for the admission policy of default-pull-secret, as it is at PolicyAsOf or later.
	Policy     bool
	PolicyAsOf time.Time

	// ForgetUnmanaged has the unmanaged Secrets that are no longer at any target.
	ForgetUnmanaged []model.Key
}
