// Package hub watches the management cluster and hands out snapshots of it.
//
// Sources carry no label, so it has to watch every Secret. It watches their
// metadata only, and fetches the data of sources, of their inputs and of the
// Secrets that a provider uses, once per version.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

const probeInterval = 10 * time.Second

// Hub is the controller's view of the management cluster.
type Hub struct {
	server server
	// read has the namespaces that are read, or is empty for all.
	read        []string
	providers   []remote.Provider
	secrets     *secrets
	inputs      *inputs
	configMaps  configMaps
	namespaces  *namespaces
	inventories *inventories

	// wake has a value once a new snapshot is due. clustersStale is set if the providers have to be asked again for that one.
	wake          chan struct{}
	clustersStale atomic.Bool
	unreachable   atomic.Bool

	// These belong to the goroutine of Run.
	answers  []answer
	merger   remote.Merger
	snapshot routing.Snapshot
	// complete is set once a snapshot has had the data of every source and registration. None is published before that.
	complete bool
	// forCommand is set by Load. A command runs with the rights of its user, who may not be allowed to list Namespaces.
	forCommand bool
}

// answer is the last result that a provider gave without an error. It stands while the provider fails.
type answer struct {
	clusters []remote.Cluster
	// secrets are the provider's Secrets that are labelled as registrations,
	// usable or not. They are read before the clusters, and so are no newer.
	secrets []remote.Registration
	// failing is set once an error has been logged, until the next answer.
	failing bool
}

// New returns a view of a controller's scope. Unless only is empty, it has just that namespace of the scope, for a caller who may
// read no other. The providers are in order of precedence.
func New(client *kube.Client, scope model.Scope, only string, providers []remote.Provider) *Hub {
	return newHub(apiServer{client}, scope, only, providers)
}

func newHub(server server, scope model.Scope, only string, providers []remote.Provider) *Hub {
	h := &Hub{server: server, providers: providers, wake: make(chan struct{}, 1), answers: make([]answer, len(providers))}
	h.snapshot.Scope, h.read = scope, scope.Namespaces()
	if only != "" {
		h.read = []string{only}
	}
	h.namespaces, h.configMaps = newNamespaces(), newConfigMaps(feedsOf(server, configMapsResource, h.read))
	if scope.IsConfined() {
		h.namespaces.polled = h.read
	}
	h.inventories = newInventories(providers)
	h.inputs = &inputs{
		candidate: func(name types.NamespacedName) source.Candidate {
			if kind, object := model.ObjectAt(name); kind == source.ConfigMap {
				return h.configMaps.candidate(object)
			}
			return h.secrets.candidate(name)
		},
		consent: h.namespaces.consent,
		read: func(ctx context.Context, name types.NamespacedName) source.Input {
			return h.readInput(ctx, name, func() (source.Consent, error) { return h.readConsent(ctx, name.Namespace) })
		},
		changed: func() { h.changed(false) },
		wanted:  map[types.NamespacedName]source.Input{}, outdated: map[types.NamespacedName]bool{},
	}
	h.secrets = newSecrets(server, h.read, h.inputs, h.usedByProvider, h.inventories.names, h.changed)
	return h
}

// TrustProjects tells the hub, before Run or Load, which Argo CD projects may register clusters.
func (h *Hub) TrustProjects(projects source.Globs) { h.merger.TrustsProject = projects.Match }

// Reachable reports whether the hub answered its last probe, and its Secrets can be listed.
func (h *Hub) Reachable() bool {
	return !h.unreachable.Load() && !h.secrets.listFailing.Load() && !h.secrets.staleLists.Load()
}

// Run publishes a snapshot after every change, until ctx ends. The first comes only once every
// list has succeeded: with part of the hub unknown, a copy could look unwanted, or a name could
// resolve to the wrong cluster. Only an inventory may be missing, and the snapshot then says so.
//
// If the hub turns out to have been restored from a backup, Run ends early,
// and returns what the next Hub needs to know. Otherwise it returns nil.
func (h *Hub) Run(ctx context.Context, publish func(routing.Snapshot)) *Restore {
	log := logr.FromContextOrDiscard(ctx)
	var logged string
	h.run(ctx, controllerInventoryTimeout, func(snapshot routing.Snapshot, err error) bool {
		if err == nil {
			publish(snapshot)
		} else if err.Error() != logged {
			logged = err.Error()
			log.Error(err, "Cannot read the whole hub yet; nothing is delivered or deleted until then")
		}
		return true
	})
	return h.secrets.restored()
}

// Load is Run for a command. It returns the first snapshot, or the first error, and then stops watching.
func (h *Hub) Load(ctx context.Context) (snapshot routing.Snapshot, err error) {
	h.forCommand = true
	answered := false
	h.run(ctx, commandInventoryTimeout, func(first routing.Snapshot, failure error) bool {
		snapshot, err, answered = first, failure, true
		return false
	})
	if !answered {
		return snapshot, fmt.Errorf("read the hub: %w", cmp.Or(ctx.Err(), kube.ErrWentBack))
	}
	return snapshot, err
}

// run starts the watches, and calls yield with each snapshot until that returns
// false. Before the first snapshot, it also calls yield with each error.
func (h *Hub) run(ctx context.Context, inventoryTimeout time.Duration, yield func(routing.Snapshot, error) bool) {
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	tasks.Go(func() { h.secrets.run(ctx) })
	tasks.Go(func() { h.secrets.check(ctx) })
	tasks.Go(func() { h.inputs.run(ctx) })
	tasks.Go(func() { h.namespaces.run(ctx, h.server, h.namespacesChanged) })
	tasks.Go(func() { h.configMaps.run(ctx, h.inputs) })
	tasks.Go(func() { h.probe(ctx) })
	tasks.Go(func() { h.awaitInventories(ctx, inventoryTimeout) })
	for _, provider := range h.providers {
		if watcher, ok := provider.(remote.Watcher); ok {
			tasks.Go(func() { watcher.Watch(ctx, func() { h.changed(true) }) })
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.wake:
		}
		began := time.Now()
		err := h.refresh(logr.FromContextOrDiscard(ctx))
		if ctx.Err() != nil {
			return // Fetches that were cancelled look like sources that cannot be read.
		}
		if h.secrets.restored() != nil {
			return
		}
		if !errors.Is(err, remote.ErrLoading) && !yield(h.snapshot, err) {
			return
		}
		if err == nil {
			h.snapshot.Departed = nil // Each departure is in one snapshot.
		}
		// Pausing for as long as the work took limits a burst of changes to half a core.
		kube.Sleep(ctx, time.Since(began))
	}
}

// Republish asks for another snapshot, though the hub may be as it was.
func (h *Hub) Republish() { h.changed(false) }

// changed asks for a new snapshot. With concernsClusters, the providers are asked again for it.
func (h *Hub) changed(concernsClusters bool) {
	if concernsClusters {
		h.clustersStale.Store(true)
	}
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

func (h *Hub) namespacesChanged() {
	h.inputs.updateAll()
	h.changed(true)
}

// WantInputs says which Secrets the sources need as inputs. Later snapshots have their data, and Protects reports true for them.
func (h *Hub) WantInputs(names map[types.NamespacedName]bool) { h.inputs.want(names) }

// refresh brings the snapshot up to date. It can fail only before the first complete
// snapshot: from then on, the last known state stands in for what cannot be read.
func (h *Hub) refresh(log logr.Logger) error {
	secrets := &reader{secrets: h.secrets}
	if err := secrets.readSources(&h.snapshot); err != nil {
		return err
	}
	// At the start, wait for all credentials to be fetched. Asking the providers again after each fetch would
	// take time in the square of the fleet's size. A failed fetch ends the wait, so that it is reported.
	if !h.complete && !h.secrets.credentialsFailed.Swap(false) && secrets.awaitsCredentials() {
		return remote.ErrLoading
	}
	if h.clustersStale.Swap(false) || !h.complete {
		if err := cmp.Or(h.refreshClusters(log, secrets), h.refreshNamespaces()); err != nil {
			return err
		}
	}
	// The inputs are read last. So a snapshot that has a change of a source or a registration also knows of every earlier change of an input.
	h.snapshot.Inputs, h.snapshot.Outdated = h.inputs.snapshot()
	h.snapshot.Taken = time.Now()
	h.complete = h.complete || !secrets.incomplete
	if !h.complete {
		return remote.ErrLoading
	}
	h.secrets.endPrefetch()
	return nil
}

// refreshClusters asks the providers for their clusters, and puts the merged result in the snapshot.
func (h *Hub) refreshClusters(log logr.Logger, secrets *reader) error {
	if h.refreshInventories() {
		secrets.incomplete = true
	}
	ranked := make([][]remote.Cluster, len(h.providers))
	for i, provider := range h.providers {
		if h.inventories.isUnlisted(provider) {
			continue
		}
		labelled := secrets.labelledAsRegistrations(provider)
		clusters, err := provider.Clusters(secrets)
		switch {
		case err == nil:
			h.answers[i] = answer{clusters: clusters, secrets: labelled}
		case !h.complete:
			return err
		case errors.Is(err, remote.ErrLoading) || apierrors.IsNotFound(err):
			// The fetch, or the event of the deletion, will follow shortly.
		case !h.answers[i].failing:
			h.answers[i].failing = true
			log.Error(err, "Cannot read a registration, so clusters of its kind stay as they were last seen; check that the controller may get Secrets")
		}
		ranked[i] = h.answers[i].clusters
	}
	if !h.complete && secrets.incomplete {
		return nil // No snapshot is published yet, and the next refresh starts again.
	}
	usable, unusable := h.merge(ranked)
	if !maps.EqualFunc(usable, h.snapshot.Clusters, (*remote.Cluster).Equal) || !maps.EqualFunc(unusable, h.snapshot.Unusable, (*remote.Cluster).Equal) {
		h.snapshot.Clusters, h.snapshot.Unusable = usable, unusable
		h.snapshot.ClustersVersion++
	}
	if all := h.registrations(); !maps.EqualFunc(all, h.snapshot.Registrations, sameRegistrations) {
		h.snapshot.Registrations = all
		h.snapshot.ClustersVersion++
	}
	return nil
}

// merge makes clusters of the providers' answers, and sets those apart that no registration gives a way to.
func (h *Hub) merge(ranked [][]remote.Cluster) (usable, unusable map[remote.ID]*remote.Cluster) {
	usable = h.merger.Merge(ranked...)
	for id, cluster := range usable {
		if !h.snapshot.Scope.Reads(id.Namespace) {
			delete(usable, id) // An inventory of cluster-scoped objects has the clusters of every namespace.
		} else if cluster.Unusable != "" {
			lazymap.Put(&unusable, id, cluster)
			delete(usable, id)
		}
	}
	return usable, unusable
}

// refreshNamespaces puts the hub's Namespaces in the snapshot. They can grant the use of their clusters, so a change raises ClustersVersion.
func (h *Hub) refreshNamespaces() error {
	now, err := h.namespaces.all()
	before := h.snapshot.Namespaces
	// A running controller that loses the right must go on without their grants, since it would not see one being withdrawn.
	if apierrors.IsForbidden(err) && (h.forCommand || h.complete) {
		if before != nil {
			h.snapshot.Namespaces = nil
			h.snapshot.ClustersVersion++
		}
		return nil
	}
	if err == nil && (before == nil || !maps.EqualFunc(now, before, (*source.HubNamespace).Equal)) {
		h.snapshot.Namespaces = now
		h.snapshot.ClustersVersion++
	}
	return err
}

func (h *Hub) usedByProvider(secret metadata) bool {
	return slices.ContainsFunc(h.providers, func(provider remote.Provider) bool { return provider.Uses(secret) })
}

// probe closes a connection that no longer answers, so that the watches on it fail and start again.
func (h *Hub) probe(ctx context.Context) {
	log := logr.FromContextOrDiscard(ctx)
	for kube.Sleep(ctx, probeInterval) {
		err := h.server.Probe(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			h.server.Disconnect()
		}
		switch wasUnreachable := h.unreachable.Swap(err != nil); {
		case err != nil && !wasUnreachable:
			log.Error(err, "The hub does not answer; copies are repaired from what is known, and none is deleted")
		case err == nil && wasUnreachable:
			log.Info("The hub answers again")
		}
	}
}
