package fleet

import (
	"strings"
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
)

// loggedKeys bounds the keys that a line names, since a Secret may have hundreds, and each copy gets a line.
const loggedKeys = 20

// audit writes the audit records of an operation that has ended. A value that may have
// reached a cluster must not be missing from them, so a write whose answer was lost has one too.
func (w *worker) audit(done *result) {
	for _, change := range done.applied.Besides {
		w.announce(change)
	}
	if done.dropped || (done.failure != nil && !done.failure.MayBeDone) {
		return
	}
	switch change := done.job.Request.Change(done.applied); {
	case change == nil:
	case done.failure == nil:
		w.announce(change)
	default:
		w.log.Info("May have written", append(auditFields(change), "unconfirmed", true)...)
	}
}

// announce logs and counts a change that has been made on the cluster.
func (w *worker) announce(change *reconcile.Change) {
	w.log.Info("Wrote", auditFields(change)...)
	if change.Cause == reconcile.CauseRepair {
		w.fleet.scope.Repaired(w.id, change)
	}
	w.fleet.activity.Writes.WithLabelValues(string(change.Verb)).Inc()
	if !change.Seen.IsZero() {
		w.fleet.activity.DeliveryLatency.Observe(time.Since(change.Seen).Seconds())
	}
}

// auditFields are released: add to them, never change one. The worker's log adds the cluster.
func auditFields(change *reconcile.Change) []any {
	return append(logFields(change), "audit", true, "namespace", change.Key.Namespace, "name", change.Key.Name,
		"version", strings.Join(change.DataVersions, ","), "cause", string(change.Cause))
}

// logFields describes a change in the same way, whether it has been made or a dry run would make it.
func logFields(change *reconcile.Change) []any {
	sources := make([]string, len(change.Sources))
	for i, source := range change.Sources {
		sources[i] = source.String()
	}
	fields := []any{"verb", change.Verb, "target", change.Key.String(), "kind", change.Kind, "source", strings.Join(sources, ",")}
	if len(change.Keys) > 0 {
		fields = append(fields, "keys", change.Keys[:min(len(change.Keys), loggedKeys)])
	}
	if more := len(change.Keys) - loggedKeys; more > 0 {
		fields = append(fields, "moreKeys", more)
	}
	if change.Description != "" {
		fields = append(fields, "description", change.Description)
	}
	if change.Caveat != "" {
		fields = append(fields, "caveat", change.Caveat)
	}
	return fields
}
