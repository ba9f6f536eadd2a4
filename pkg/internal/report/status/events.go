package status

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rollout"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// announce logs and records an event for each reason that has not been announced.
// It returns the reasons that need no announcement next time.
func announce(log logr.Logger, events record.EventRecorder, sum *summary, announced map[api.Reason]bool) map[api.Reason]bool {
	reasons, ready := reasonsOf(&sum.status), Ready(&sum.status)
	for _, reason := range slices.SortedFunc(maps.Keys(reasons), model.ByUrgency) {
		if announced[reason] {
			continue
		}
		message := ready.Message
		if string(reason) != ready.Reason {
			message = sum.describe(reason)
		}
		log.Info("Status changed", "reason", reason, "message", message)
		events.Event(referenceTo(sum.source), eventType(reason), string(reason), message)
	}
	if sum.inProgress() {
		// A pending target hides its earlier reason, which may come back. Delivered
		// is announced again only if some problem was announced in between.
		stillDelivered := announced[api.ReasonDelivered] && len(reasons) == 0
		maps.Copy(reasons, announced)
		reasons[api.ReasonDelivered] = stillDelivered
	}
	return reasons
}

func announceRotation(log logr.Logger, events record.EventRecorder, sum *summary) {
	// With the version, the recorder does not fold two rotations into one event.
	version := sum.route.Version()
	if rollout := sum.status.Rollout; rollout != nil {
		version = strconv.Itoa(rollout.Version)
	}
	message := fmt.Sprintf("the new data (version %s) has reached %d of %d targets", version, sum.status.ReadyTargets, sum.status.Targets)
	log.Info("Rotated", "message", message)
	events.Event(referenceTo(sum.source), corev1.EventTypeNormal, eventRotated, message)
}

// AnnounceStep logs a step of a source's rollout, and records it as an event.
func AnnounceStep(log logr.Logger, events record.EventRecorder, src *source.Source, step rollout.Event) {
	kind := corev1.EventTypeNormal
	if step.Warning {
		kind = corev1.EventTypeWarning
	}
	log.Info("Rollout", "source", src.Name.String(), "step", step.Reason, "message", step.Message)
	events.Event(referenceTo(src), kind, step.Reason, step.Message)
}

// AnnounceRepair records an event for a copy that has been put back as it was. The log has the audit record.
func AnnounceRepair(events record.EventRecorder, src *source.Source, cluster remote.ID, copied model.Key) {
	events.Eventf(referenceTo(src), corev1.EventTypeWarning, eventRepaired, "the copy %s on %s had been changed or deleted, and has been put back; "+
		"that cluster's audit log says by whom", copied, cluster)
}

func referenceTo(src *source.Source) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: src.Name.Namespace, Name: src.Name.Name, UID: src.UID}
}

// reasonsOf returns the reasons in a status that deserve an event.
func reasonsOf(status *api.SecretDeliveryStatus) map[api.Reason]bool {
	reasons := map[api.Reason]bool{api.Reason(Ready(status).Reason): true}
	for reason := range status.Reasons {
		reasons[reason] = true
	}
	delete(reasons, api.ReasonPending)
	if status.Rollout != nil && status.Rollout.StableVersion != status.Rollout.Version {
		// The rollout has recorded its own steps.
		delete(reasons, api.ReasonRolloutWaiting)
		delete(reasons, api.ReasonRolloutHalted)
		delete(reasons, api.ReasonRolledBack)
	}
	return reasons
}

func eventType(reason api.Reason) string {
	if model.ByUrgency(reason, api.ReasonClusterNotReady) < 0 {
		return corev1.EventTypeWarning
	}
	return corev1.EventTypeNormal
}
