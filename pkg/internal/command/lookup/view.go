package lookup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secret-courier/secret-courier/pkg/internal/app"
	"github.com/secret-courier/secret-courier/pkg/internal/bundles"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/ha/lease"
	"github.com/secret-courier/secret-courier/pkg/internal/hub"
	"github.com/secret-courier/secret-courier/pkg/internal/ledger"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// View is the hub's sources and clusters, read once by the controller's own code.
type View struct {
	Hub      *hub.Hub
	Snapshot routing.Snapshot
	// Partial is set if only one namespace was read.
	Partial bool
	// NoLedger is set if the caller may not read what the controller remembers of the sources.
	NoLedger bool
	// overlap reads what the controller has stored about a source's certificates.
	overlap func(context.Context, model.Key) routing.Overlap
}

// Scope says which part of the hub a View covers.
type Scope struct {
	// Namespace is empty for all.
	Namespace string
	// NoClusters infers Cluster API's Clusters from their kubeconfig Secrets, for a caller who may not list them.
	NoClusters bool
}

// View reads the whole hub. If that is forbidden, it reads the fallback namespace, unless that is empty.
func (h *Hub) View(ctx context.Context, controller *controllerinfo.Info, fallback string) (View, error) {
	view, err := h.ViewOf(ctx, controller, Scope{})
	if apierrors.IsForbidden(err) && fallback != "" {
		return h.ViewOf(ctx, controller, Scope{Namespace: fallback})
	}
	return view, err
}

// ViewOf reads one part of the hub as a controller with the given flags would.
func (h *Hub) ViewOf(ctx context.Context, controller *controllerinfo.Info, scope Scope) (view View, err error) {
	newHub := app.NewHub
	if scope.NoClusters {
		newHub = app.NewHubOfSecrets
	}
	view.Partial = scope.Namespace != metav1.NamespaceAll
	view.Hub, err = newHub(h.Client, controller.Scope, scope.Namespace, controller.Kinds)
	if err != nil {
		return view, err
	}
	view.Hub.TrustProjects(controller.Policy().ArgoCDProjects)
	remembered, err := h.readMemory(ctx, controller)
	if err != nil {
		return view, h.Explain(err)
	}
	view.NoLedger = remembered.noLedger
	view.overlap = func(ctx context.Context, name model.Key) routing.Overlap {
		return bundles.Read(ctx, h.Client, controller.Namespace, name)
	}
	view.Hub.RememberMoved(ledger.Ended(remembered.ledger, routing.Moved))
	view.Hub.RememberLost(ledger.Ended(remembered.ledger, routing.Lost))
	view.Snapshot, err = view.Hub.Load(ctx)
	if err != nil {
		return view, h.Explain(err)
	}
	view.Snapshot.LastListed, view.Snapshot.Ledger, view.Snapshot.Gaps = controller.Inventories, remembered.ledger, remembered.gaps
	view.Snapshot.KeepUnlistedPauses()
	view.Snapshot.Ledger = ledger.Preview(time.Now(), &view.Snapshot)
	return view, nil
}

// hubMemory is what a controller has stored about the past: its ledger, and the times when nobody held its Lease.
type hubMemory struct {
	ledger   routing.Ledger
	noLedger bool
	gaps     []model.Gap
}

// readMemory leaves out what the caller may not read. The rules then go by the sources and the stamps as they are.
func (h *Hub) readMemory(ctx context.Context, controller *controllerinfo.Info) (m hubMemory, _ error) {
	if controller.Namespace == "" {
		return m, nil
	}
	contents, err := ledger.Read(ctx, h.Client.Core, controller.Namespace, controller)
	if err != nil && !apierrors.IsForbidden(err) {
		return m, err
	}
	m.ledger, m.noLedger = contents.Ledger, err != nil
	now := time.Now()
	current, err := h.lease(ctx, controller.Namespace, controllerinfo.LeaseName)
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return m, err
	}
	m.gaps = lease.GapsOf(current, now)
	return m, nil
}

// WithInputs returns a world whose composed sources have their inputs and the certificates that overlap, with the drafts in place of what is on the hub.
// It also returns the Namespaces whose consent the caller may not read, and which is therefore assumed.
func (v View) WithInputs(ctx context.Context, world *routing.World, drafts hub.Drafts) (_ *routing.World, assumed []string) {
	snapshot := world.Snapshot
	snapshot.Inputs, assumed = v.Hub.ReadInputs(ctx, world.WantedInputs(), drafts)
	snapshot.Overlaps, snapshot.PreviewOverlaps = map[model.Key]routing.Overlap{}, true
	for name, route := range world.Routes {
		if route.Certificates != nil {
			snapshot.Overlaps[name] = v.overlap(ctx, name)
		}
	}
	return routing.NewWorld(snapshot, world.Policy, world.Install, world), assumed
}

// WorldOf returns a world with all clusters and only some sources, which have their inputs and no rollout. It lacks a source that does not exist.
// If the whole hub may not be read, it reads the first source's namespace.
func (h *Hub) WorldOf(ctx context.Context, controller *controllerinfo.Info, names ...model.Key) (*routing.World, error) {
	view, err := h.View(ctx, controller, names[0].Namespace)
	if err != nil {
		return nil, err
	}
	snapshot := view.Snapshot
	snapshot.Sources, snapshot.IgnoreRollouts = map[model.Key]*source.Source{}, true
	for _, name := range names {
		if src := view.Snapshot.Sources[name]; src != nil {
			snapshot.Sources[name] = src
		}
	}
	world, _ := view.WithInputs(ctx, routing.NewWorld(snapshot, controller.Policy(), controller.Identity(), nil), hub.Drafts{})
	return world, nil
}

// ExplainMiss adds to an error, which may be nil, that the cluster in question may be of a kind that could not be listed, or may have been renamed.
func (v View) ExplainMiss(err error) error {
	if unsure := v.UnknownMeanings(); err != nil && unsure != nil {
		err = fmt.Errorf("%w. Note that %w", err, unsure)
	}
	if err == nil || len(v.Snapshot.UnknownKinds) == 0 {
		return err
	}
	return fmt.Errorf("%w. Note that %s", err, strings.Join(words.UnknownKinds("you", v.Snapshot.UnknownKinds), ". Also, "))
}

// UnknownMeanings returns an error if the view may route a source to other clusters than the controller does, and otherwise nil.
func (v View) UnknownMeanings() error {
	if !v.NoLedger || !v.Snapshot.HasDisplayNames {
		return nil
	}
	return errors.New("you may not read which clusters the sources' display names stand for; " +
		"ask for the right to list the ConfigMaps in the controller's namespace")
}
