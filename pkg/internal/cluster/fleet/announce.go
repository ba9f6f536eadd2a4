package fleet

import (
	"strings"
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/rules/reconcile"
)

// loggedKeys bounds the keys that a line names, since a Secret may have hundreds, and each copy gets a line.
const loggedKeys = 20

// audit announces what an operation that has ended has changed.
func (w *worker) audit(done *result) {
	for _, change := range done.applied.Besides {
		w.announce(change)
	}
	if done.dropped || done.failure != nil {
		return
	}
	if change := done.job.Request.Change(done.applied); change != nil {
		w.announce(change)
	}
}

// announce writes the audit record of a change on the cluster, and counts it.
// The record's fields are released: add to them, never change one. The worker's log adds the cluster.
func (w *worker) announce(change *reconcile.Change) {
	fields := append(logFields(change), "audit", true, "namespace", change.Key.Namespace, "name", change.Key.Name,
		"version", strings.Join(change.DataVersions, ","), "cause", string(change.Cause))
	if change.Unconfirmed {
		// A value that may have reached a cluster must not be missing from the record.
		w.log.Info("May have written", append(fields, "unconfirmed", true)...)
		return
	}
	w.log.Info("Wrote", fields...)
	if change.Cause == reconcile.CauseRepair {
		w.fleet.scope.Repaired(w.id, change)
	}
	w.fleet.activity.Writes.WithLabelValues(string(change.Verb)).Inc()
	if !change.Seen.IsZero() {
		w.fleet.activity.DeliveryLatency.Observe(time.Since(change.Seen).Seconds())
	}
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
