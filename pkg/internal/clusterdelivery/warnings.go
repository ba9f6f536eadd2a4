package clusterdelivery

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/plan"
	"github.com/secret-courier/secret-courier/pkg/internal/source"
	"github.com/secret-courier/secret-courier/remote"
)

// namedSources is how many a warning names.
const namedSources = 5

// readRegistration notes the certificates of new credentials, and warns once of each annotation that has no effect.
func (w *Writer) readRegistration(cluster *remote.Cluster, m *memory) {
	m.noteCertificates(cluster)
	if cluster == m.checked {
		return
	}
	var warnings []string
	references := describe(cluster, plan.Install{}).Registrations
	note := func(at int, warning string) {
		warnings = append(warnings, warning)
		if !slices.Contains(m.warnings, warning) {
			w.warn(cluster.ID, references[at], string(api.ReasonInvalid), warning)
		}
	}
	if _, invalid := plan.IsDrained(cluster); invalid != nil {
		note(0, invalid.Error())
	}
	for at := range references {
		if warning := source.RegistrationWarning(cluster.Registrations[at]); warning != "" {
			note(at, warning)
		}
	}
	m.checked, m.warnings = cluster, warnings
}

// warnOfCopiesLeft says what a cluster that is no longer registered still holds. Nothing else ever will.
func (w *Writer) warnOfCopiesLeft(id remote.ID, e entry, last history, install plan.Install) {
	if e.report != nil {
		// Far enough ahead that deliveries under way count too.
		b := &builder{previous: last, report: e.report, reportedAt: e.reportedAt, now: time.Now().Add(pendingDelay)}
		b.build(describe(e.report.Cluster, install))
		last = b.next
	}
	if last.record == nil || len(last.record.Registrations) == 0 {
		return
	}
	copies, sources := 0, map[string]bool{}
	for _, group := range last.record.Groups {
		// On a cluster that was never listed, a copy of unknown content is only presumed.
		seen := group.Holds != api.HoldsNone && (group.Holds != api.HoldsUnknown || last.record.Listed)
		if seen && group.Cause != string(plan.CauseOtherInstall) && group.Cause != string(plan.CauseOtherRegistration) {
			copies += len(group.Namespaces)
			sources[source.Quote(group.Source)] = true
		}
	}
	if copies == 0 {
		return
	}
	names := slices.Sorted(maps.Keys(sources))
	if more := len(names) - namedSources; more > 0 {
		names = append(names[:namedSources], fmt.Sprintf("and %d more", more))
	}
	w.warn(id, last.record.Registrations[0], "CopiesLeftBehind", fmt.Sprintf(
		"cluster %s is no longer registered, so nothing updates or removes its copies (%d, from %s); "+
			"if it lives on, register it again and run secret-courier drain, or revoke those credentials", id, copies, strings.Join(names, ", ")))
}

func (w *Writer) warn(id remote.ID, registration api.RegistrationReference, reason, message string) {
	w.options.Log.Info("Warning about a registration", "cluster", id.String(), "reason", reason, "message", message)
	w.options.Events.Event(&corev1.ObjectReference{
		APIVersion: registration.APIVersion, Kind: registration.Kind, Namespace: id.Namespace, Name: registration.Name, UID: registration.UID,
	}, corev1.EventTypeWarning, reason, message)
}
