package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report"
	"github.com/secret-courier/secret-courier/pkg/internal/report/controllerinfo"
	"github.com/secret-courier/secret-courier/pkg/internal/report/removals"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

// removalsGap batches the removals of a fleet-wide change.
const removalsGap = 500 * time.Millisecond

// RemovalReporter records an event when copies on a cluster are first held or kept, and tells of every change in the removals.
type RemovalReporter struct {
	States   *report.States
	Removals *removals.Tracker
	Events   record.EventRecorder
	// Namespace is the controller's. The hub has no registration, so its events go to the ConfigMap there.
	Namespace string
	// Changed is called after each change.
	Changed func()
}

// Run reports until ctx ends. It takes the removals that an earlier run has recorded events for.
func (r RemovalReporter) Run(ctx context.Context, announced removals.Fleet) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.Removals.Changed():
		}
		world, fleet := r.States.World(), r.Removals.All()
		for id, removals := range fleet {
			for _, removal := range removals {
				isNew := !slices.ContainsFunc(announced[id], func(old model.Removal) bool { return old.Cause == removal.Cause })
				if removal.Fate != model.Pending && isNew && world.Clusters[id] != nil {
					r.announce(logr.FromContextOrDiscard(ctx), world.Clusters[id], removal)
				}
			}
		}
		r.warnSources(world, fleet, announced)
		announced = fleet
		r.Changed()
		kube.Sleep(ctx, removalsGap)
	}
}

func (r RemovalReporter) announce(log logr.Logger, cluster *remote.Cluster, removal model.Removal) {
	kind, reason := corev1.EventTypeWarning, eventHeld
	if removal.Fate == model.Kept {
		kind, reason = corev1.EventTypeNormal, eventKept
	}
	message := fmt.Sprintf("%s: %d %s on %s (from %+q); %s",
		removal.Cause, removal.Copies, removal.Fate, cluster.ID, strings.Join(removal.Sources, ", "), AdviceOn(removal.Cause, removal.Lacks, removal.Sources...))
	log.Info("Copies stay", "cluster", cluster.ID.String(), "message", message)
	r.Events.Event(r.eventObject(cluster), kind, reason, message)
}

// warnSources tells each source's author, once for the whole fleet, that an edit has left its copies held.
func (r RemovalReporter) warnSources(world *routing.World, fleet, announced removals.Fleet) {
	warned := heldForOwnEdit(announced)
	for name, cause := range heldForOwnEdit(fleet) {
		if src := world.Sources[name]; src != nil && warned[name] == "" {
			r.Events.Eventf(referenceTo(src), corev1.EventTypeWarning, eventHeld, "%s: %s", cause, Advice(cause, name.String()))
		}
	}
}

// heldForOwnEdit returns the sources whose copies are held because of their own edit, each with the cause. It reads a
// removal's Sources as well as AtFault, since the controller's ConfigMap stores only Sources.
func heldForOwnEdit(fleet removals.Fleet) map[model.Key]model.Cause {
	causes := map[model.Key]model.Cause{}
	for _, list := range fleet {
		for _, removal := range list {
			if !removal.Cause.IsOwnEdit() {
				continue
			}
			for _, name := range removal.AtFault {
				causes[name] = removal.Cause
			}
			for _, name := range removal.Sources {
				causes[model.ParseKey(name)] = removal.Cause
			}
		}
	}
	return causes
}

func (r RemovalReporter) eventObject(cluster *remote.Cluster) *corev1.ObjectReference {
	if len(cluster.Registrations) == 0 {
		return &corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: r.Namespace, Name: controllerinfo.ConfigMapName}
	}
	first := cluster.Registrations[0]
	return &corev1.ObjectReference{
		APIVersion: first.Resource.GroupVersion().String(), Kind: first.Kind, Namespace: first.Namespace, Name: first.Name, UID: first.UID,
	}
}
